/* The part of catalog.h that is about point tracks. */
#include "catalog/catalog.h"

#include <stdlib.h>
#include <string.h>

trc_status trc_catalog_add_point_track(trc_catalog *catalog, const char *name, trc_mode mode,
                                       trc_point_form form, uint32_t *tensor, trc_point_track **track) {
    const size_t count_before = catalog->tensors.count;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&catalog->tensor_names, &catalog->tensors, name, tensor));
    if (*tensor == count_before)
        catalog->tensors.items[*tensor].said = TRC_NO_DESCRIPTION;
    trc_point_track **track_of_mode = &catalog->tensors.items[*tensor].point_tracks[mode - TRC_TRAIN];
    if (*track_of_mode == NULL) {
        *track_of_mode = calloc(1, sizeof **track_of_mode);
        if (*track_of_mode == NULL)
            return TRC_NO_MEMORY;
        (*track_of_mode)->form = form;
    }
    *track = *track_of_mode;
    return TRC_OK;
}

const trc_point_track *trc_catalog_any_point_track(const trc_catalog *catalog, uint32_t tensor) {
    const trc_point_track *track = NULL;
    for (trc_mode mode = TRC_TRAIN; track == NULL && mode <= TRC_GLOBAL; mode++)
        track = trc_catalog_point_track(catalog, tensor, mode);
    return track;
}

/* Where a part comes among those that hold points. */
typedef struct {
    int64_t step;
    trc_mode mode;
    uint32_t repeat;
} position;

static bool is_before(const trc_step_part *part, position wanted) {
    if (part->step.global != wanted.step)
        return part->step.global < wanted.step;
    return part->step.mode != wanted.mode ? part->step.mode < wanted.mode : part->repeat < wanted.repeat;
}

/* Among the first `count` parts. It is likely to be at `from` or just after. */
static size_t seek_among(const trc_step_part *parts, size_t count, position wanted, size_t from) {
    size_t at = from;
    while (at < count && at <= from + TRC_GLOBAL && is_before(&parts[at], wanted))
        at++;
    if (at > from + TRC_GLOBAL)
        TRC_SEEK(at, count, is_before(&parts[at], wanted));
    return at;
}

static size_t seek(const trc_catalog *catalog, position wanted, size_t from) {
    return seek_among(catalog->parts.items, catalog->parts.count, wanted, from);
}

const trc_step_part *trc_catalog_part_of(const trc_catalog *catalog, trc_point_ref ref, trc_mode mode) {
    const int64_t step = ref.point->step;
    const size_t first = trc_point_track_seek(ref.track, step);
    uint32_t repeat = 0;
    while (trc_point_track_at(ref.track, trc_point_track_index(ref.track, first + repeat)).point != ref.point)
        repeat++;
    return &catalog->parts.items[seek(catalog, (position){step, mode, repeat}, 0)];
}

size_t trc_catalog_skip_to_point(const trc_catalog *catalog, uint32_t tensor, size_t from) {
    size_t next = catalog->parts.count;
    for (trc_mode mode = TRC_TRAIN; from < catalog->parts.count && mode <= TRC_GLOBAL; mode++) {
        const trc_point_track *track = trc_catalog_point_track(catalog, tensor, mode);
        if (track == NULL)
            continue;
        const trc_step_part *part = &catalog->parts.items[from];
        const int64_t step = part->step.global;
        const bool has_more_at_step =
            mode >= part->step.mode &&
            trc_point_track_find(track, step, mode == part->step.mode ? part->repeat : 0).point != NULL;
        const size_t rank = trc_point_track_seek(track, has_more_at_step ? step : step + 1);
        const size_t at = rank < track->points.count
                              ? seek(catalog, (position){trc_point_track_step(track, rank), mode, 0}, from)
                              : next;
        next = at < next ? at : next;
    }
    return next;
}

/* The order of writing */

static bool is_in_order(const trc_catalog *catalog, uint32_t tensor) {
    bool are_in_order = true;
    for (trc_mode mode = TRC_TRAIN; tensor != TRC_NO_ID && mode <= TRC_GLOBAL; mode++) {
        const trc_point_track *track = trc_catalog_point_track(catalog, tensor, mode);
        are_in_order &= track == NULL || trc_point_track_is_in_order(track);
    }
    return are_in_order;
}

typedef struct {
    trc_point_ref ref;
    uint32_t part;
} written;

static int compare_written(const void *left, const void *right) {
    return trc_point_compare(((const written *)left)->ref, ((const written *)right)->ref);
}

/* Appends those of the parts that are in one mode. */
static trc_status add_as_written(const trc_catalog *catalog, const trc_point_track *track, trc_mode mode,
                                 const trc_ids *parts, trc_ids *sorted) {
    written *slots = calloc(track->points.count + 1, sizeof *slots);
    if (slots == NULL)
        return TRC_NO_MEMORY;
    /* Only merged files need sorting: any other point's index is its place. */
    size_t count = 0;
    for (size_t i = 0; i < parts->count; i++) {
        const trc_step_part *part = &catalog->parts.items[parts->items[i]];
        const trc_point_ref ref =
            trc_point_track_find(part->step.mode == mode ? track : NULL, part->step.global, part->repeat);
        if (ref.point != NULL)
            slots[track->is_shared ? count++ : (size_t)(ref.point - track->points.items)] =
                (written){ref, parts->items[i]};
    }
    qsort(slots, count, sizeof *slots, compare_written);
    trc_status status = TRC_OK;
    for (size_t at = 0; status == TRC_OK && at < track->points.count; at++)
        if (slots[at].ref.point != NULL)
            status = TRC_ARRAY_ADD(sorted, slots[at].part);
    free(slots);
    return status;
}

trc_status trc_catalog_sort_as_written(const trc_catalog *catalog, uint32_t tensor, trc_ids *parts) {
    if (is_in_order(catalog, tensor))
        return TRC_OK;
    trc_ids sorted = {0};
    trc_status status = TRC_OK;
    for (trc_mode mode = TRC_TRAIN; status == TRC_OK && mode <= TRC_GLOBAL; mode++)
        if (trc_catalog_point_track(catalog, tensor, mode) != NULL)
            status =
                add_as_written(catalog, trc_catalog_point_track(catalog, tensor, mode), mode, parts, &sorted);
    free(parts->items);
    *parts = sorted;
    return status;
}

/* Settling. The parts that a track lacks wait behind the sorted ones until they are a fair share of them, so
 * that merging costs about as much as finding them, however many tracks have steps of their own. */

enum { MERGE_RATIO = 16 };

typedef struct {
    trc_catalog *catalog;
    size_t sorted_count;
    size_t waiting_tracks;
    const trc_point_track *latest[TRC_GLOBAL]; /* that has been added, in each mode */
} settling;

static position position_of(const trc_step_part *part) {
    return (position){part->step.global, part->step.mode, part->repeat};
}

static bool is_at(const trc_step_part *part, position wanted) {
    return part->step.global == wanted.step && part->step.mode == wanted.mode &&
           part->repeat == wanted.repeat;
}

static int compare_parts(const void *left, const void *right) {
    return is_before(right, position_of(left)) - is_before(left, position_of(right));
}

/* Gives how many differ. */
static size_t sort_without_repeats(trc_step_part *parts, size_t count) {
    qsort(parts, count, sizeof *parts, compare_parts);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !is_at(&parts[kept - 1], position_of(&parts[i])))
            parts[kept++] = parts[i];
    return kept;
}

static trc_status merge_waiting(settling *self) {
    trc_step_part *parts = self->catalog->parts.items;
    size_t old = self->sorted_count;
    size_t added = self->catalog->parts.count - old;
    if (self->waiting_tracks > 1)
        added = sort_without_repeats(parts + old, added);
    self->waiting_tracks = 0;
    self->sorted_count = self->catalog->parts.count = old + added;
    if (old == 0 || added == 0 || is_before(&parts[old - 1], position_of(&parts[old])))
        return TRC_OK;
    trc_step_part *spare = malloc(added * sizeof *spare);
    if (spare == NULL) {
        self->sorted_count = self->catalog->parts.count = old;
        return TRC_NO_MEMORY;
    }
    memcpy(spare, parts + old, added * sizeof *spare);
    for (size_t out = old + added; added > 0;)
        parts[--out] = old > 0 && is_before(&spare[added - 1], position_of(&parts[old - 1])) ? parts[--old]
                                                                                             : spare[--added];
    free(spare);
    return TRC_OK;
}

/* Walks a track beside the sorted parts, and puts those that it lacks in `lacking`, unless that is NULL. */
static size_t find_lacking(const settling *self, const trc_point_track *track, trc_mode mode,
                           trc_step_part *lacking) {
    const trc_step_part *parts = self->catalog->parts.items;
    const size_t sorted_count = self->sorted_count;
    size_t count = 0;
    position wanted = {.mode = mode};
    for (size_t rank = 0, at = 0; rank < track->points.count; rank++) {
        const int64_t step = trc_point_track_step(track, rank);
        wanted = (position){step, mode, rank > 0 && step == wanted.step ? wanted.repeat + 1 : 0};
        bool is_there = at < sorted_count && is_at(&parts[at], wanted);
        if (!is_there) {
            at = seek_among(parts, sorted_count, wanted, at);
            is_there = at < sorted_count && is_at(&parts[at], wanted);
        }
        if (!is_there && lacking != NULL)
            lacking[count] = (trc_step_part){{step, step, mode}, 0, TRC_NO_ID, TRC_NO_ID, {wanted.repeat}};
        at += is_there;
        count += !is_there;
    }
    return count;
}

/* As tags that are logged together have. */
static bool have_same_steps(const trc_point_track *a, const trc_point_track *b) {
    if (a == NULL || a->points.count != b->points.count)
        return false;
    size_t at = 0;
    while (at < b->points.count && a->points.items[at].step == b->points.items[at].step)
        at++;
    return at == b->points.count;
}

static trc_status add_parts(settling *self, const trc_point_track *track, trc_mode mode) {
    trc_catalog *catalog = self->catalog;
    if (have_same_steps(self->latest[mode - TRC_TRAIN], track))
        return TRC_OK;
    self->latest[mode - TRC_TRAIN] = track;
    const size_t count = find_lacking(self, track, mode, NULL);
    if (count == 0)
        return TRC_OK;
    trc_step_part *lacking = TRC_ARRAY_OPEN(&catalog->parts, catalog->parts.count, count);
    if (lacking == NULL)
        return TRC_NO_MEMORY;
    find_lacking(self, track, mode, lacking);
    self->waiting_tracks++;
    return (catalog->parts.count - self->sorted_count) * MERGE_RATIO >= self->sorted_count
               ? merge_waiting(self)
               : TRC_OK;
}

static trc_status add_tensor(settling *self, uint32_t id) {
    trc_tensor *tensor = &self->catalog->tensors.items[id];
    tensor->first_step = INT64_MAX;
    tensor->last_step = INT64_MIN;
    for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++) {
        trc_point_track *track = tensor->point_tracks[mode - TRC_TRAIN];
        if (track == NULL || track->points.count == 0)
            continue;
        TRC_TRY(trc_point_track_settle(track));
        const int64_t first = trc_point_track_step(track, 0);
        const int64_t last = trc_point_track_step(track, track->points.count - 1);
        tensor->first_step = first < tensor->first_step ? first : tensor->first_step;
        tensor->last_step = last > tensor->last_step ? last : tensor->last_step;
        TRC_TRY(add_parts(self, track, mode));
    }
    return TRC_OK;
}

trc_status trc_catalog_settle_points(trc_catalog *catalog) {
    catalog->modes_share_steps = true;
    if (catalog->is_settled)
        return TRC_OK;
    catalog->parts.count = 0;
    TRC_TRY(trc_names_add(&catalog->workers, TRC_DEFAULT_WORKER, NULL));
    if (catalog->worker_ranks.count == 0)
        TRC_TRY(TRC_ARRAY_ADD(&catalog->worker_ranks, 0));
    settling self = {.catalog = catalog};
    trc_status status = TRC_OK;
    for (uint32_t tensor = 0; status == TRC_OK && tensor < catalog->tensors.count; tensor++)
        status = add_tensor(&self, tensor);
    if (status == TRC_OK && self.waiting_tracks > 0)
        status = merge_waiting(&self);
    catalog->parts.count = self.sorted_count;
    catalog->is_settled = status == TRC_OK;
    return status;
}
