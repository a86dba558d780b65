/* Where a point spans many steps, it is made of whole groups, and the segments' summaries answer for them.
 * The rest comes from series: short runs, the journal, segments that a restart has cut into, and saved
 * reductions. */
#include "query/overview.h"

#include "fetch/segment_task.h"
#include "query/series.h"

#include <math.h>
#include <stdlib.h>

/* With no more steps to a point than this, whole groups would give too few points. */
enum { MOST_STEPS_PER_FINE_POINT = 4 };
enum { WAVE_ROWS = 1 << 16, WAVE_TENSORS = 512, MOST_CELLS = 1 << 24 };

typedef struct {
    trc_query query;
    trc_overview_options options;
    trc_overview overview;

    trc_ids parts, unsummarised_parts; /* within the filter */
    uint32_t *point_of;                /* by part, if it is within the filter */
    bool *is_wanted;                   /* by tensor; NULL if all are */
    bool *is_summarised;               /* by segment */
    size_t next_tensor, wave_size;
    trc_series_reader wave[WAVE_TENSORS];
} overview_query;

typedef struct {
    trc_task task;
    uint32_t segment;
    trc_statistic statistic;
} summary_task;

static const trc_catalog *catalog_of(const overview_query *self) {
    return &self->query.trial->catalog;
}

static void include(overview_query *self, uint32_t tensor, uint32_t point, trc_statistic statistic,
                    trc_extent extent) {
    const trc_overview *overview = &self->overview;
    const size_t place = overview->place_of[tensor];
    if (overview->cells[statistic] != NULL && place != TRC_NO_ID && point != TRC_NO_ID)
        trc_extent_include(&overview->cells[statistic][place * overview->points.count + point], statistic,
                           extent);
}

/* From series */

static bool has_only_values(const trc_catalog *catalog, uint32_t tensor) {
    const trc_tensor *found = &catalog->tensors.items[tensor];
    for (size_t i = 0; i < found->track_refs.count; i++)
        if (found->track_refs.items[i].kind != TRC_ENTRY_VALUE)
            return false;
    return true;
}

static trc_status list_unsummarised(const overview_query *self, uint32_t tensor, trc_ids *listed) {
    const trc_catalog *catalog = catalog_of(self);
    if (trc_catalog_any_point_track(catalog, tensor) != NULL) /* the lookup skips from point to point */
        return trc_lookup_parts(catalog, tensor, self->options.filter,
                                (trc_step_span){self->options.first_step, self->options.last_step}, listed);
    const trc_ids *parts = has_only_values(catalog, tensor) ? &self->unsummarised_parts : &self->parts;
    const trc_tensor *found = &catalog->tensors.items[tensor];
    size_t at = 0;
    TRC_SEEK(at, parts->count, catalog->parts.items[parts->items[at]].step.global < found->first_step);
    for (; at < parts->count && catalog->parts.items[parts->items[at]].step.global <= found->last_step; at++)
        if (trc_catalog_sample(catalog, tensor, &catalog->parts.items[parts->items[at]]).kinds != 0)
            TRC_TRY(TRC_ARRAY_ADD(listed, parts->items[at]));
    return TRC_OK;
}

static trc_status start_series(overview_query *self, uint32_t tensor, size_t *rows) {
    trc_series_reader *reader = &self->wave[self->wave_size++];
    TRC_TRY(list_unsummarised(self, tensor, &reader->samples.parts));
    *rows += reader->samples.parts.count;
    return trc_series_start(reader, &self->query, tensor, self->options.filter.mode, 0);
}

static void take_series(overview_query *self, trc_series_reader *reader) {
    trc_series_finish(reader);
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++) {
        for (size_t row = 0; row < reader->series.row_count; row++) {
            const double figure = *trc_series_statistic(&reader->series, statistic, row);
            include(self, reader->samples.tensor, self->point_of[reader->samples.parts.items[row]], statistic,
                    (trc_extent){figure, figure});
        }
    }
    trc_series_release(reader);
}

static trc_status next_wave(trc_query *query) {
    overview_query *self = (overview_query *)query;
    for (; self->wave_size > 0; self->wave_size--)
        take_series(self, &self->wave[self->wave_size - 1]);
    for (size_t rows = 0; rows < WAVE_ROWS && self->wave_size < WAVE_TENSORS &&
                          self->next_tensor < self->overview.tensors.count;) {
        query->next_phase = next_wave;
        TRC_TRY(start_series(self, self->overview.tensors.items[self->next_tensor++], &rows));
    }
    return TRC_OK;
}

static trc_status read_the_rest(trc_query *query) {
    overview_query *self = (overview_query *)query;
    for (size_t i = 0; i < self->parts.count; i++) {
        const uint32_t segment = catalog_of(self)->parts.items[self->parts.items[i]].segment;
        if (segment == TRC_NO_ID || !self->is_summarised[segment])
            TRC_TRY(TRC_ARRAY_ADD(&self->unsummarised_parts, self->parts.items[i]));
    }
    return next_wave(query);
}

/* From summaries */

/* TRC_NO_ID if the group has no step within the filter. */
static uint32_t point_of_group(const overview_query *self, const trc_loaded_segment *segment, size_t group) {
    const trc_catalog *catalog = catalog_of(self);
    for (size_t i = group * TRC_GROUP_STEPS;
         i < (group + 1) * TRC_GROUP_STEPS && i < segment->content.steps.count; i++) {
        const trc_step_part *part =
            trc_catalog_find_part(catalog, segment->content.steps.items[i].global, segment->worker);
        if (self->point_of[part - catalog->parts.items] != TRC_NO_ID)
            return self->point_of[part - catalog->parts.items];
    }
    return TRC_NO_ID;
}

static trc_status take_summary(overview_query *self, const trc_loaded_segment *segment,
                               trc_statistic statistic, const trc_extents *summary) {
    const trc_catalog *catalog = catalog_of(self);
    const size_t group_count = (segment->content.steps.count + TRC_GROUP_STEPS - 1) / TRC_GROUP_STEPS;
    uint32_t *points = calloc(group_count + 1, sizeof *points);
    if (points == NULL)
        return TRC_NO_MEMORY;
    for (size_t group = 0; group < group_count; group++)
        points[group] = point_of_group(self, segment, group);
    size_t track = SIZE_MAX;
    uint32_t tensor = TRC_NO_ID;
    const trc_extent *cell = summary->items;
    for (trc_block block = {0}; trc_summary_next_block(&segment->content, &block); cell++) {
        if (block.track != track) {
            track = block.track;
            tensor = trc_names_find(&catalog->tensor_names, segment->content.tracks.items[track].label.name);
            tensor = tensor != TRC_NO_ID && has_only_values(catalog, tensor) ? tensor : TRC_NO_ID;
        }
        if (tensor != TRC_NO_ID && trc_step_is_in((trc_step){.mode = block.mode}, self->options.filter.mode))
            include(self, tensor, points[block.group], statistic, *cell);
    }
    free(points);
    return TRC_OK;
}

static trc_status receive_summary(trc_task *task, const trc_reply *reply) {
    overview_query *self = (overview_query *)task->query;
    const summary_task *asked = (summary_task *)task;
    trc_loaded_segment *segment = catalog_of(self)->segments.items[asked->segment];
    trc_extents summary = {0};
    trc_status status = trc_segment_take_summary(task, segment, reply, &summary);
    if (status == TRC_OK)
        status = take_summary(self, segment, asked->statistic, &summary);
    free(summary.items);
    self->is_summarised[asked->segment] &= status == TRC_OK;
    return status == TRC_DAMAGED ? TRC_OK : status;
}

static trc_status request_summary(overview_query *self, uint32_t segment, trc_statistic statistic) {
    const trc_loaded_segment *loaded = catalog_of(self)->segments.items[segment];
    summary_task *task = trc_segment_task_new(&self->query, sizeof *task, loaded,
                                              loaded->content.summaries[statistic], receive_summary);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->segment = segment;
    task->statistic = statistic;
    return TRC_OK;
}

/* Laying out */

/* A summary can stand for a segment whose steps all still count, and come in order with none between. */
static void find_whole_segments(overview_query *self) {
    const trc_catalog *catalog = catalog_of(self);
    const trc_step_part *previous = NULL;
    bool is_unbroken = false;
    for (const trc_step_part *part = catalog->parts.items; part < catalog->parts.items + catalog->parts.count;
         part++) {
        if (part->worker != self->options.filter.worker)
            continue;
        is_unbroken = part->segment != TRC_NO_ID &&
                      (part->step_index == 0 || (is_unbroken && part->segment == previous->segment &&
                                                 part->step_index == previous->step_index + 1));
        previous = part;
        const trc_segment *content = is_unbroken ? &catalog->segments.items[part->segment]->content : NULL;
        if (content != NULL && part->step_index + 1 == content->steps.count)
            self->is_summarised[part->segment] = content->summaries[TRC_STAT_FLAGS].size > 0;
    }
}

static bool share_group(const overview_query *self, const trc_step_part *a, const trc_step_part *b) {
    return a->segment == b->segment && a->segment != TRC_NO_ID && self->is_summarised[a->segment] &&
           a->step_index / TRC_GROUP_STEPS == b->step_index / TRC_GROUP_STEPS;
}

static trc_status choose_points(overview_query *self, const trc_ids *parts) {
    const trc_catalog *catalog = catalog_of(self);
    trc_overview *overview = &self->overview;
    const uint64_t point_count =
        parts->count < self->options.most_points ? parts->count : self->options.most_points;
    if (parts->count > point_count * MOST_STEPS_PER_FINE_POINT)
        find_whole_segments(self);
    uint64_t slot = 0;
    for (size_t i = 0; i < parts->count; i++) {
        const trc_step_part *part = &catalog->parts.items[parts->items[i]];
        const int64_t number = trc_step_number(part->step, self->options.filter.mode);
        const uint64_t even_slot = i * point_count / parts->count;
        if (i == 0 ||
            (even_slot != slot && !share_group(self, part, &catalog->parts.items[parts->items[i - 1]]))) {
            TRC_TRY(
                TRC_ARRAY_ADD(&overview->points,
                              (trc_overview_point){.first_step = number, .global.first = part->step.global}));
            slot = even_slot;
        }
        overview->points.items[overview->points.count - 1].last_step = number;
        overview->points.items[overview->points.count - 1].global.last = part->step.global;
        self->point_of[parts->items[i]] = (uint32_t)overview->points.count - 1;
    }
    return TRC_OK;
}

static trc_status choose_tensors(overview_query *self) {
    const trc_catalog *catalog = catalog_of(self);
    trc_overview *overview = &self->overview;
    for (uint32_t tensor = 0; tensor < catalog->tensors.count; tensor++) {
        const bool is_recorded =
            (self->is_wanted == NULL || self->is_wanted[tensor]) &&
            trc_lookup_first_worker(self->query.trial, tensor, self->options.filter) != TRC_NO_ID;
        overview->place_of[tensor] = is_recorded ? (uint32_t)overview->tensors.count : TRC_NO_ID;
        if (is_recorded)
            TRC_TRY(TRC_ARRAY_ADD(&overview->tensors, tensor));
    }
    const uint64_t count = (uint64_t)overview->tensors.count * overview->points.count;
    if (count > MOST_CELLS)
        return TRC_FAIL(
            &self->query.error, TRC_BAD_ARGUMENT,
            "An overview of %zu tensors at %zu points is over the limit of %d cells. Ask for fewer points.",
            overview->tensors.count, overview->points.count, MOST_CELLS);
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++) {
        if (statistic != TRC_STAT_FLAGS && (self->options.statistics >> statistic & 1) == 0)
            continue;
        trc_extent *cells = overview->cells[statistic] = malloc(((size_t)count + 1) * sizeof *cells);
        if (cells == NULL)
            return TRC_NO_MEMORY;
        for (size_t i = 0; i < count; i++)
            cells[i] = trc_extent_unknown();
    }
    return TRC_OK;
}

static trc_status lay_out(overview_query *self) {
    const trc_catalog *catalog = catalog_of(self);
    self->point_of = malloc((catalog->parts.count + 1) * sizeof *self->point_of);
    self->overview.place_of = calloc(catalog->tensors.count + 1, sizeof *self->overview.place_of);
    self->is_summarised = calloc(catalog->segments.count + 1, sizeof *self->is_summarised);
    if (self->point_of == NULL || self->overview.place_of == NULL || self->is_summarised == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < catalog->parts.count; i++)
        self->point_of[i] = TRC_NO_ID;
    const trc_step_span span = {self->options.first_step, self->options.last_step};
    TRC_TRY(trc_lookup_parts(catalog, TRC_NO_ID, self->options.filter, span, &self->parts));
    TRC_TRY(choose_points(self, &self->parts));
    return choose_tensors(self);
}

static bool is_within_span(const overview_query *self, uint32_t segment) {
    const trc_segment *content = &catalog_of(self)->segments.items[segment]->content;
    return content->steps.items[0].global <= self->options.last_step &&
           content->steps.items[content->steps.count - 1].global >= self->options.first_step;
}

static trc_status start(trc_query *query) {
    overview_query *self = (overview_query *)query;
    self->options.filter.step = TRC_ANY_STEP;
    self->options.filter.worker = trc_lookup_first_worker(query->trial, TRC_NO_ID, self->options.filter);
    if (self->options.filter.worker == TRC_NO_ID)
        return TRC_OK;
    TRC_TRY(lay_out(self));
    query->next_phase = read_the_rest;
    for (uint32_t segment = 0; segment < catalog_of(self)->segments.count; segment++) {
        self->is_summarised[segment] = self->is_summarised[segment] && is_within_span(self, segment);
        for (trc_statistic statistic = 0; self->is_summarised[segment] && statistic < TRC_STATISTICS;
             statistic++)
            if (self->overview.cells[statistic] != NULL)
                TRC_TRY(request_summary(self, segment, statistic));
    }
    return TRC_OK;
}

static void release(trc_query *query) {
    overview_query *self = (overview_query *)query;
    for (size_t i = 0; i < self->wave_size; i++)
        trc_series_release(&self->wave[i]);
    free(self->overview.tensors.items);
    free(self->overview.points.items);
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
        free(self->overview.cells[statistic]);
    free(self->parts.items);
    free(self->unsummarised_parts.items);
    free(self->point_of);
    free(self->overview.place_of);
    free(self->is_summarised);
    free(self->is_wanted);
}

trc_query *trc_overview_query_new(trc_trial *trial, trc_overview_options options) {
    overview_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->options = options;
    return &self->query;
}

bool *trc_overview_query_narrow(trc_query *query) {
    return ((overview_query *)query)->is_wanted =
               calloc(query->trial->catalog.tensors.count + 1, sizeof(bool));
}

const trc_overview *trc_overview_query_answer(const trc_query *query) {
    return &((const overview_query *)query)->overview;
}

trc_extent trc_overview_cell(const trc_overview *overview, trc_statistic statistic, uint32_t tensor,
                             size_t point) {
    if (point >= overview->points.count || overview->place_of[tensor] == TRC_NO_ID)
        return trc_extent_unknown();
    return overview->cells[statistic][overview->place_of[tensor] * overview->points.count + point];
}
