/* Methods about all the tensors at once. */
#include "api/methods.h"

#include "base/prose.h"
#include "catalog/find_meanings.h"
#include "query/overview.h"
#include "query/trace.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_POINTS = 500 };

/* tensors {mode, worker} */

static const char *kind_of(const trc_trial *trial, uint32_t tensor, trc_role role) {
    const trc_point_track *track = trc_catalog_any_point_track(&trial->catalog, tensor);
    if (!trial->traits->traces_ops && track != NULL && track->dtype == TRC_STRING)
        return track->form == TRC_POINT_IMAGES ? "image" : "text";
    return trc_role_name(role);
}

/* What the viewer needs to lay the tensors out. */
static void add_layout(trc_json *json, cJSON *entry, const char *name, const trc_meaning *meaning) {
    static const char *const words[TRC_TRAITS] = {
        [TRC_CURVE] = "curve",   [TRC_HEADLINE] = "headline",       [TRC_BOOKKEEPING] = "bookkeeping",
        [TRC_LABELS] = "labels", [TRC_PREDICTIONS] = "predictions", [TRC_IMPORTANCE] = "importance"};
    cJSON *traits = NULL;
    for (trc_trait trait = 0; trait < TRC_TRAITS; trait++) {
        if (words[trait] == NULL || !trc_meaning_has(meaning, trait))
            continue;
        traits = traits != NULL ? traits : trc_json_add_array(json, entry, "traits");
        trc_json_add_text(json, traits, NULL, words[trait]);
    }
    if (meaning->stem.bytes == (const uint8_t *)name && meaning->stem.size == strlen(name))
        return;
    trc_prose stem = {0};
    trc_prose_add(&stem, "%.*s", (int)meaning->stem.size, (const char *)meaning->stem.bytes);
    json->failed |= stem.failed || cJSON_AddStringToObject(entry, "stem", trc_prose_text(&stem)) == NULL;
    free(stem.bytes.items);
}

static trc_status answer_tensors(trc_call *call, trc_json *json) {
    const trc_catalog *catalog = &call->trial->catalog;
    char *const *names = catalog->tensor_names.texts.items;
    cJSON *tensors = trc_json_add_array(json, json->root, "tensors");
    trc_meanings meanings = {0};
    const trc_status status = trc_meanings_find(call->trial, &meanings);
    for (uint32_t tensor = 0; status == TRC_OK && tensor < catalog->tensors.count; tensor++) {
        size_t cursor = 0;
        trc_sample sample;
        if (!trc_lookup_next_sample(catalog, tensor, call->filter, &cursor, &sample))
            continue;
        trc_meaning *meaning = &meanings.tensors.items[tensor];
        meaning->said.of = meaning->of != TRC_NO_ID ? names[meaning->of] : meaning->said.of;
        cJSON *entry = trc_json_add_object(json, tensors, NULL);
        trc_json_add_text(json, entry, "name", names[tensor]);
        trc_json_add_text(json, entry, "kind", kind_of(call->trial, tensor, meaning->role));
        trc_add_description(json, entry, &meaning->said);
        add_layout(json, entry, names[tensor], meaning);
    }
    free(meanings.tensors.items);
    return status;
}

/* overview {statistics, mode, worker, names, globalSteps, maxPoints}. "flags" holds each tensor's points in
 * turn, and "low" and "high" hold those for each statistic in turn. */

static trc_status read_statistics(trc_call *call, uint64_t *statistics) {
    if (!cJSON_IsArray(trc_json_member(call->arguments, "statistics")))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "statistics must be a list.");
    for (const cJSON *name = trc_json_first(call->arguments, "statistics"); name != NULL; name = name->next) {
        trc_statistic statistic = 0;
        if (!trc_statistic_parse(cJSON_GetStringValue(name), &statistic) || statistic == TRC_STAT_FLAGS)
            return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT,
                            "The statistic must be count, min, max, mean, std, l1, l2, nan, inf or zeros.");
        if (*statistics >> statistic & 1)
            return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "%s is among the statistics twice.",
                            name->valuestring);
        *statistics |= 1U << statistic;
    }
    return TRC_OK;
}

static trc_status keep_to_names(trc_call *call) {
    const cJSON *names = trc_json_member(call->arguments, "names");
    if (names == NULL)
        return TRC_OK;
    bool *is_wanted = trc_overview_query_narrow(call->query);
    if (is_wanted == NULL)
        return TRC_NO_MEMORY;
    bool valid = cJSON_IsArray(names);
    for (const cJSON *name = names->child; valid && name != NULL; name = name->next) {
        valid = cJSON_IsString(name);
        const uint32_t tensor =
            valid ? trc_names_find(&call->trial->catalog.tensor_names, name->valuestring) : TRC_NO_ID;
        if (tensor != TRC_NO_ID)
            is_wanted[tensor] = true;
    }
    return valid ? TRC_OK : TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "names must be a list of strings.");
}

static trc_status start_overview(trc_call *call) {
    uint64_t statistics = 0;
    TRC_TRY(read_statistics(call, &statistics));
    int64_t most_points = DEFAULT_POINTS;
    TRC_TRY(trc_call_read_limit(call, "maxPoints", &most_points));
    trc_step_span span;
    TRC_TRY(trc_call_read_span(call, &span));
    const trc_overview_options wish = {call->filter,          span.first, span.last, statistics,
                                       (uint64_t)most_points, 0};
    TRC_TRY(trc_call_set_query(call, trc_overview_query_new(call->trial, wish)));
    return keep_to_names(call);
}

static trc_status answer_overview(trc_call *call, trc_json *json) {
    const trc_overview *overview = trc_overview_query_answer(call->query);
    cJSON *tensors = trc_json_add_array(json, json->root, "names");
    for (size_t i = 0; i < overview->tensors.count; i++)
        trc_json_add_text(json, tensors, NULL,
                          call->trial->catalog.tensor_names.texts.items[overview->tensors.items[i]]);
    const size_t points = overview->points.count;
    const size_t count = points * overview->tensors.count;
    const size_t figures = count * (size_t)cJSON_GetArraySize(trc_json_member(call->arguments, "statistics"));
    const char *names[] = {"step", "lastStep", "globalStep", "lastGlobalStep", "flags", "low", "high"};
    const size_t lengths[] = {points, points, points, points, count, figures, figures};
    double *out = trc_call_open_uneven_columns(call, json, names, lengths, TRC_COUNT_OF(names));
    if (out == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < points; i++) {
        const trc_overview_point point = overview->points.items[i];
        out[i] = (double)point.first_step;
        out[points + i] = (double)point.last_step;
        out[2 * points + i] = (double)point.global.first;
        out[3 * points + i] = (double)point.global.last;
    }
    out += 4 * points;
    for (size_t i = 0; i < count; i++)
        *out++ = overview->cells[TRC_STAT_FLAGS][i].high;
    for (const cJSON *name = trc_json_first(call->arguments, "statistics"); name != NULL; name = name->next) {
        trc_statistic statistic = 0;
        (void)trc_statistic_parse(name->valuestring, &statistic);
        for (size_t i = 0; i < count; i++, out++) {
            out[0] = overview->cells[statistic][i].low;
            out[figures] = overview->cells[statistic][i].high;
        }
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
        const trc_sample sample = trc_catalog_sample(catalog, reader->samples.tensor,
                                                     &catalog->parts.items[reader->samples.parts.items[0]]);
        cJSON *entry = trc_json_add_object(json, tensors, NULL);
        trc_json_add_text(json, entry, "name", catalog->tensor_names.texts.items[reader->samples.tensor]);
        trc_add_what_was_saved(json, entry, &sample, &catalog->tensors.items[reader->samples.tensor].said);
        for (size_t i = 0; i < TRC_COUNT_OF(names); i++)
            out[i * rows + row] =
                *trc_series_cell(&reader->series, (trc_column)(TRC_COLUMN_STATISTICS + i), 0);
    }
    return TRC_OK;
}

const trc_method trc_survey_methods[] = {
    {"tensors", NULL, answer_tensors},
    {"overview", start_overview, answer_overview},
    {"trace", start_trace, answer_trace},
    {NULL, NULL, NULL},
};
