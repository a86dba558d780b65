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
    bool *has_only_values;             /* by tensor: and so no shapes or reductions, which summaries lack */
    bool *is_summarised;               /* by segment */
    uint64_t due;                      /* the statistics whose summaries are to be read next */
    bool lacks_series;                 /* of some parts that no summary answers for */
    size_t next_tensor, wave_size;
    trc_series_reader wave[WAVE_TENSORS];
} overview_query;

typedef struct {
    trc_task task;
    uint32_t segment;
    trc_statistic statistic;
    trc_grain grain;
} summary_task;

static const trc_catalog *catalog_of(const overview_query *self) {
    return &self->query.trial->catalog;
}

/* A tensor's, point by point. */
static trc_extent *cells_of(const trc_overview *overview, trc_statistic statistic, uint32_t tensor) {
    return overview->cells[statistic] + overview->place_of[tensor] * overview->points.count;
}

static trc_status gather_flags(trc_query *query) {
    trc_overview *overview = &((overview_query *)query)->overview;
    for (size_t i = 0; i < overview->tensors.count; i++) {
        const trc_extent *cells = cells_of(overview, TRC_STAT_FLAGS, overview->tensors.items[i]);
        unsigned all = 0;
        for (size_t point = 0; point < overview->points.count; point++) {
            const unsigned flags = trc_extent_flags(cells[point]);
            overview->points.items[point].flags |= flags;
            all |= flags;
        }
        overview->flags_of[overview->tensors.items[i]] = all;
    }
    return TRC_OK;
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
    const trc_ids *parts = self->has_only_values[tensor] ? &self->unsummarised_parts : &self->parts;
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
    if (reader->samples.parts.count == 0) {
        self->wave_size--;
        return TRC_OK;
    }
    *rows += reader->samples.parts.count;
    return trc_series_start(reader, &self->query, tensor, self->options.filter.mode, 0);
}

static void take_series(overview_query *self, trc_series_reader *reader) {
    trc_series_finish(reader);
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++) {
        if (self->overview.cells[statistic] == NULL)
            continue;
        trc_extent *cells = cells_of(&self->overview, statistic, reader->samples.tensor);
        for (size_t row = 0; row < reader->series.row_count; row++) {
            const uint32_t point = self->point_of[reader->samples.parts.items[row]];
            const double figure = *trc_series_statistic(&reader->series, statistic, row);
            if (point != TRC_NO_ID)
                trc_extent_include(&cells[point], statistic, (trc_extent){figure, figure});
        }
    }
    trc_series_release(reader);
}

static trc_status next_wave(trc_query *query) {
    overview_query *self = (overview_query *)query;
    for (; self->wave_size > 0; self->wave_size--)
        take_series(self, &self->wave[self->wave_size - 1]);
    query->next_phase = gather_flags;
    for (size_t rows = 0; rows < WAVE_ROWS && self->wave_size < WAVE_TENSORS &&
                          self->next_tensor < self->overview.tensors.count;) {
        query->next_phase = next_wave;
        TRC_TRY(start_series(self, self->overview.tensors.items[self->next_tensor++], &rows));
    }
    return TRC_OK;
}

static trc_status read_the_rest(trc_query *query) {
    overview_query *self = (overview_query *)query;
    if (!self->lacks_series)
        return TRC_OK;
    self->lacks_series = false;
    self->next_tensor = self->unsummarised_parts.count = 0;
    for (size_t i = 0; i < self->parts.count; i++) {
        const uint32_t segment = catalog_of(self)->parts.items[self->parts.items[i]].segment;
        if (segment == TRC_NO_ID || !self->is_summarised[segment])
            TRC_TRY(TRC_ARRAY_ADD(&self->unsummarised_parts, self->parts.items[i]));
    }
    return next_wave(query);
}

/* From summaries */

/* TRC_NO_ID if the group has no step within the filter. */
static uint32_t point_of_group(const overview_query *self, const trc_loaded_segment *segment, size_t group,
                               size_t group_steps) {
    const trc_catalog *catalog = catalog_of(self);
    for (size_t i = group * group_steps; i < (group + 1) * group_steps && i < segment->content.steps.count;
         i++) {
        const trc_step_part *part =
            trc_catalog_find_part(catalog, segment->content.steps.items[i].global, segment->worker);
        if (self->point_of[part - catalog->parts.items] != TRC_NO_ID)
            return self->point_of[part - catalog->parts.items];
    }
    return TRC_NO_ID;
}

/* Where a summary's cells go. */
typedef struct {
    uint32_t *point_of_group;
    trc_extent **cells_of_track; /* NULL for one that is not wanted */
    trc_blocks blocks;
} destinations;

static trc_status find_destinations(const overview_query *self, const summary_task *asked, destinations *to) {
    const trc_loaded_segment *segment = catalog_of(self)->segments.items[asked->segment];
    const size_t group_steps = trc_group_steps(asked->grain);
    const size_t group_count = (segment->content.steps.count + group_steps - 1) / group_steps;
    to->point_of_group = calloc(group_count + 1, sizeof *to->point_of_group);
    to->cells_of_track = calloc(segment->content.tracks.count + 1, sizeof(trc_extent *));
    if (to->point_of_group == NULL || to->cells_of_track == NULL)
        return TRC_NO_MEMORY;
    for (size_t group = 0; group < group_count; group++)
        to->point_of_group[group] = point_of_group(self, segment, group, group_steps);
    for (size_t i = 0; i < self->overview.tensors.count; i++) {
        const uint32_t tensor = self->overview.tensors.items[i];
        size_t count = 0;
        const trc_track_ref *refs = trc_catalog_track_refs(catalog_of(self), tensor, asked->segment, &count);
        for (size_t at = 0; at < count && self->has_only_values[tensor]; at++)
            to->cells_of_track[refs[at].track] = cells_of(&self->overview, asked->statistic, tensor);
    }
    return TRC_OK;
}

static trc_status take_summary(const overview_query *self, const summary_task *asked, const trc_extent *cell,
                               destinations *to) {
    const trc_segment *segment = &catalog_of(self)->segments.items[asked->segment]->content;
    const trc_statistic statistic = asked->statistic;
    const trc_mode mode = self->options.filter.mode;
    TRC_TRY(find_destinations(self, asked, to));
    for (size_t track = 0; track < segment->tracks.count; track++, cell += to->blocks.count) {
        TRC_TRY(trc_summary_list_blocks(segment, asked->grain, track, &to->blocks));
        trc_extent *cells = to->cells_of_track[track];
        for (size_t i = 0; cells != NULL && i < to->blocks.count; i++) {
            const trc_block block = to->blocks.items[i];
            const uint32_t point = to->point_of_group[block.group];
            if (point != TRC_NO_ID && trc_step_is_in((trc_step){.mode = block.mode}, mode))
                trc_extent_include(&cells[point], statistic, cell[i]);
        }
    }
    return TRC_OK;
}

static trc_status receive_summary(trc_task *task, const trc_reply *reply) {
    overview_query *self = (overview_query *)task->query;
    const summary_task *asked = (summary_task *)task;
    trc_loaded_segment *segment = catalog_of(self)->segments.items[asked->segment];
    trc_extents summary = {0};
    trc_status status = trc_segment_take_summary(task, segment, asked->grain, reply, &summary);
    destinations to = {0};
    if (status == TRC_OK)
        status = take_summary(self, asked, summary.items, &to);
    free(to.point_of_group);
    free(to.cells_of_track);
    free(to.blocks.items);
    free(summary.items);
    self->lacks_series |= status != TRC_OK;
    self->is_summarised[asked->segment] &= status == TRC_OK;
    return status == TRC_DAMAGED ? TRC_OK : status;
}

/* Totals answer where all of a segment falls on one point. */
static trc_grain grain_for(const overview_query *self, const trc_segment *segment, trc_statistic statistic) {
    return self->overview.points.count == 1 && segment->summaries[TRC_BY_SEGMENT][statistic].size > 0 &&
                   segment->steps.items[0].global >= self->options.first_step &&
                   segment->steps.items[segment->steps.count - 1].global <= self->options.last_step
               ? TRC_BY_SEGMENT
               : TRC_BY_GROUP;
}

static trc_status request_summary(overview_query *self, uint32_t segment, trc_statistic statistic) {
    const trc_loaded_segment *loaded = catalog_of(self)->segments.items[segment];
    const trc_grain grain = grain_for(self, &loaded->content, statistic);
    summary_task *task = trc_segment_task_new(&self->query, sizeof *task, loaded,
                                              loaded->content.summaries[grain][statistic], receive_summary);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->segment = segment;
    task->statistic = statistic;
    task->grain = grain;
    return TRC_OK;
}

static trc_status read_summaries(trc_query *query) {
    overview_query *self = (overview_query *)query;
    query->next_phase = read_the_rest;
    for (uint32_t segment = 0; segment < catalog_of(self)->segments.count; segment++)
        for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
            if (self->is_summarised[segment] && self->due >> statistic & 1)
                TRC_TRY(request_summary(self, segment, statistic));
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
            self->is_summarised[part->segment] = content->summaries[TRC_BY_GROUP][TRC_STAT_FLAGS].size > 0;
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
        self->has_only_values[tensor] = is_recorded && has_only_values(catalog, tensor);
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
    self->has_only_values = calloc(catalog->tensors.count + 1, sizeof *self->has_only_values);
    self->is_summarised = calloc(catalog->segments.count + 1, sizeof *self->is_summarised);
    if (self->point_of == NULL || self->overview.place_of == NULL || self->has_only_values == NULL ||
        self->is_summarised == NULL)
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
    self->overview.flags_of = calloc(catalog_of(self)->tensors.count + 1, sizeof *self->overview.flags_of);
    if (self->overview.flags_of == NULL)
        return TRC_NO_MEMORY;
    self->options.filter.step = TRC_ANY_STEP;
    self->options.filter.worker = trc_lookup_first_worker(query->trial, TRC_NO_ID, self->options.filter);
    if (self->options.filter.worker == TRC_NO_ID)
        return TRC_OK;
    TRC_TRY(lay_out(self));
    for (uint32_t segment = 0; segment < catalog_of(self)->segments.count; segment++)
        self->is_summarised[segment] = self->is_summarised[segment] && is_within_span(self, segment);
    self->lacks_series = true;
    self->due = (self->options.statistics & ~self->options.deferred) | 1U << TRC_STAT_FLAGS;
    return read_summaries(query);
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
    free(self->overview.flags_of);
    free(self->has_only_values);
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

bool trc_overview_query_resume(trc_query *query, uint64_t statistics) {
    overview_query *self = (overview_query *)query;
    self->due = statistics & self->options.deferred & self->options.statistics;
    self->options.deferred &= ~statistics;
    if (self->due == 0 || self->overview.points.count == 0)
        return false;
    query->next_phase = read_summaries;
    return true;
}

const trc_overview *trc_overview_query_answer(const trc_query *query) {
    return &((const overview_query *)query)->overview;
}
