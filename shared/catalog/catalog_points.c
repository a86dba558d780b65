/* The part of catalog.h that is about point tracks. */
#include "catalog/catalog.h"

#include <stdlib.h>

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

static size_t seek(const trc_catalog *catalog, position wanted, size_t from) {
    const trc_step_part *parts = catalog->parts.items;
    size_t at = from;
    while (at < catalog->parts.count && at <= from + TRC_GLOBAL && is_before(&parts[at], wanted))
        at++;
    if (at > from + TRC_GLOBAL)
        TRC_SEEK(at, catalog->parts.count, is_before(&parts[at], wanted));
    return at;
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

/* Settling */

static bool has_part(const trc_catalog *catalog, size_t at, position wanted) {
    const trc_step_part *part = at < catalog->parts.count ? &catalog->parts.items[at] : NULL;
    return part != NULL && part->step.global == wanted.step && part->step.mode == wanted.mode &&
           part->repeat == wanted.repeat;
}

static size_t count_lacking_parts(const trc_catalog *catalog, const trc_point_track *track, trc_mode mode) {
    size_t lacking = 0;
    position wanted = {.mode = mode};
    for (size_t rank = 0, at = 0; rank < track->points.count; rank++) {
        const int64_t step = trc_point_track_step(track, rank);
        wanted = (position){step, mode, rank > 0 && step == wanted.step ? wanted.repeat + 1 : 0};
        at = seek(catalog, wanted, at);
        lacking += !has_part(catalog, at, wanted);
    }
    return lacking;
}

static trc_status add_parts(trc_catalog *catalog, const trc_point_track *track, trc_mode mode) {
    const size_t lacking = count_lacking_parts(catalog, track, mode);
    size_t old = catalog->parts.count;
    if (TRC_ARRAY_OPEN(&catalog->parts, old, lacking) == NULL)
        return TRC_NO_MEMORY;
    /* From the back, so that no room is needed beside them. */
    trc_step_part *parts = catalog->parts.items;
    for (size_t out = catalog->parts.count, end = track->points.count, first = end; out > old;) {
        const int64_t step = trc_point_track_step(track, end - 1);
        while (first > 0 && trc_point_track_step(track, first - 1) == step)
            first--;
        const position wanted = {step, mode, (uint32_t)(end - 1 - first)};
        if (old > 0 && !is_before(&parts[old - 1], wanted)) {
            end -= has_part(catalog, old - 1, wanted);
            parts[--out] = parts[--old];
        } else {
            parts[--out] = (trc_step_part){{step, step, mode}, 0, TRC_NO_ID, TRC_NO_ID, {wanted.repeat}};
            end--;
        }
    }
    return TRC_OK;
}

static trc_status add_tensor(trc_catalog *catalog, uint32_t id) {
    trc_tensor *tensor = &catalog->tensors.items[id];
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
        TRC_TRY(add_parts(catalog, track, mode));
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
    for (uint32_t tensor = 0; tensor < catalog->tensors.count; tensor++)
        TRC_TRY(add_tensor(catalog, tensor));
    catalog->is_settled = true;
    return TRC_OK;
}
