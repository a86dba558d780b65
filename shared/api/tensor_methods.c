/* Methods about one tensor. */
#include "api/methods.h"

#include "query/distribution.h"
#include "query/images.h"
#include "query/non_finite_search.h"
#include "query/slice.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_QUANTILES = 1001 };

static trc_status require_tensor(trc_call *call) {
    const char *name = trc_json_member_text(call->arguments, "name");
    if (name == NULL)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A tensor's name is needed, as a string.");
    return trc_lookup_tensor(call->trial, name, &call->tensor, &call->error);
}

/* series {name, mode, worker} */

static trc_status start_series(trc_call *call) {
    TRC_TRY(require_tensor(call));
    return trc_call_set_query(
        call, trc_series_query_new(call->trial, call->tensor, call->filter, TRC_WHOLE_SERIES, 0));
}

static trc_status answer_series(trc_call *call, trc_json *json) {
    const trc_series *series = trc_series_query_answer(call->query);
    const size_t column_count = TRC_COLUMN_VALUE + (size_t)series->has_value;
    cJSON *columns = trc_json_add_array(json, json->root, "columns");
    for (trc_column column = 0; column < column_count; column++)
        trc_json_add_text(json, columns, NULL, trc_column_name(column));
    call->answer_bytes = series->cells;
    call->answer_size = column_count * series->row_count * sizeof(double);
    return TRC_OK;
}

/* histograms {name, mode, worker, globalSteps, rows, maxRows, quantiles}; "quantiles" holds each one's rows
 * in turn */

static trc_status start_histograms(trc_call *call) {
    TRC_TRY(require_tensor(call));
    int64_t most_rows = INT64_MAX;
    TRC_TRY(trc_call_read_limit(call, "maxRows", &most_rows));
    trc_series_span span = TRC_WHOLE_SERIES;
    TRC_TRY(trc_call_read_span(call, &span.steps));
    const cJSON *rows = trc_json_member(call->arguments, "rows");
    if (rows != NULL && !trc_read_pair(rows, &span.first_row, &span.last_row))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "rows must be a list of a first and a last row.");
    const cJSON *shares = trc_json_member(call->arguments, "quantiles");
    bool valid = cJSON_IsArray(shares) && cJSON_GetArraySize(shares) <= MOST_QUANTILES;
    for (const cJSON *share = valid ? shares->child : NULL; share != NULL; share = share->next)
        valid = valid && cJSON_IsNumber(share) && share->valuedouble >= 0 && share->valuedouble <= 1;
    if (!valid)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT,
                        "quantiles must be a list of at most %d numbers from 0 to 1.", MOST_QUANTILES);
    return trc_call_set_query(
        call, trc_series_query_new(call->trial, call->tensor, call->filter, span, (uint64_t)most_rows));
}

static trc_status lay_out_distribution(trc_call *call, trc_json *json, const trc_distribution *distribution) {
    const cJSON *shares = trc_json_member(call->arguments, "quantiles");
    const size_t rows = distribution->rows.count;
    const size_t bins = distribution->bins.count;
    const char *names[] = {"step",     "lastStep", "globalStep", "lastGlobalStep", "flags",
                           "binStart", "lower",    "upper",      "count",          "quantiles"};
    const size_t lengths[] = {rows,     rows, rows, rows, rows,
                              rows + 1, bins, bins, bins, rows * (size_t)cJSON_GetArraySize(shares)};
    double *cells = trc_call_open_uneven_columns(call, json, names, lengths, TRC_COUNT_OF(names));
    if (cells == NULL)
        return TRC_NO_MEMORY;

    double *bin_cells = cells + 6 * rows + 1;
    for (size_t bin = 0; bin < bins; bin++) {
        bin_cells[bin] = distribution->bins.items[bin].lower;
        bin_cells[bins + bin] = distribution->bins.items[bin].upper;
        bin_cells[2 * bins + bin] = (double)distribution->bins.items[bin].count;
    }
    for (size_t at = 0; at < rows; at++) {
        const trc_distribution_row row = distribution->rows.items[at];
        cells[at] = row.first_step;
        cells[rows + at] = row.last_step;
        cells[2 * rows + at] = row.first_global_step;
        cells[3 * rows + at] = row.last_global_step;
        cells[4 * rows + at] = row.flags;
        cells[5 * rows + at + 1] = (double)(row.first_bin + row.bin_count);
        size_t cell = 3 * bins + at;
        for (const cJSON *share = shares->child; share != NULL; share = share->next, cell += rows)
            bin_cells[cell] = trc_intervals_quantile(distribution->bins.items + row.first_bin, row.bin_count,
                                                     share->valuedouble);
    }
    return TRC_OK;
}

static trc_status answer_histograms(trc_call *call, trc_json *json) {
    trc_distribution distribution = {0};
    trc_status status = trc_distribution_of(trc_series_query_answer(call->query), &distribution);
    if (status == TRC_OK)
        status = lay_out_distribution(call, json, &distribution);
    trc_distribution_release(&distribution);
    return status;
}

/* value {name, step, repeat, mode, worker, widen, slice} */

static trc_status start_value_query(trc_call *call, trc_value_want wish) {
    TRC_TRY(require_tensor(call));
    if (wish != TRC_WANT_TYPE)
        TRC_TRY(trc_call_require_step(call));
    return trc_call_set_query(call, trc_value_query_new(call->trial, call->tensor, call->filter, wish));
}

static void add_axes(trc_json *json, const char *key, const trc_shape *axes) {
    cJSON *list = trc_json_add_array(json, json->root, key);
    for (size_t axis = 0; axis < axes->rank; axis++)
        trc_json_add_integer(json, list, NULL, axes->sizes[axis]);
}

static void add_type(trc_json *json, const trc_value *value) {
    trc_json_add_text(json, json->root, "dtype", value->has_dtype ? trc_dtype_name(value->dtype) : NULL);
    if (!value->has_shape) {
        trc_json_add_text(json, json->root, "shape", NULL);
        return;
    }
    add_axes(json, "shape", &value->shape);
}

static trc_status start_value(trc_call *call) {
    const trc_value_want wish = trc_call_flag(call, "widen") ? TRC_WANT_WIDE_ELEMENTS : TRC_WANT_ELEMENTS;
    const cJSON *slice = trc_json_member(call->arguments, "slice");
    if (slice == NULL)
        return start_value_query(call, wish);
    trc_range ranges[TRC_MAX_RANK];
    size_t count = 0;
    bool valid = cJSON_IsArray(slice) && cJSON_GetArraySize(slice) <= TRC_MAX_RANK;
    for (const cJSON *range = slice->child; valid && range != NULL; range = range->next, count++) {
        ranges[count] = (trc_range){0, INT64_MAX};
        valid = cJSON_IsNull(range) || trc_read_pair(range, &ranges[count].start, &ranges[count].stop);
    }
    if (!valid)
        return TRC_FAIL(
            &call->error, TRC_BAD_ARGUMENT,
            "A slice is a list with [start, stop] or null for each axis, in whole numbers from 0.");
    TRC_TRY(require_tensor(call));
    TRC_TRY(trc_call_require_step(call));
    return trc_call_set_query(
        call, trc_slice_query_new(call->trial, call->tensor, call->filter, wish, ranges, count));
}

static trc_status answer_value(trc_call *call, trc_json *json) {
    const trc_value *value = trc_value_query_answer(call->query);
    add_type(json, value);
    call->answer_bytes = value->elements.items;
    call->answer_size = value->elements.count;
    return TRC_OK;
}

/* images {name, step, repeat, mode}: the bytes are each one's in turn */

static trc_status start_images(trc_call *call) {
    TRC_TRY(require_tensor(call));
    TRC_TRY(trc_call_require_step(call));
    return trc_call_set_query(call, trc_images_query_new(call->trial, call->tensor, call->filter));
}

static trc_status answer_images(trc_call *call, trc_json *json) {
    const trc_image_set *gallery = trc_images_query_answer(call->query);
    cJSON *list = trc_json_add_array(json, json->root, "images");
    for (size_t i = 0; i < gallery->images.count; i++) {
        const trc_image *image = &gallery->images.items[i];
        cJSON *entry = trc_json_add_object(json, list, NULL);
        trc_json_add_text(json, entry, "type", image->media_type);
        trc_json_add_integer(json, entry, "width", image->width);
        trc_json_add_integer(json, entry, "height", image->height);
        trc_json_add_integer(json, entry, "size", (int64_t)image->encoded.size);
    }
    call->answer_bytes = gallery->encoded.items;
    call->answer_size = gallery->encoded.count;
    return TRC_OK;
}

/* firstNonFinite {name, step, mode, worker, kind} */

static trc_status start_search(trc_call *call) {
    const unsigned infinities = TRC_ROW_HAS_POSITIVE_INF | TRC_ROW_HAS_NEGATIVE_INF;
    const char *kind = trc_json_member_text(call->arguments, "kind");
    unsigned kinds = TRC_ROW_HAS_NAN | infinities;
    if (kind != NULL && strcmp(kind, "nan") == 0)
        kinds = TRC_ROW_HAS_NAN;
    else if (kind != NULL && strcmp(kind, "inf") == 0)
        kinds = infinities;
    else if (trc_json_member(call->arguments, "kind") != NULL)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "The kind must be nan or inf.");
    TRC_TRY(require_tensor(call));
    TRC_TRY(trc_call_require_step(call));
    return trc_call_set_query(call,
                              trc_non_finite_search_new(call->trial, call->tensor, call->filter, kinds));
}

static trc_status answer_search(trc_call *call, trc_json *json) {
    trc_shape index;
    if (trc_non_finite_search_answer(call->query, &index))
        add_axes(json, "index", &index);
    return TRC_OK;
}

/* reductions {name, step, mode, worker}: one row, with a column for each that was saved */

static trc_status start_reductions(trc_call *call) {
    return start_value_query(call, TRC_WANT_REDUCTIONS);
}

static trc_status answer_reductions(trc_call *call, trc_json *json) {
    const trc_value *value = trc_value_query_answer(call->query);
    add_type(json, value);
    const char *names[TRC_REDUCTION_COUNT];
    double numbers[TRC_REDUCTION_COUNT];
    size_t count = 0;
    for (trc_reduction reduction = 0; reduction < TRC_REDUCTION_COUNT; reduction++) {
        if (value->reductions.present[reduction]) {
            names[count] = trc_reduction_name(reduction);
            numbers[count++] = value->reductions.values[reduction];
        }
    }
    double *columns = trc_call_open_columns(call, json, names, count, count);
    if (columns == NULL)
        return TRC_NO_MEMORY;
    memcpy(columns, numbers, count * sizeof *numbers);
    return TRC_OK;
}

/* tensorInfo {name, step, mode, worker} */

static trc_status start_tensor_info(trc_call *call) {
    return start_value_query(call, TRC_WANT_TYPE);
}

static trc_status answer_tensor_info(trc_call *call, trc_json *json) {
    const trc_catalog *catalog = &call->trial->catalog;
    add_type(json, trc_value_query_answer(call->query));

    trc_filter filter = call->filter;
    filter.worker = trc_lookup_first_worker(call->trial, call->tensor, filter);
    int64_t step_count = 0;
    trc_sample all = {0};
    trc_sample sample;
    for (size_t cursor = 0; trc_lookup_next_sample(catalog, call->tensor, filter, &cursor, &sample);
         step_count++) {
        all.kinds |= sample.kinds;
        all.has_stored_value |= sample.has_stored_value;
    }
    trc_add_what_was_saved(json, json->root, &all, &catalog->tensors.items[call->tensor].said);
    trc_json_add_text(json, json->root, "worker", catalog->workers.texts.items[filter.worker]);
    trc_json_add_integer(json, json->root, "stepCount", step_count);
    return TRC_OK;
}

/* samples {name, mode, step, worker}: where it was recorded; a worker is its place in "workers", and a mode
 * its place in "modes" */

static trc_status answer_samples(trc_call *call, trc_json *json) {
    const trc_catalog *catalog = &call->trial->catalog;
    trc_json_add_names(json, json->root, "workers", &catalog->workers);
    trc_add_mode_names(json);
    trc_ids parts = {0};
    trc_status status = trc_lookup_parts(catalog, call->tensor, call->filter, TRC_ALL_STEPS, &parts);
    if (status == TRC_OK)
        status = trc_catalog_sort_as_written(catalog, call->tensor, &parts);
    const char *names[] = {"step", "globalStep", "worker", "stored", "wallTime", "mode", "modeStep"};
    const size_t rows = parts.count;
    double *cells = trc_call_open_columns(call, json, names, TRC_COUNT_OF(names), TRC_COUNT_OF(names) * rows);
    for (size_t row = 0; cells != NULL && row < rows; row++) {
        const trc_step_part *part = &catalog->parts.items[parts.items[row]];
        cells[row] = (double)trc_step_number(part->step, call->filter.mode);
        cells[rows + row] = (double)part->step.global;
        cells[2 * rows + row] = part->worker;
        const trc_sample sample = trc_catalog_sample(catalog, call->tensor, part);
        cells[3 * rows + row] = sample.has_stored_value;
        cells[4 * rows + row] = trc_sample_wall_time(catalog, &sample);
        cells[5 * rows + row] = part->step.mode - TRC_TRAIN;
        cells[6 * rows + row] = (double)part->step.in_mode;
    }
    free(parts.items);
    return cells != NULL ? status : TRC_NO_MEMORY;
}

const trc_method trc_tensor_methods[] = {
    {"samples", require_tensor, answer_samples},
    {"series", start_series, answer_series},
    {"histograms", start_histograms, answer_histograms},
    {"value", start_value, answer_value},
    {"images", start_images, answer_images},
    {"firstNonFinite", start_search, answer_search},
    {"reductions", start_reductions, answer_reductions},
    {"tensorInfo", start_tensor_info, answer_tensor_info},
    {NULL, NULL, NULL},
};
