#include "command/pack/thinning.h"

#include <math.h>
#include <stdlib.h>

/* An eighth of the points are the extremes of stretches, so that spikes stay. If all were, a noisy curve
 * would become a zigzag between its bounds. */
enum { POINTS_PER_STRETCH = 16, MOST_REPEATS = 8 };

typedef struct {
    const trc_point_track *track;
    size_t count;
    bool *is_kept; /* by point */
    size_t kept, most;
} choice;

/* `index` may be past the end. */
static void keep(choice *self, size_t index) {
    if (index >= self->count || self->is_kept[index] || self->kept >= self->most)
        return;
    self->is_kept[index] = true;
    self->kept++;
}

static bool is_finite(const choice *self, size_t index) {
    if (self->track->form == TRC_POINT_NUMBER)
        return isfinite(self->track->points.items[index].number);
    return (trc_point_flags(trc_point_track_at(self->track, index)) & TRC_NON_FINITE) == 0;
}

static double extreme_of(const choice *self, size_t index, trc_statistic which) {
    return self->track->form == TRC_POINT_NUMBER ? self->track->points.items[index].number
                                                 : self->track->details.items[index].figures.of[which];
}

static void keep_extremes(choice *self, size_t first, size_t end) {
    size_t lowest = SIZE_MAX, highest = SIZE_MAX, non_finite = SIZE_MAX;
    double min = HUGE_VAL, max = -HUGE_VAL;
    for (size_t at = first; at < end; at++) {
        if (!is_finite(self, at)) {
            non_finite = non_finite < at ? non_finite : at;
            continue;
        }
        if (extreme_of(self, at, TRC_STAT_MIN) < min)
            min = extreme_of(self, lowest = at, TRC_STAT_MIN);
        if (extreme_of(self, at, TRC_STAT_MAX) > max)
            max = extreme_of(self, highest = at, TRC_STAT_MAX);
    }
    keep(self, non_finite);
    keep(self, non_finite - 1);
    keep(self, highest);
    keep(self, lowest);
}

static void keep_named_steps(choice *self, const trc_named_places *named, const char *name) {
    const uint32_t tensor = trc_names_find(&named->tensors, name);
    for (size_t i = 0; i < named->steps.count; i++) {
        const trc_named_step place = named->steps.items[i];
        if (place.tensor != TRC_NO_ID && place.tensor != tensor)
            continue;
        const size_t first = trc_point_track_seek(self->track, place.step);
        for (size_t rank = first; rank < self->count && rank < first + MOST_REPEATS &&
                                  trc_point_track_step(self->track, rank) == place.step;
             rank++)
            keep(self, trc_point_track_index(self->track, rank));
    }
}

/* All of them, if they are at most `most`. If not, those that begin or end a stretch of them, if those are.
 */
static void keep_non_finite(choice *self, size_t most) {
    size_t all = 0, edges = 0;
    for (int is_keeping = 0; is_keeping <= 1; is_keeping++)
        for (size_t at = 0; at < self->count; at++) {
            if (is_finite(self, at))
                continue;
            const bool is_edge =
                at == 0 || at + 1 == self->count || is_finite(self, at - 1) || is_finite(self, at + 1);
            if (!is_keeping) {
                all++;
                edges += is_edge;
            } else if (all <= most || (is_edge && edges <= most)) {
                keep(self, at);
            }
        }
}

static size_t share_of(size_t count, size_t part, size_t parts) {
    return (size_t)((uint64_t)count * part / parts);
}

static void choose(choice *self, const trc_named_places *named, const char *name, size_t quota) {
    keep_named_steps(self, named, name);
    keep(self, self->count - 1);
    keep(self, trc_point_track_index(self->track, self->count - 1));
    keep_extremes(self, 0, self->count);
    keep(self, 0);
    keep_non_finite(self, quota / 2);
    const size_t stretches = quota / POINTS_PER_STRETCH;
    for (size_t i = 0; i < stretches; i++)
        keep_extremes(self, share_of(self->count, i, stretches), share_of(self->count, i + 1, stretches));
    const size_t spread = self->kept < quota ? quota - self->kept : 0;
    for (size_t i = 1; i <= spread; i++)
        keep(self, share_of(self->count, i, spread + 1));
}

static int compare_points(const void *left, const void *right) {
    return trc_point_compare(*(const trc_point_ref *)left, *(const trc_point_ref *)right);
}

/* An excerpt is one file, so those that were written at once are merged here. */
static trc_status merge_files(const trc_point_track *track, trc_ids *kept) {
    trc_point_ref *refs = calloc(kept->count + 1, sizeof *refs);
    if (refs == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < kept->count; i++)
        refs[i] = trc_point_track_at(track, kept->items[i]);
    qsort(refs, kept->count, sizeof *refs, compare_points);
    for (size_t i = 0; i < kept->count; i++)
        kept->items[i] = (uint32_t)(refs[i].point - track->points.items);
    free(refs);
    return TRC_OK;
}

trc_status trc_thin(const trc_curve *curve, const trc_named_places *named, size_t quota, trc_ids *kept,
                    bool *loses_non_finite) {
    const trc_point_track *track = curve->of.track;
    const size_t count = track->points.count;
    const bool is_number = track->form == TRC_POINT_NUMBER;
    choice self = {track, count, calloc(count, sizeof(bool)), .most = is_number ? SIZE_MAX : quota};
    if (self.is_kept == NULL)
        return TRC_NO_MEMORY;
    if (quota < count)
        choose(&self, named, curve->of.name, quota);
    trc_status status = TRC_OK;
    for (size_t at = 0; status == TRC_OK && at < count; at++)
        if (quota >= count || self.is_kept[at])
            status = TRC_ARRAY_ADD(kept, (uint32_t)at);
        else
            *loses_non_finite |= is_number && !is_finite(&self, at);
    free(self.is_kept);
    return status == TRC_OK && track->is_shared ? merge_files(track, kept) : status;
}
