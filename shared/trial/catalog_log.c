/* The part of catalog.h that is about logs. */
#include "trial/catalog.h"

#include <stdlib.h>

trc_status trc_catalog_log_track(trc_catalog *catalog, const char *name, trc_mode mode, trc_logged_form form,
                                 uint32_t *tensor, trc_log_track **track) {
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&catalog->tensor_names, &catalog->tensors, name, tensor));
    trc_log_track **held = &catalog->tensors.items[*tensor].logged[mode - TRC_TRAIN];
    if (*held == NULL) {
        *held = calloc(1, sizeof **held);
        if (*held == NULL)
            return TRC_NO_MEMORY;
        (*held)->form = form;
    }
    *track = *held;
    return TRC_OK;
}

const trc_log_track *trc_catalog_any_track(const trc_catalog *catalog, uint32_t tensor) {
    const trc_log_track *track = NULL;
    for (trc_mode mode = TRC_TRAIN; track == NULL && mode <= TRC_GLOBAL; mode++)
        track = trc_catalog_track(catalog, tensor, mode);
    return track;
}

static bool is_before(const trc_part *part, int64_t step, trc_mode mode) {
    return part->step.global != step ? part->step.global < step : part->step.mode < mode;
}

size_t trc_catalog_seek_logged(const trc_catalog *catalog, int64_t step, trc_mode mode, size_t from) {
    const trc_part *parts = catalog->parts.items;
    size_t at = from;
    while (at < catalog->parts.count && at <= from + TRC_GLOBAL && is_before(&parts[at], step, mode))
        at++;
    if (at > from + TRC_GLOBAL)
        TRC_SEEK(at, catalog->parts.count, is_before(&parts[at], step, mode));
    return at;
}

size_t trc_catalog_skip_to_logged(const trc_catalog *catalog, uint32_t tensor, size_t from) {
    int64_t next = INT64_MAX;
    for (trc_mode mode = TRC_TRAIN; from < catalog->parts.count && mode <= TRC_GLOBAL; mode++) {
        const trc_log_track *track = trc_catalog_track(catalog, tensor, mode);
        const size_t at =
            track != NULL ? trc_log_track_seek(track, catalog->parts.items[from].step.global) : 0;
        if (track != NULL && at < track->points.count && track->points.items[at].step < next)
            next = track->points.items[at].step;
    }
    return trc_catalog_seek_logged(catalog, next, TRC_TRAIN, from);
}

static bool has_part(const trc_catalog *catalog, size_t at, int64_t step, trc_mode mode) {
    return at < catalog->parts.count && catalog->parts.items[at].step.global == step &&
           catalog->parts.items[at].step.mode == mode;
}

static trc_status add_parts(trc_catalog *catalog, const trc_log_track *track, trc_mode mode) {
    const trc_log_point *points = track->points.items;
    size_t lacking = 0;
    for (size_t i = 0, at = 0; i < track->points.count; i++) {
        at = trc_catalog_seek_logged(catalog, points[i].step, mode, at);
        lacking += !has_part(catalog, at, points[i].step, mode);
    }
    size_t old = catalog->parts.count;
    if (TRC_ARRAY_OPEN(&catalog->parts, old, lacking) == NULL)
        return TRC_NO_MEMORY;
    /* From the back, so that no room is needed beside them. */
    trc_part *parts = catalog->parts.items;
    for (size_t out = catalog->parts.count, i = track->points.count; out > old;) {
        const int64_t step = points[i - 1].step;
        if (old > 0 && !is_before(&parts[old - 1], step, mode)) {
            i -= has_part(catalog, old - 1, step, mode);
            parts[--out] = parts[--old];
        } else {
            parts[--out] = (trc_part){{step, step, mode}, 0, TRC_NO_ID, TRC_NO_ID, 0};
            i--;
        }
    }
    return TRC_OK;
}

static trc_status add_tensor(trc_catalog *catalog, uint32_t id) {
    trc_tensor *tensor = &catalog->tensors.items[id];
    tensor->first_step = INT64_MAX;
    tensor->last_step = 0;
    for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++) {
        const trc_log_track *track = trc_catalog_track(catalog, id, mode);
        if (track == NULL || track->points.count == 0)
            continue;
        const int64_t first = track->points.items[0].step;
        const int64_t last = track->points.items[track->points.count - 1].step;
        tensor->first_step = first < tensor->first_step ? first : tensor->first_step;
        tensor->last_step = last > tensor->last_step ? last : tensor->last_step;
        TRC_TRY(add_parts(catalog, track, mode));
    }
    return TRC_OK;
}

trc_status trc_catalog_settle_log(trc_catalog *catalog) {
    catalog->is_of_log = true;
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
