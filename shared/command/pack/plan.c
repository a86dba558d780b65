#include "command/pack/plan.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An outline has about as many points as a chart is wide. */
enum { OUTLINE_POINTS = 1000, LEAST_NUMBERS = 8 };
enum { RECORD_SIZE = 24, NUMBER_SIZE = 5, FIGURES_SIZE = 60 };

/* Claims */

typedef struct {
    char text[TRC_MAX_NAME_SIZE * 2];
} curve_key;

static const char *key_of(const trc_curve *curve, curve_key *key) {
    snprintf(key->text, sizeof key->text, "%d %s", (int)curve->of.mode, curve->of.name);
    return key->text;
}

static double point_size_of(const trc_point_track *track) {
    if (track->form == TRC_POINT_NUMBER)
        return NUMBER_SIZE;
    double messages = 0;
    for (size_t i = 0; i < track->points.count; i++)
        messages += track->details.items[i].place.message_size;
    return FIGURES_SIZE +
           messages / (double)track->points.count / (track->form == TRC_POINT_HISTOGRAM ? 3 : 1);
}

trc_status trc_claim_add_curve(trc_claim *claim, const trc_curve *curve) {
    const trc_point_track *track = curve->of.track;
    const size_t count = track->points.count, least = track->form == TRC_POINT_NUMBER ? LEAST_NUMBERS : 1;
    curve_key key;
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&claim->keys, &claim->curves, key_of(curve, &key), &id));
    claim->curves.items[id] = (trc_curve_claim){curve->rank, count, count < least ? count : least,
                                                .name_size = RECORD_SIZE + (double)strlen(curve->of.name) / 4,
                                                .point_size = point_size_of(track)};
    return TRC_OK;
}

size_t trc_claim_quota(const trc_claim *claim, const trc_curve *curve) {
    curve_key key;
    const uint32_t id = trc_names_find(&claim->keys, key_of(curve, &key));
    if (id == TRC_NO_ID)
        return 0;
    const trc_curve_claim *found = &claim->curves.items[id];
    return found->granted == found->count ? SIZE_MAX : found->granted;
}

static double size_of(const trc_curve_claim *curve, size_t points) {
    return points > 0 ? curve->name_size + (double)points * curve->point_size : 0;
}

static double size_of_curves(const trc_claim *claim, bool only_granted) {
    double size = 0;
    for (const trc_curve_claim *each = claim->curves.items;
         each != NULL && each < claim->curves.items + claim->curves.count; each++)
        size += size_of(each, only_granted ? each->granted : each->count);
    return size;
}

double trc_claim_excerpt_size(const trc_claim *claim) {
    return size_of_curves(claim, false);
}

void trc_claim_release(trc_claim *claim) {
    trc_names_release(&claim->keys);
    free(claim->curves.items);
}

/* Fair shares. All that ask get up to one level, which is the highest that the room allows. */

typedef enum { ANY_RUN, WRONG_RUN } whose;

typedef struct {
    trc_claim *claims;
    size_t count;
    double room, scraps;
    /* The turn */
    TRC_ARRAY(trc_curve_claim *) curves;
    size_t most_points;
} planner;

static void planner_release(planner *self) {
    free((void *)self->curves.items);
}

typedef double cost_at(const planner *self, double level);

static double highest_level(const planner *self, cost_at *cost, double room, double too_high) {
    if (cost(self, HUGE_VAL) <= room)
        return HUGE_VAL;
    double level = 0;
    while (too_high - level > 1) {
        const double middle = (level + too_high) / 2;
        *(cost(self, middle) <= room ? &level : &too_high) = middle;
    }
    return level;
}

static size_t points_at(const planner *self, const trc_curve_claim *curve, double level) {
    const double points = fmin((double)(curve->count < self->most_points ? curve->count : self->most_points),
                               floor((level - curve->name_size) / curve->point_size));
    return points >= (double)curve->least && points > (double)curve->granted ? (size_t)points
                                                                             : curve->granted;
}

static double cost_of_curves(const planner *self, double level) {
    double cost = 0;
    for (size_t i = 0; i < self->curves.count; i++) {
        const trc_curve_claim *curve = self->curves.items[i];
        cost += size_of(curve, points_at(self, curve, level)) - size_of(curve, curve->granted);
    }
    return cost;
}

static trc_status gather(planner *self, trc_curve_rank rank, whose runs) {
    self->curves.count = 0;
    for (trc_claim *run = self->claims; run < self->claims + self->count; run++)
        for (size_t i = 0; run->granted_file_size == 0 && i < run->curves.count; i++)
            if (run->curves.items[i].rank == rank && (runs == ANY_RUN || run->went_wrong))
                TRC_TRY(TRC_ARRAY_ADD(&self->curves, &run->curves.items[i]));
    return TRC_OK;
}

/* Gives whether each got all that it asked for. */
static bool share_among_curves(planner *self, size_t most_points, double share) {
    self->most_points = most_points;
    double room = self->room * share, largest = 0;
    self->room -= room;
    for (size_t i = 0; i < self->curves.count; i++)
        largest = fmax(largest, size_of(self->curves.items[i], self->curves.items[i]->count));
    const double level = highest_level(self, cost_of_curves, room, largest);
    room -= cost_of_curves(self, level);
    for (size_t i = 0; i < self->curves.count; i++) {
        trc_curve_claim *curve = self->curves.items[i];
        curve->granted = points_at(self, curve, level);
        /* Where not all can have even the least, the first do. */
        if (curve->granted == 0 && size_of(curve, curve->least) <= room)
            room -= size_of(curve, curve->granted = curve->least);
    }
    self->room += room;
    return level == HUGE_VAL;
}

/* Outlines come first, so that no curve crowds another out altogether. */
static trc_status outline(planner *self, trc_curve_rank rank, double share) {
    TRC_TRY(gather(self, rank, ANY_RUN));
    share_among_curves(self, OUTLINE_POINTS, share);
    return TRC_OK;
}

static trc_status fill(planner *self, trc_curve_rank rank, whose runs) {
    TRC_TRY(gather(self, rank, runs));
    if (!share_among_curves(self, SIZE_MAX, 1) && self->room < self->scraps)
        self->room = 0;
    return TRC_OK;
}

/* A run's files hold its curves too, and so give back what those were granted. */
static void grant_files(planner *self, whose runs) {
    for (trc_claim *run = self->claims; run < self->claims + self->count; run++) {
        const double cost = run->file_sizes.least - size_of_curves(run, true);
        if (run->granted_file_size > 0 || cost > self->room ||
            (runs == WRONG_RUN && !(run->went_wrong && run->files_hold_evidence)))
            continue;
        run->granted_file_size = run->file_sizes.least;
        self->room -= cost;
    }
}

static void grant_evidence(planner *self) {
    for (trc_claim *run = self->claims; run < self->claims + self->count; run++) {
        const double cost = run->file_sizes.with_evidence - run->granted_file_size;
        if (run->granted_file_size > 0 && cost <= self->room) {
            run->granted_file_size += cost;
            self->room -= cost;
        }
    }
}

static double more_files_at(const trc_claim *run, double level) {
    return run->granted_file_size > 0 ? fmin(run->file_sizes.whole - run->granted_file_size, level) : 0;
}

static double cost_of_files(const planner *self, double level) {
    double cost = 0;
    for (size_t i = 0; i < self->count; i++)
        cost += more_files_at(&self->claims[i], level);
    return cost;
}

/* What is then left over is shared too, since a job may have written more meanwhile. */
static void grant_more_files(planner *self) {
    const double level = highest_level(self, cost_of_files, self->room, self->room + 1);
    const double spare = (self->room - cost_of_files(self, level)) / (double)self->count;
    for (trc_claim *run = self->claims; run < self->claims + self->count; run++)
        if (run->granted_file_size > 0)
            run->granted_file_size += more_files_at(run, level) + spare;
}

trc_status trc_plan(trc_claim *claims, size_t count, double room) {
    TRC_SCOPED(planner) self = {claims, count, room, .scraps = room / 20};
    for (trc_claim *run = claims; run < claims + count; run++) {
        run->granted_file_size = 0;
        for (size_t i = 0; i < run->curves.count; i++)
            run->curves.items[i].granted = 0;
    }
    TRC_TRY(outline(&self, TRC_NAMED_CURVE, 0.4));
    TRC_TRY(outline(&self, TRC_MAIN_CURVE, 0.6));
    TRC_TRY(outline(&self, TRC_OTHER_CURVE, 0.3));
    grant_files(&self, WRONG_RUN);
    grant_evidence(&self);
    TRC_TRY(fill(&self, TRC_NAMED_CURVE, ANY_RUN));
    TRC_TRY(fill(&self, TRC_MAIN_CURVE, WRONG_RUN));
    TRC_TRY(fill(&self, TRC_OTHER_CURVE, WRONG_RUN));
    for (trc_curve_rank rank = TRC_MAIN_CURVE; rank <= TRC_DATA_CURVE; rank++)
        TRC_TRY(fill(&self, rank, ANY_RUN));
    grant_files(&self, ANY_RUN);
    grant_more_files(&self);
    return TRC_OK;
}
