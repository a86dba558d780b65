/* Methods about all the tensors at once. */
#include "api/methods.h"

#include "trial/overview.h"
#include "trial/trace.h"

enum { DEFAULT_POINTS = 500 };

/* overview {statistic, mode, worker, maxPoints}; "low", "high" and "flags" hold each tensor's points in turn
 */

static trc_status start_overview(trc_call *call) {
    trc_statistic statistic = 0;
    if (!trc_statistic_parse(trc_json_member_text(call->arguments, "statistic"), &statistic) ||
        statistic == TRC_STAT_FLAGS)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT,
                        "The statistic must be count, min, max, mean, std, l1, l2, nan, inf or zeros.");
    int64_t most_points = DEFAULT_POINTS;
    TRC_TRY(trc_call_read_limit(call, "maxPoints", &most_points));
    const trc_overview_wish wish = {call->filter, 0, INT64_MAX, 1U << statistic, (uint64_t)most_points};
    return trc_call_set_query(call, trc_overview_query_new(call->trial, wish));
}

static trc_status answer_overview(trc_call *call, trc_json *json) {
    const trc_overview *overview = trc_overview_query_answer(call->query);
    cJSON *tensors = trc_json_add_array(json, json->root, "names");
    for (size_t i = 0; i < overview->tensors.count; i++)
        trc_json_add_text(json, tensors, NULL,
                          call->trial->catalog.tensor_names.texts.items[overview->tensors.items[i]]);
    const size_t points = overview->points.count;
    const size_t count = points * overview->tensors.count;
    const char *names[] = {"step", "lastStep", "low", "high", "flags"};
    double *out = trc_call_open_uneven_columns(
        call, json, names, (const size_t[]){points, points, count, count, count}, TRC_COUNT_OF(names));
    if (out == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < points; i++) {
        out[i] = (double)overview->points.items[i].first_step;
        out[points + i] = (double)overview->points.items[i].last_step;
    }
    out += 2 * points;
    trc_statistic statistic = 0;
    (void)trc_statistic_parse(trc_json_member_text(call->arguments, "statistic"), &statistic);
    for (size_t i = 0; i < count; i++) {
        out[i] = overview->cells[statistic][i].low;
        out[count + i] = overview->cells[statistic][i].high;
        out[2 * count + i] = overview->cells[TRC_STAT_FLAGS][i].high;
    }
    return TRC_OK;
}

/* trace {step, mode, worker} */

static trc_status start_trace(trc_call *call) {
    TRC_TRY(trc_call_require_step(call));
    return trc_call_set_query(call, trc_trace_query_new(call->trial, call->filter));
}

static trc_status answer_trace(trc_call *call, trc_json *json) {
    const trc_catalog *catalog = &call->trial->catalog;
    const trc_trace *trace = trc_trace_query_answer(call->query);
    trc_json_add_text(json, json->root, "worker", catalog->workers.texts.items[trace->part->worker]);
    cJSON *tensors = trc_json_add_array(json, json->root, "tensors");
    const char *names[TRC_STATISTICS + 1];
    for (size_t i = 0; i < TRC_COUNT_OF(names); i++)
        names[i] = trc_column_name((trc_column)(TRC_COLUMN_STATISTICS + i));
    const size_t rows = trace->tensor_count;
    double *out = trc_call_open_columns(call, json, names, TRC_COUNT_OF(names), TRC_COUNT_OF(names) * rows);
    if (out == NULL)
        return TRC_NO_MEMORY;
    for (size_t row = 0; row < rows; row++) {
        const trc_series_reader *reader = &trace->tensors[row];
        const trc_sample sample = trc_catalog_sample(catalog, reader->facts.tensor, trace->part);
        cJSON *entry = trc_json_add_object(json, tensors, NULL);
        trc_json_add_text(json, entry, "name", catalog->tensor_names.texts.items[reader->facts.tensor]);
        trc_add_what_was_saved(json, entry, &sample);
        for (size_t i = 0; i < TRC_COUNT_OF(names); i++)
            out[i * rows + row] =
                *trc_series_cell(&reader->series, (trc_column)(TRC_COLUMN_STATISTICS + i), 0);
    }
    return TRC_OK;
}

const trc_method trc_survey_methods[] = {
    {"overview", start_overview, answer_overview},
    {"trace", start_trace, answer_trace},
    {NULL, NULL, NULL},
};
