#include "command/pack/curves.h"

#include "catalog/find_meanings.h"
#include "load/loaders.h"

#include <math.h>
#include <stdlib.h>

static trc_status add_place(trc_named_places *named, const cJSON *finding, bool is_first) {
    const char *name = trc_json_member_text(finding, "tensor");
    uint32_t tensor = TRC_NO_ID;
    TRC_TRY(name != NULL ? trc_names_add(&named->tensors, name, &tensor) : TRC_OK);
    const double step = trc_json_member_number(finding, "modeStep");
    if (!(fabs(step) <= (double)TRC_MAX_LOG_STEP))
        return TRC_OK;
    return TRC_ARRAY_ADD(&named->steps, (trc_named_step){is_first ? TRC_NO_ID : tensor, (int64_t)step});
}

trc_status trc_named_places_find(const cJSON *report, trc_named_places *named) {
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next) {
        const cJSON *first = trc_json_first(result, "findings");
        for (const cJSON *finding = first; finding != NULL; finding = finding->next)
            TRC_TRY(add_place(named, finding, finding == first));
    }
    return TRC_OK;
}

void trc_named_places_release(trc_named_places *named) {
    trc_names_release(&named->tensors);
    free(named->steps.items);
}

typedef struct {
    trc_reader *run;
    trc_curve_visitor *visit;
    void *context;
    trc_meanings meanings;
} walk;

static void walk_release(walk *self) {
    free(self->meanings.tensors.items);
}

static trc_curve_rank rank_of_number(const trc_meaning *meaning) {
    const bool is_main = meaning->role == TRC_ROLE_LOSS || trc_meaning_has(meaning, TRC_ACCURACY) ||
                         trc_meaning_has(meaning, TRC_OF_EVALUATION);
    return is_main && !trc_meaning_has(meaning, TRC_BOOKKEEPING) ? TRC_MAIN_CURVE : TRC_OTHER_CURVE;
}

/* `tracks` has one for each mode, or NULL. */
static trc_status visit_tracks(const walk *self, uint32_t tensor, bool is_named,
                               trc_point_track *const *tracks) {
    const trc_trial *trial = self->run->trial;
    const trc_meaning *meaning = &self->meanings.tensors.items[tensor];
    const bool is_of_script = !trial->traits->has_common_steps && !trial->traits->traces_ops;
    for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++) {
        const trc_point_track *track = tracks[mode - TRC_TRAIN];
        if (track == NULL || track->points.count == 0)
            continue;
        trc_curve curve = {{trial->catalog.tensor_names.texts.items[tensor], mode,
                            is_of_script ? TRC_ROLE_OTHER : meaning->role, track},
                           .is_data = is_of_script &&
                                      (track->form == TRC_POINT_TENSOR || track->form == TRC_POINT_IMAGES)};
        curve.rank = is_named                          ? TRC_NAMED_CURVE
                     : track->form == TRC_POINT_NUMBER ? rank_of_number(meaning)
                     : curve.is_data                   ? TRC_DATA_CURVE
                                                       : TRC_STATISTICS_CURVE;
        TRC_TRY(self->visit(self->context, &curve));
    }
    return TRC_OK;
}

/* A trial's series, as tracks */

typedef struct {
    trc_point_track *of_mode[TRC_GLOBAL];
} series_tracks;

static void series_tracks_release(series_tracks *tracks) {
    for (size_t i = 0; i < TRC_COUNT_OF(tracks->of_mode); i++)
        trc_point_track_free(tracks->of_mode[i]);
}

/* `value` is NULL unless the tensor has one element. */
static trc_status add_row(const trc_catalog *catalog, double global_step, const double *value,
                          trc_figures figures, series_tracks *tracks) {
    const size_t at = trc_catalog_seek_step(catalog, (int64_t)global_step);
    if (at == catalog->parts.count || (unsigned)figures.of[TRC_STAT_FLAGS] & TRC_ROW_UNREADABLE)
        return TRC_OK;
    const trc_sample sample = {.part = &catalog->parts.items[at]};
    const trc_step step = sample.part->step;
    trc_point_track **track = &tracks->of_mode[step.mode - TRC_TRAIN];
    if (*track == NULL)
        *track = calloc(1, sizeof **track);
    if (*track == NULL)
        return TRC_NO_MEMORY;
    (*track)->form = value != NULL ? TRC_POINT_NUMBER : TRC_POINT_TENSOR;
    (*track)->dtype = value != NULL ? TRC_FLOAT64 : 0;
    const trc_track_point point = {trc_step_number(step, step.mode), trc_sample_wall_time(catalog, &sample),
                                   value != NULL ? *value : 0};
    return trc_point_track_add(*track, point, value != NULL ? NULL : &(trc_point_detail){.figures = figures},
                               0, 0);
}

static trc_status visit_series(const walk *self, uint32_t tensor, bool is_named) {
    const trc_catalog *catalog = &self->run->trial->catalog;
    TRC_SCOPED(trc_answer) series = {0};
    const trc_status status =
        TRC_ASK(self->run, &series, "series", {"name", .text = catalog->tensor_names.texts.items[tensor]});
    if (status != TRC_OK)
        return status == TRC_NOT_FOUND || status == TRC_DAMAGED ? TRC_OK : status;
    const trc_answer_column steps = trc_answer_column_of(&series, "globalStep");
    const double *values = trc_answer_column_of(&series, "value").cells;
    const double *statistics[TRC_STATISTICS];
    for (trc_statistic each = 0; each < TRC_STATISTICS; each++)
        statistics[each] = trc_answer_column_of(&series, trc_statistic_name(each)).cells;
    TRC_SCOPED(series_tracks) tracks = {0};
    for (size_t row = 0; row < steps.count; row++) {
        trc_figures figures;
        for (trc_statistic each = 0; each < TRC_STATISTICS; each++)
            figures.of[each] = statistics[each][row];
        TRC_TRY(add_row(catalog, steps.cells[row], values != NULL ? &values[row] : NULL, figures, &tracks));
    }
    for (size_t i = 0; i < TRC_COUNT_OF(tracks.of_mode); i++)
        TRC_TRY(tracks.of_mode[i] != NULL ? trc_point_track_settle(tracks.of_mode[i]) : TRC_OK);
    return visit_tracks(self, tensor, is_named, tracks.of_mode);
}

trc_status trc_curves_visit(trc_reader *run, const trc_named_places *named, trc_curve_visitor *visit,
                            void *context) {
    TRC_SCOPED(walk) self = {.run = run, .visit = visit, .context = context};
    TRC_TRY(trc_meanings_find(run->trial, &self.meanings));
    const trc_catalog *catalog = &run->trial->catalog;
    /* Reading a series may load a running job's trial again. */
    for (uint32_t tensor = 0; tensor < self.meanings.tensors.count && tensor < catalog->tensors.count;
         tensor++) {
        const bool is_named =
            trc_names_find(&named->tensors, catalog->tensor_names.texts.items[tensor]) != TRC_NO_ID;
        if (!trc_loader_of(run->trial)->takes_digest)
            TRC_TRY(visit_tracks(&self, tensor, is_named, catalog->tensors.items[tensor].point_tracks));
        else if (is_named || trc_meaning_has(&self.meanings.tensors.items[tensor], TRC_CURVE))
            TRC_TRY(visit_series(&self, tensor, is_named));
    }
    return TRC_OK;
}
