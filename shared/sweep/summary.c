/* A log's numbers are in memory. A trial's are read: the last row of each candidate, which also shows whether
 * it is a scalar, and then an overview of one point, for which the digest's summaries answer. */
#include "sweep/summary.h"

#include "base/decimal.h"
#include "base/hash.h"
#include "base/json_text.h"
#include "base/scoped.h"
#include "load/loaders.h"
#include "query/overview.h"
#include "query/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t tensor, worker;
    trc_mode mode;
    size_t count; /* of points; 0 once it has proved to be no scalar */
    double last, min, max;
    bool has_range;
    trc_metric_label label;
} metric;

typedef struct {
    trc_query query;
    trc_metric_labels *labels, own_labels;
    TRC_ARRAY(metric) metrics;
    trc_series_reader *readers; /* by metric; those of points stay empty */
    trc_query *overview;
    trc_status overview_outcome;
    size_t ranged; /* the first of the metrics that the overview is for */
} summary_query;

static const trc_catalog *catalog_of(const summary_query *self) {
    return &self->query.trial->catalog;
}

static trc_filter filter_of(const metric *of) {
    return (trc_filter){of->mode, TRC_ANY_STEP, of->worker, 0};
}

/* Ranges */

static bool share_overview(const metric *a, const metric *b) {
    return a->count > 0 && !a->has_range && a->mode == b->mode && a->worker == b->worker;
}

static void take_ranges(summary_query *self) {
    const trc_overview *overview = trc_overview_query_answer(self->overview);
    const metric first = self->metrics.items[self->ranged];
    for (size_t i = self->ranged; i < self->metrics.count; i++) {
        metric *each = &self->metrics.items[i];
        if (!share_overview(each, &first))
            continue;
        each->has_range = true;
        each->min = trc_overview_cell(overview, TRC_STAT_MIN, each->tensor, 0).low;
        each->max = trc_overview_cell(overview, TRC_STAT_MAX, each->tensor, 0).high;
        if (trc_overview_cell(overview, TRC_STAT_COUNT, each->tensor, 0).high > 1)
            each->count = 0;
    }
    trc_query_free(self->overview);
    self->overview = NULL;
}

static trc_status start_overview(summary_query *self) {
    const metric *first = &self->metrics.items[self->ranged];
    const uint64_t statistics = 1U << TRC_STAT_MIN | 1U << TRC_STAT_MAX | 1U << TRC_STAT_COUNT;
    self->overview =
        trc_overview_query_new(self->query.trial, (trc_overview_options){filter_of(first), TRC_LOWEST_STEP,
                                                                         INT64_MAX, statistics, 1, 0});
    bool *is_wanted = self->overview != NULL ? trc_overview_query_narrow(self->overview) : NULL;
    if (is_wanted == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = self->ranged; i < self->metrics.count; i++)
        is_wanted[self->metrics.items[i].tensor] |= share_overview(&self->metrics.items[i], first);
    return TRC_OK;
}

static trc_status read_ranges(trc_query *query) {
    summary_query *self = (summary_query *)query;
    const metric *metrics = self->metrics.items;
    while (self->ranged < self->metrics.count &&
           (metrics[self->ranged].has_range || metrics[self->ranged].count == 0))
        self->ranged++;
    if (self->ranged == self->metrics.count)
        return TRC_OK;
    query->next_phase = read_ranges;
    if (self->overview == NULL)
        TRC_TRY(start_overview(self));
    bool is_done = false;
    TRC_TRY(trc_query_forward(query, self->overview, &self->overview_outcome, &is_done));
    if (self->overview_outcome != TRC_OK)
        query->error = self->overview->error;
    else if (is_done)
        take_ranges(self);
    return self->overview_outcome;
}

/* Last values */

static trc_status start_rows(summary_query *self, size_t index, bool only_last) {
    metric *of = &self->metrics.items[index];
    trc_series_reader *reader = &self->readers[index];
    trc_ids *parts = &reader->samples.parts;
    TRC_TRY(trc_lookup_parts(catalog_of(self), of->tensor, filter_of(of), TRC_ALL_STEPS, parts));
    of->count = parts->count;
    if (only_last && parts->count > 1) {
        const uint32_t last = parts->items[parts->count - 1];
        free(parts->items);
        *parts = (trc_ids){0};
        TRC_TRY(TRC_ARRAY_ADD(parts, last));
    }
    return trc_series_start(reader, &self->query, of->tensor, of->mode, 0);
}

/* The count of rows up to the last that could be read. */
static size_t readable_end(const trc_series *series) {
    size_t end = series->row_count;
    while (end > 0 && (unsigned)*trc_series_statistic(series, TRC_STAT_FLAGS, end - 1) & TRC_ROW_UNREADABLE)
        end--;
    return end;
}

static trc_status take_rows(trc_query *query) {
    summary_query *self = (summary_query *)query;
    query->next_phase = read_ranges;
    for (size_t i = 0; i < self->metrics.count; i++) {
        metric *each = &self->metrics.items[i];
        const trc_series *series = &self->readers[i].series;
        if (series->row_count == 0)
            continue;
        trc_series_finish(&self->readers[i]);
        const size_t end = readable_end(series);
        const bool goes_back = end == 0 && series->row_count < each->count;
        if (end > 0 && series->has_value)
            each->last = *trc_series_cell(series, TRC_COLUMN_VALUE, end - 1);
        else
            each->count = 0;
        trc_series_release(&self->readers[i]);
        if (goes_back) {
            query->next_phase = take_rows;
            TRC_TRY(start_rows(self, i, false));
        }
    }
    return TRC_OK;
}

/* Choosing */

static trc_status add_numbers(summary_query *self, uint32_t tensor, trc_mode mode) {
    const trc_point_track *track = trc_catalog_point_track(catalog_of(self), tensor, mode);
    if (track == NULL || track->form != TRC_POINT_NUMBER || track->points.count == 0)
        return TRC_OK;
    const size_t count = track->points.count;
    double min = HUGE_VAL;
    double max = -HUGE_VAL;
    for (size_t i = 0; i < count; i++) {
        const double number = track->points.items[i].number;
        if (!isfinite(number))
            continue;
        min = number < min ? number : min;
        max = number > max ? number : max;
    }
    size_t last = count - 1;
    for (size_t i = 0; track->is_shared && i < count; i++)
        if (trc_point_compare(trc_point_track_at(track, i), trc_point_track_at(track, last)) > 0)
            last = i;
    return TRC_ARRAY_ADD(&self->metrics,
                         (metric){tensor, TRC_NO_ID, mode, count, track->points.items[last].number,
                                  min <= max ? min : (double)NAN, min <= max ? max : (double)NAN, true,
                                  self->labels->tensors.items[tensor]});
}

static trc_status add_candidates(summary_query *self, uint32_t tensor) {
    const trc_filter all = {TRC_GLOBAL, TRC_ANY_STEP, TRC_NO_ID, 0};
    unsigned modes = 0;
    size_t cursor = 0;
    for (trc_sample sample; trc_lookup_next_sample(catalog_of(self), tensor, all, &cursor, &sample);)
        modes |= (unsigned)((sample.kinds & TRC_HAS_VALUE) != 0) << sample.part->step.mode;
    for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++) {
        metric added = {.tensor = tensor,
                        .worker = TRC_NO_ID,
                        .mode = mode,
                        .label = self->labels->tensors.items[tensor]};
        if (!(modes >> mode & 1))
            continue;
        added.worker = trc_lookup_first_worker(self->query.trial, tensor, filter_of(&added));
        TRC_TRY(TRC_ARRAY_ADD(&self->metrics, added));
    }
    return TRC_OK;
}

static trc_status start(trc_query *query) {
    summary_query *self = (summary_query *)query;
    const trc_catalog *catalog = catalog_of(self);
    TRC_TRY(trc_metric_labels_find(self->labels, query->trial));
    for (uint32_t tensor = 0; tensor < catalog->tensors.count; tensor++) {
        for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++)
            TRC_TRY(add_numbers(self, tensor, mode));
        if (!catalog->modes_share_steps && self->labels->tensors.items[tensor].is_about_the_run)
            TRC_TRY(add_candidates(self, tensor));
    }
    if (catalog->modes_share_steps)
        return TRC_OK;
    self->readers = calloc(self->metrics.count + 1, sizeof *self->readers);
    if (self->readers == NULL)
        return TRC_NO_MEMORY;
    query->next_phase = take_rows;
    for (size_t i = 0; i < self->metrics.count; i++)
        TRC_TRY(start_rows(self, i, true));
    return TRC_OK;
}

static void release(trc_query *query) {
    summary_query *self = (summary_query *)query;
    for (size_t i = 0; self->readers != NULL && i < self->metrics.count; i++)
        trc_series_release(&self->readers[i]);
    trc_query_free(self->overview);
    free(self->readers);
    free(self->metrics.items);
    trc_metric_labels_release(&self->own_labels);
}

trc_query *trc_summary_query_new(trc_trial *trial, trc_metric_labels *labels) {
    summary_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->labels = labels != NULL ? labels : &self->own_labels;
    return &self->query;
}

/* The answer */

/* Metrics are written as text, since cJSON's nodes and numbers would take as long as reading a small log. */

enum { MOST_AFTER_NAME = 160 + 4 * TRC_DECIMAL_SIZE };

static inline char *put(char *out, const char *text) {
    const size_t size = strlen(text);
    return (char *)memcpy(out, text, size + 1) + size;
}

static char *put_number(char *out, double number) {
    const bool is_quoted = !isfinite(number);
    *out = '"';
    out += is_quoted;
    out += trc_decimal_write(number, out);
    *out = '"';
    return out + is_quoted;
}

static void add_metric(trc_prose *out, const char *name, const metric *of, bool has_numbers) {
    char rest[MOST_AFTER_NAME];
    char *end = put(put(rest, ",\"mode\":\""), trc_mode_name(of->mode));
    end = put(put(end, "\",\"kind\":\""), trc_role_name(of->label.role));
    if (of->label.goal != TRC_NO_GOAL)
        end = put(end, of->label.goal == TRC_MINIMISE ? "\",\"goal\":\"min" : "\",\"goal\":\"max");
    *end++ = '"';
    if (of->label.is_bookkeeping)
        end = put(end, ",\"bookkeeping\":true");
    if (has_numbers) {
        end = put_number(put(end, ",\"count\":"), (double)of->count);
        end = put_number(put(end, ",\"last\":"), of->last);
        end = put_number(put(end, ",\"min\":"), of->min);
        end = put_number(put(end, ",\"max\":"), of->max);
    }
    *end++ = '}';
    trc_prose_add_json_text(out, name, strlen(name));
    trc_prose_append(out, rest, (size_t)(end - rest));
}

static void add_written(trc_json *json, const char *key, const trc_prose *text) {
    trc_json_add_named(json, json->root, key, text->failed ? NULL : cJSON_CreateRaw(trc_prose_text(text)));
}

static void list_metrics(const summary_query *self, bool has_numbers, trc_prose *list) {
    trc_prose_append(list, "[", 1);
    for (size_t i = 0; i < self->metrics.count; i++) {
        const metric *each = &self->metrics.items[i];
        if (each->count == 0)
            continue;
        const char *start = list->bytes.count > 1 ? ",{\"name\":" : "{\"name\":";
        trc_prose_append(list, start, strlen(start));
        add_metric(list, catalog_of(self)->tensor_names.texts.items[each->tensor], each, has_numbers);
    }
    trc_prose_append(list, "]", 1);
}

static trc_status share_metrics(const summary_query *self, trc_shared_metrics *shared, uint32_t *id) {
    for (size_t i = 0; i < self->metrics.count; i++) {
        const metric *each = &self->metrics.items[i];
        if (each->count == 0)
            continue;
        const double numbers[] = {(double)each->count, each->last, each->min, each->max};
        double *room = TRC_ARRAY_OPEN(&shared->numbers, shared->numbers.count, TRC_COUNT_OF(numbers));
        if (room == NULL)
            return TRC_NO_MEMORY;
        memcpy(room, numbers, sizeof numbers);
    }
    TRC_SCOPED(trc_prose) list = {0};
    list_metrics(self, false, &list);
    return list.failed ? TRC_NO_MEMORY : trc_names_add(&shared->lists, trc_prose_text(&list), id);
}

static double latest_time(const trc_trial *trial) {
    const trc_catalog *catalog = &trial->catalog;
    double latest = trial->metadata.latest_time;
    for (size_t i = 0; catalog->segments.count > 0 && i < catalog->parts.count; i++) {
        const trc_step_row *row = trc_catalog_step_row(catalog, &catalog->parts.items[i]);
        latest = row != NULL && row->wall_time > latest ? row->wall_time : latest;
    }
    return latest;
}

static void add_table(trc_json *json, const char *key, const cJSON *table) {
    trc_json_add_members(json, trc_json_add_object(json, json->root, key), table);
}

static void add_all_but_metrics(const trc_trial *trial, trc_json *json) {
    const trc_catalog *catalog = &trial->catalog;
    trc_json_add_text(json, json->root, "format", trc_loader_of(trial)->name);
    trc_json_add_integer(json, json->root, "fingerprint", trc_run_fingerprint(trial));
    if (catalog->parts.count > 0)
        trc_json_add_integer(json, json->root, "lastStep",
                             catalog->parts.items[catalog->parts.count - 1].step.global);
    const double time = latest_time(trial);
    if (time > 0 && isfinite(time)) {
        TRC_SCOPED(trc_prose) digits = {0};
        char text[TRC_DECIMAL_SIZE];
        trc_prose_append(&digits, text, trc_decimal_write(time, text));
        add_written(json, "lastTime", &digits);
    }
    if (trial->traits->has_end_marker)
        trc_json_add_bool(json, json->root, "ended", trial->ended);
    add_table(json, "hyperparameters", trial->metadata.hyperparameters.root);
    add_table(json, "environment", trial->metadata.environment.root);
}

void trc_summary_query_answer(const trc_query *query, trc_json *json) {
    add_all_but_metrics(query->trial, json);
    TRC_SCOPED(trc_prose) list = {0};
    list_metrics((const summary_query *)query, true, &list);
    add_written(json, "metrics", &list);
}

void trc_summary_query_share(const trc_query *query, trc_shared_metrics *shared, trc_json *json) {
    add_all_but_metrics(query->trial, json);
    const size_t first = shared->numbers.count;
    uint32_t id = 0;
    json->failed |= share_metrics((const summary_query *)query, shared, &id) != TRC_OK;
    cJSON *pair = trc_json_add_array(json, json->root, "metrics");
    trc_json_add_integer(json, pair, NULL, id);
    trc_json_add_integer(json, pair, NULL, (int64_t)first);
}

void trc_summary_add_failure(trc_json *json, const char *format, const char *message) {
    trc_json_add_text(json, json->root, "format", format);
    trc_json_add_text(json, json->root, "error", message);
    trc_json_add_integer(json, json->root, "fingerprint", trc_hash_text(TRC_HASH_START, message));
    add_table(json, "hyperparameters", NULL);
    add_table(json, "environment", NULL);
    trc_json_add_array(json, json->root, "metrics");
}
