#include "catalog/point_track.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A long one grows by less than other arrays do, since these are nearly all of a log's memory. */
static trc_status grow(trc_point_track *track) {
    enum { SHORT = 64 };
    const size_t had = track->points.capacity;
    const size_t capacity = had < SHORT ? 5 * had + 4 : had + had / 4 + SHORT;
    trc_track_point *moved = capacity < SIZE_MAX / 2 / sizeof *moved
                                 ? realloc(track->points.items, capacity * sizeof *moved)
                                 : NULL;
    if (moved == NULL)
        return TRC_NO_MEMORY;
    track->points.items = moved;
    track->points.capacity = capacity;
    return TRC_OK;
}

static void unsettle(trc_point_track *track) {
    free(track->by_step);
    track->by_step = NULL;
}

/* Takes in the point that lies just past the last. */
static void count_point(trc_point_track *track) {
    const size_t at = track->points.count++;
    track->rising_count += track->rising_count == at &&
                           (at == 0 || track->points.items[at - 1].step <= track->points.items[at].step);
}

trc_status trc_point_track_add(trc_point_track *track, trc_track_point point, const trc_point_detail *detail,
                               uint32_t file, uint32_t attempt) {
    const size_t count = track->blocks.count;
    if (track->by_step != NULL)
        unsettle(track);
    if (track->points.count == track->points.capacity)
        TRC_TRY(grow(track));
    if (count == 0 || track->blocks.items[count - 1].file != file ||
        track->blocks.items[count - 1].attempt != attempt)
        TRC_TRY(TRC_ARRAY_ADD(&track->blocks, (trc_point_block){track->points.count, file, attempt}));
    if (detail != NULL)
        TRC_TRY(TRC_ARRAY_ADD(&track->details, *detail));
    track->points.items[track->points.count] = point;
    count_point(track);
    return TRC_OK;
}

trc_point_ref trc_point_track_at(const trc_point_track *track, size_t index) {
    return (trc_point_ref){track, &track->points.items[index],
                           track->form != TRC_POINT_NUMBER ? &track->details.items[index] : NULL};
}

static size_t block_of(const trc_point_track *track, size_t index) {
    size_t later = 0;
    TRC_SEEK(later, track->blocks.count, track->blocks.items[later].first_point <= index);
    return later - 1;
}

size_t trc_point_track_find_first(const trc_point_track *track, int64_t least_step, trc_point_test *passes,
                                  const void *context) {
    const trc_track_point *points = track->points.items;
    size_t at = 0;
    TRC_SEEK(at, track->rising_count, points[at].step < least_step);
    while (at < track->points.count &&
           (points[at].step < least_step ||
            !passes(context, &track->blocks.items[block_of(track, at)], trc_point_track_at(track, at))))
        at++;
    return at;
}

static bool always(const void *context, const trc_point_block *block, trc_point_ref ref) {
    (void)context, (void)block, (void)ref;
    return true;
}

void trc_point_track_remove(trc_point_track *track, int64_t least_step, trc_point_test *passes,
                            const void *context) {
    const size_t count = track->points.count;
    const size_t block_count = track->blocks.count;
    size_t at = trc_point_track_find_first(track, least_step, always, NULL);
    if (at == count)
        return;
    unsettle(track);
    track->blocks.count = block_of(track, at);
    track->points.count = at;
    track->rising_count = at < track->rising_count ? at : track->rising_count;
    for (size_t place = track->blocks.count; place < block_count; place++) {
        trc_point_block block = track->blocks.items[place];
        const size_t end = place + 1 < block_count ? track->blocks.items[place + 1].first_point : count;
        if (block.first_point == at)
            block.first_point = track->points.count;
        for (; at < end; at++) {
            const trc_point_ref ref = trc_point_track_at(track, at);
            if (ref.point->step >= least_step && passes(context, &block, ref))
                continue;
            track->points.items[track->points.count] = *ref.point;
            if (ref.detail != NULL)
                track->details.items[track->points.count] = *ref.detail;
            count_point(track);
        }
        if (block.first_point < track->points.count)
            track->blocks.items[track->blocks.count++] = block;
    }
    track->details.count = track->form != TRC_POINT_NUMBER ? track->points.count : 0;
}

/* Settling */

/* A stable merge of indices by their points' steps. */
static void merge(const trc_track_point *points, uint32_t *indices, size_t middle, size_t end,
                  uint32_t *spare) {
    if (points[indices[middle - 1]].step <= points[indices[middle]].step)
        return;
    memcpy(spare, indices, middle * sizeof *indices);
    for (size_t left = 0, right = middle, out = 0; left < middle;)
        indices[out++] = right < end && points[indices[right]].step < points[spare[left]].step
                             ? indices[right++]
                             : spare[left++];
}

trc_status trc_point_track_settle(trc_point_track *track) {
    const trc_track_point *points = track->points.items;
    const size_t count = track->points.count;
    track->is_shared = false;
    for (size_t i = 1; i < track->blocks.count; i++) {
        const size_t at = track->blocks.items[i].first_point;
        track->is_shared |= at < count && points[at].step <= points[at - 1].step &&
                            points[at].wall_time < points[at - 1].wall_time;
    }
    if (track->by_step != NULL || track->rising_count == count)
        return TRC_OK;
    uint32_t *indices = count <= UINT32_MAX / 2 ? malloc(count * sizeof *indices) : NULL;
    uint32_t *spare = indices != NULL ? malloc(count * sizeof *spare) : NULL;
    if (spare == NULL) {
        free(indices);
        return TRC_NO_MEMORY;
    }
    for (size_t at = 0; at < count; at++)
        indices[at] = (uint32_t)at;
    for (size_t width = 1; width < count; width *= 2)
        for (size_t first = 0; first + width < count; first += 2 * width)
            merge(points, indices + first, width, count - first < 2 * width ? count - first : 2 * width,
                  spare);
    free(spare);
    track->by_step = indices;
    return TRC_OK;
}

/* Looking up */

size_t trc_point_track_seek(const trc_point_track *track, int64_t step) {
    const size_t count = track->points.count;
    if (count == 0 || step <= trc_point_track_step(track, 0))
        return 0;
    const int64_t first = trc_point_track_step(track, 0);
    const int64_t last = trc_point_track_step(track, count - 1);
    if (step > last)
        return count;
    /* Most tags are logged at even intervals. */
    size_t at = (size_t)((double)(step - first) / (double)(last - first) * (double)(count - 1) + 0.5);
    if (trc_point_track_step(track, at) != step || trc_point_track_step(track, at - 1) == step)
        TRC_SEEK(at, count, trc_point_track_step(track, at) < step);
    return at;
}

trc_point_ref trc_point_track_find(const trc_point_track *track, int64_t step, size_t repeat) {
    const size_t rank = track != NULL ? trc_point_track_seek(track, step) + repeat : 0;
    if (track == NULL || rank >= track->points.count || trc_point_track_step(track, rank) != step)
        return (trc_point_ref){0};
    return trc_point_track_at(track, trc_point_track_index(track, rank));
}

int trc_point_compare(trc_point_ref a, trc_point_ref b) {
    /* Ranks are never quite in step, so their steps order them better than their clocks. */
    if (a.track->is_shared && !a.track->has_laps && a.point->step != b.point->step)
        return a.point->step < b.point->step ? -1 : 1;
    const double a_time = fmax(a.point->wall_time, -HUGE_VAL); /* which orders NaN too */
    const double b_time = fmax(b.point->wall_time, -HUGE_VAL);
    if (a.track->is_shared && a_time != b_time)
        return a_time < b_time ? -1 : 1;
    return (a.point > b.point) - (a.point < b.point);
}

trc_figures trc_point_figures(trc_point_ref ref) {
    if (ref.detail != NULL)
        return ref.detail->figures;
    const trc_stats stats = trc_stats_of_one(ref.point->number);
    return trc_figures_of(ref.track->dtype, &stats);
}

unsigned trc_point_flags(trc_point_ref ref) {
    if (ref.detail == NULL && isfinite(ref.point->number))
        return 0;
    return (unsigned)trc_point_figures(ref).of[TRC_STAT_FLAGS];
}

uint32_t trc_point_attempt(trc_point_ref ref) {
    const trc_point_track *track = ref.track;
    return track->blocks.items[block_of(track, (size_t)(ref.point - track->points.items))].attempt;
}

bool trc_point_has_value(trc_point_ref ref) {
    return ref.detail == NULL || (ref.track->form != TRC_POINT_HISTOGRAM && ref.detail->place.size > 0);
}

void trc_point_track_free(trc_point_track *track) {
    if (track == NULL)
        return;
    free(track->points.items);
    free(track->details.items);
    free(track->blocks.items);
    free(track->by_step);
    free(track);
}
