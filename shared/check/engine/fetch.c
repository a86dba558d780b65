#include "check/engine/fetch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { HISTORY, OVERVIEW, BOUNDS, TYPE, VALUE, ATTACHED } fetch_kind;

/* Whole words, so that two can be compared as bytes. */
typedef struct {
    int64_t kind, tensor, worker, mode, first_step, last_step, most, options;
} fetch_key;

struct trc_fetch {
    fetch_key key;
    trc_fetch *next; /* in its bucket */
    trc_query *query;
    trc_status outcome;
    bool is_done;
};

static void keep_stored(const trc_catalog *catalog, uint32_t tensor, trc_ids *parts) {
    size_t kept = 0;
    for (size_t i = 0; tensor != TRC_NO_ID && i < parts->count; i++)
        if (trc_catalog_sample(catalog, tensor, &catalog->parts.items[parts->items[i]]).has_stored_value)
            parts->items[kept++] = parts->items[i];
    parts->count = kept;
}

trc_status trc_scope_parts(const trc_catalog *catalog, trc_scope scope, trc_ids *parts) {
    const trc_filter filter = {scope.mode, TRC_ANY_STEP, scope.worker, 0};
    if (scope.worker != TRC_NO_ID)
        TRC_TRY(trc_lookup_parts(catalog, scope.tensor, filter,
                                 (trc_step_span){scope.first_step, scope.last_step}, parts));
    if (scope.only_stored)
        keep_stored(catalog, scope.tensor, parts);
    if (scope.most_steps == 0 || parts->count <= scope.most_steps)
        return TRC_OK;
    for (size_t kept = 0; kept < scope.most_steps; kept++) {
        const size_t gaps = scope.most_steps - 1;
        parts->items[kept] =
            parts->items[gaps > 0 ? (size_t)((uint64_t)kept * (parts->count - 1) / gaps) : parts->count - 1];
    }
    parts->count = scope.most_steps;
    return TRC_OK;
}

/* Histories and values */

trc_figures trc_figures_at(const trc_history *history, size_t row) {
    trc_figures figures;
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
        figures.of[statistic] = trc_figure_at(history, statistic, row);
    return figures;
}

size_t trc_order_at(const trc_history *history, size_t row) {
    return (size_t)fmin(*trc_series_cell(&history->series, TRC_COLUMN_ORDER, row), INT32_MAX);
}

size_t trc_history_row(const trc_history *history, int64_t step) {
    size_t row = 0;
    TRC_SEEK(row, history->series.row_count, trc_part_at(history, row)->step.global < step);
    return row < history->series.row_count && trc_part_at(history, row)->step.global == step ? row : SIZE_MAX;
}

double trc_magnitude(const trc_figures *figures) {
    return fmax(fabs(figures->of[TRC_STAT_MIN]), fabs(figures->of[TRC_STAT_MAX]));
}

size_t trc_value_count(const trc_value *value) {
    return value->elements.count / trc_dtype_size(value->dtype);
}

double trc_value_at(const trc_value *value, size_t index) {
    if (value->dtype == TRC_FLOAT32)
        return trc_load_real(value->elements.items, sizeof(float), index);
    return trc_dtype_read(value->dtype, value->elements.items + index * trc_dtype_size(value->dtype));
}

typedef struct {
    trc_query query;
    trc_scope scope;
    trc_history history;
} history_query;

static trc_status finish_history(trc_query *query) {
    trc_series_finish(&((history_query *)query)->history);
    return TRC_OK;
}

static trc_status start_history(trc_query *query) {
    history_query *self = (history_query *)query;
    query->next_phase = finish_history;
    TRC_TRY(trc_scope_parts(&query->trial->catalog, self->scope, &self->history.samples.parts));
    return trc_series_start(&self->history, query, self->scope.tensor, self->scope.mode,
                            self->scope.with_histograms ? UINT64_MAX : 0);
}

static void release_history(trc_query *query) {
    trc_series_release(&((history_query *)query)->history);
}

/* Fetches */

static trc_fetch **bucket_of(trc_fetches *fetches, fetch_key key) {
    const uint64_t sum = (uint64_t)key.tensor + 31 * (uint64_t)key.worker + (uint64_t)key.first_step;
    return &fetches->buckets[sum % TRC_FETCH_BUCKETS];
}

/* Adds one with no query, if there is none. NULL when out of memory. */
static trc_fetch *find(trc_fetches *fetches, fetch_key key) {
    trc_fetch **bucket = bucket_of(fetches, key);
    for (trc_fetch *each = *bucket; each != NULL; each = each->next)
        if (memcmp(&each->key, &key, sizeof key) == 0)
            return each;
    trc_fetch *fetch = calloc(1, sizeof *fetch);
    const trc_status status = fetch != NULL ? TRC_ARRAY_ADD(&fetches->list, fetch) : TRC_NO_MEMORY;
    if (status != TRC_OK) {
        free(fetch);
        return NULL;
    }
    *fetch = (trc_fetch){.key = key, .next = *bucket};
    return *bucket = fetch;
}

static trc_status begin(trc_query *query, trc_fetch *fetch, trc_query *inner) {
    fetch->query = inner;
    return inner != NULL ? trc_query_forward(query, inner, &fetch->outcome, &fetch->is_done) : TRC_NO_MEMORY;
}

static trc_status status_of(trc_query *query, const trc_fetch *fetch) {
    if (fetch->outcome != TRC_OK)
        query->error = fetch->query->error;
    return fetch->is_done ? fetch->outcome : TRC_PENDING;
}

trc_status trc_fetch_history(trc_query *query, trc_fetches *fetches, trc_scope scope,
                             const trc_history **history) {
    trc_fetch *fetch = find(fetches, (fetch_key){HISTORY, scope.tensor, scope.worker, scope.mode,
                                                 scope.first_step, scope.last_step, (int64_t)scope.most_steps,
                                                 2 * scope.only_stored + scope.with_histograms});
    if (fetch == NULL)
        return TRC_NO_MEMORY;
    if (fetch->query == NULL) {
        history_query *inner = trc_query_new(query->trial, sizeof *inner, start_history);
        if (inner == NULL)
            return TRC_NO_MEMORY;
        inner->query.release = release_history;
        inner->scope = scope;
        TRC_TRY(begin(query, fetch, &inner->query));
    }
    TRC_TRY(status_of(query, fetch));
    *history = &((const history_query *)fetch->query)->history;
    return TRC_OK;
}

static trc_query *overview_of(trc_trial *trial, trc_scope scope, uint64_t statistics, uint64_t deferred,
                              size_t most_points) {
    return trc_overview_query_new(
        trial, (trc_overview_options){{scope.mode, TRC_ANY_STEP, scope.worker, 0},
                                      scope.first_step,
                                      scope.worker != TRC_NO_ID ? scope.last_step : TRC_LOWEST_STEP - 1,
                                      statistics,
                                      most_points,
                                      deferred});
}

trc_status trc_fetch_overview(trc_query *query, trc_fetches *fetches, trc_scope scope, uint64_t statistics,
                              size_t most_points, const trc_overview **overview) {
    trc_fetch *fetch = find(fetches, (fetch_key){OVERVIEW, 0, scope.worker, scope.mode, scope.first_step,
                                                 scope.last_step, (int64_t)most_points, (int64_t)statistics});
    if (fetch == NULL)
        return TRC_NO_MEMORY;
    if (fetch->query == NULL)
        TRC_TRY(begin(query, fetch, overview_of(query->trial, scope, statistics, 0, most_points)));
    *overview = trc_overview_query_answer(fetch->query);
    return status_of(query, fetch);
}

trc_status trc_fetch_bounds(trc_query *query, trc_fetches *fetches, trc_scope scope, uint64_t statistics,
                            const trc_overview **overview) {
    trc_fetch *fetch = find(
        fetches, (fetch_key){BOUNDS, 0, scope.worker, scope.mode, scope.first_step, scope.last_step, 0, 0});
    if (fetch == NULL)
        return TRC_NO_MEMORY;
    if (fetch->query == NULL)
        TRC_TRY(begin(query, fetch, overview_of(query->trial, scope, UINT64_MAX, ~statistics, 1)));
    else if (fetch->is_done && fetch->outcome == TRC_OK &&
             trc_overview_query_resume(fetch->query, statistics))
        TRC_TRY(begin(query, fetch, fetch->query));
    *overview = trc_overview_query_answer(fetch->query);
    return status_of(query, fetch);
}

trc_status trc_fetch_value(trc_query *query, trc_fetches *fetches, uint32_t tensor, trc_filter filter,
                           trc_value_want wish, const trc_value **value) {
    trc_fetch *fetch = find(fetches, (fetch_key){wish == TRC_WANT_TYPE ? TYPE : VALUE, tensor, filter.worker,
                                                 filter.mode, filter.step, 0, 0, 0});
    if (fetch == NULL)
        return TRC_NO_MEMORY;
    if (fetch->query == NULL)
        TRC_TRY(begin(query, fetch, trc_value_query_new(query->trial, tensor, filter, wish)));
    *value = fetch->is_done && fetch->outcome == TRC_OK ? trc_value_query_answer(fetch->query) : NULL;
    fetches->met_damage |= fetch->outcome != TRC_OK && fetch->outcome != TRC_NOT_FOUND;
    return fetch->is_done ? TRC_OK : TRC_PENDING;
}

trc_status trc_fetch_attached(trc_query *query, trc_fetches *fetches, const trc_step_part *part,
                              trc_attachment_kind kind, const cJSON **json) {
    const trc_filter filter = {TRC_GLOBAL, part->step.global, part->worker, 0};
    trc_fetch *fetch =
        find(fetches, (fetch_key){ATTACHED, 0, filter.worker, filter.mode, filter.step, 0, 0, kind});
    if (fetch == NULL)
        return TRC_NO_MEMORY;
    if (fetch->query == NULL)
        TRC_TRY(begin(query, fetch, trc_attached_query_new(query->trial, filter, kind)));
    *json = fetch->is_done && fetch->outcome == TRC_OK ? trc_attached_query_answer(fetch->query)->json : NULL;
    return fetch->is_done ? TRC_OK : TRC_PENDING;
}

trc_status trc_fetches_advance(trc_query *query, trc_fetches *fetches) {
    for (size_t i = 0; i < fetches->list.count; i++) {
        trc_fetch *fetch = fetches->list.items[i];
        if (!fetch->is_done)
            TRC_TRY(trc_query_forward(query, fetch->query, &fetch->outcome, &fetch->is_done));
    }
    return TRC_OK;
}

bool trc_fetches_are_done(const trc_fetches *fetches) {
    for (size_t i = 0; i < fetches->list.count; i++)
        if (!fetches->list.items[i]->is_done)
            return false;
    return true;
}

static void free_fetch(trc_fetch *fetch) {
    trc_query_free(fetch->query);
    free(fetch);
}

void trc_fetches_forget_values(trc_fetches *fetches) {
    size_t kept = 0;
    memset((void *)fetches->buckets, 0, sizeof fetches->buckets);
    for (size_t i = 0; i < fetches->list.count; i++) {
        trc_fetch *fetch = fetches->list.items[i];
        if (fetch->key.kind == VALUE && fetch->is_done) {
            free_fetch(fetch);
            continue;
        }
        trc_fetch **bucket = bucket_of(fetches, fetch->key);
        fetch->next = *bucket;
        *bucket = fetches->list.items[kept++] = fetch;
    }
    fetches->list.count = kept;
}

void trc_fetches_release(trc_fetches *fetches) {
    for (size_t i = 0; i < fetches->list.count; i++)
        free_fetch(fetches->list.items[i]);
    free(fetches->list.items);
    *fetches = (trc_fetches){0};
}
