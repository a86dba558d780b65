#include "command/export/points.h"

#include "command/framework/survey.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool trc_points_have(const trc_points *points, size_t number, size_t row) {
    if (points->numbers[number] == NULL)
        return false;
    /* Elsewhere NaN stands for what is not known, but a scalar may truly be NaN. */
    const unsigned flags = (unsigned)points->numbers[TRC_POINT_STATISTICS + TRC_STAT_FLAGS][row];
    return !isnan(points->numbers[number][row]) || (number == TRC_POINT_VALUE && flags & TRC_ROW_HAS_NAN);
}

static trc_status choose_rows(trc_points *points, const double *steps, const double *modes) {
    const cJSON *span = trc_given(points->reader->command, "steps");
    const double first = span != NULL ? span->child->valuedouble : -HUGE_VAL;
    const double last = span != NULL ? span->child->next->valuedouble : HUGE_VAL;
    points->rows.count = 0;
    for (uint32_t row = 0; row < points->series_length; row++)
        if (modes[row] == points->mode - TRC_TRAIN && steps[row] >= first && steps[row] <= last)
            TRC_TRY(TRC_ARRAY_ADD(&points->rows, row));
    return TRC_OK;
}

static trc_status visit_series(trc_points points, trc_points_taker *take, void *context) {
    TRC_SCOPED(trc_answer) series = {0};
    TRC_SCOPED(trc_answer) samples = {0};
    TRC_TRY(TRC_ASK(points.reader, &series, "series", TRC_POINTS_SERIES(&points)));
    TRC_TRY(TRC_ASK(points.reader, &samples, "samples", TRC_POINTS_SERIES(&points)));
    points.series_length = trc_answer_column_of(&series, "step").count;
    points.numbers[TRC_POINT_MODE_STEP] = trc_answer_column_of(&samples, "modeStep").cells;
    points.numbers[TRC_POINT_GLOBAL_STEP] = trc_answer_column_of(&series, "globalStep").cells;
    points.numbers[TRC_POINT_WALL_TIME] = trc_answer_column_of(&samples, "wallTime").cells;
    points.numbers[TRC_POINT_VALUE] = trc_answer_column_of(&series, "value").cells;
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
        points.numbers[TRC_POINT_STATISTICS + statistic] =
            trc_answer_column_of(&series, trc_statistic_name(statistic)).cells;

    trc_status status = TRC_OK;
    for (points.mode = TRC_TRAIN; status == TRC_OK && points.mode <= TRC_GLOBAL; points.mode++) {
        status = choose_rows(&points, trc_answer_column_of(&series, "step").cells,
                             trc_answer_column_of(&samples, "mode").cells);
        if (status == TRC_OK && points.rows.count > 0)
            status = take(&points, context);
    }
    free(points.rows.items);
    return status;
}

static trc_status find_images_and_text(trc_reader *reader, const char *worker, trc_names *names) {
    TRC_SCOPED(trc_answer) answer = {0};
    TRC_TRY(TRC_ASK(reader, &answer, "tensors", {"worker", .text = worker}));
    for (const cJSON *each = trc_json_first(answer.json, "tensors"); each != NULL; each = each->next) {
        const char *kind = trc_json_member_text(each, "kind");
        if (strcmp(kind, "image") == 0 || strcmp(kind, "text") == 0)
            TRC_TRY(trc_names_add(names, trc_json_member_text(each, "name"), NULL));
    }
    return TRC_OK;
}

static trc_status visit_worker(trc_reader *reader, const char *worker, trc_points_taker *take,
                               void *context) {
    TRC_SCOPED(trc_names) passed_over = {0};
    TRC_SCOPED(trc_names) names = {0};
    TRC_TRY(find_images_and_text(reader, worker, &passed_over));
    TRC_TRY(trc_survey_tensor_names(reader, worker, &names));
    for (size_t i = 0; i < names.texts.count; i++) {
        const trc_points points = {.reader = reader, .name = names.texts.items[i], .worker = worker};
        if (trc_names_find(&passed_over, points.name) == TRC_NO_ID)
            TRC_TRY(visit_series(points, take, context));
    }
    return TRC_OK;
}

trc_status trc_points_visit(trc_reader *reader, trc_points_taker *take, void *context) {
    const char *only = trc_given_text(reader->command, "worker");
    if (only != NULL)
        return visit_worker(reader, only, take, context);
    TRC_SCOPED(trc_answer) info = {0};
    TRC_TRY(TRC_ASK(reader, &info, "info", {0}));
    for (const cJSON *worker = trc_json_first(info.json, "workers"); worker != NULL; worker = worker->next)
        TRC_TRY(visit_worker(reader, worker->valuestring, take, context));
    return TRC_OK;
}
