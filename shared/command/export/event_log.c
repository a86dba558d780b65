#include "command/export/event_log.h"

#include "format/tensorflow/tensorboard.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS_AT_ONCE = 512 };

/* Some of the chosen rows, and their records. */
typedef struct {
    const trc_points *points;
    const uint32_t *rows;
    size_t row_count;
    trc_bytes records;
    trc_intervals intervals; /* room */
} batch;

void trc_event_log_add_path(const trc_points *points, trc_prose *path) {
    /* As Keras names them. */
    static const char *const mode_folders[] = {
        [TRC_TRAIN] = "/train", [TRC_EVAL] = "/validation", [TRC_PREDICT] = "/predict", [TRC_GLOBAL] = ""};
    if (points->reader->trial->catalog.workers.texts.count > 1) {
        trc_prose_add(path, "/");
        /* A worker's name comes from the trial, and must not lead out of the folder. */
        for (const char *at = points->worker; *at != '\0'; at++)
            trc_prose_append(path,
                             *at == '/' || *at == '\\' || (*at == '.' && at == points->worker) ? "_" : at, 1);
    }
    trc_prose_add(path, "%s/events.out.tfevents.0.trialscope", mode_folders[points->mode]);
}

/* Some logs have no times or sums, and TensorBoard needs none. */
static double number_or_zero(const trc_points *points, size_t number, size_t row) {
    return isnan(points->numbers[number][row]) ? 0 : points->numbers[number][row];
}

/* Steps are global, so that the modes line up. */
static trc_summary_label label_of(const trc_points *points, const char *tag, size_t row) {
    return (trc_summary_label){tag, (int64_t)points->numbers[TRC_POINT_GLOBAL_STEP][row],
                               number_or_zero(points, TRC_POINT_WALL_TIME, row)};
}

static trc_status add_scalars(batch *self, const char *tag, size_t number) {
    const trc_points *points = self->points;
    for (const uint32_t *row = self->rows; row < self->rows + self->row_count; row++)
        if (trc_points_have(points, number, *row))
            TRC_TRY(trc_tensorboard_scalar(&points->reader->trial->crc, label_of(points, tag, *row),
                                           points->numbers[number][*row], &self->records));
    return TRC_OK;
}

static trc_status add_histogram(batch *self, size_t row) {
    const trc_points *points = self->points;
    const trc_stats stats = {.min = number_or_zero(points, TRC_POINT_STATISTICS + TRC_STAT_MIN, row),
                             .max = number_or_zero(points, TRC_POINT_STATISTICS + TRC_STAT_MAX, row),
                             .mean = number_or_zero(points, TRC_POINT_STATISTICS + TRC_STAT_MEAN, row),
                             .l2 = number_or_zero(points, TRC_POINT_STATISTICS + TRC_STAT_L2, row)};
    return trc_tensorboard_intervals(&points->reader->trial->crc, label_of(points, points->name, row), &stats,
                                     &self->intervals, &self->records);
}

static trc_status add_histograms(batch *self) {
    const uint32_t first = self->rows[0];
    cJSON *span = cJSON_CreateDoubleArray((const double[]){first, self->rows[self->row_count - 1]}, 2);
    TRC_SCOPED(trc_answer) answer = {0};
    const trc_status status =
        span == NULL ? TRC_NO_MEMORY
                     : TRC_ASK(self->points->reader, &answer, "histograms", TRC_POINTS_SERIES(self->points),
                               {"rows", .json = span}, {"quantiles", .json = &(cJSON){.type = cJSON_Array}});
    cJSON_Delete(span);
    TRC_TRY(status);
    const trc_answer_column starts = trc_answer_column_of(&answer, "binStart");
    const double *lower = trc_answer_column_of(&answer, "lower").cells;
    const double *upper = trc_answer_column_of(&answer, "upper").cells;
    const double *count = trc_answer_column_of(&answer, "count").cells;
    /* The series is shorter now if a mend has found steps gone. */
    for (size_t i = 0; i < self->row_count && self->rows[i] - first + 1 < starts.count; i++) {
        const double *start = &starts.cells[self->rows[i] - first];
        self->intervals.count = 0;
        for (size_t bin = (size_t)start[0]; bin < (size_t)start[1]; bin++)
            TRC_TRY(TRC_ARRAY_ADD(&self->intervals,
                                  (trc_interval){lower[bin], upper[bin], (uint64_t)count[bin]}));
        if (self->intervals.count > 0)
            TRC_TRY(add_histogram(self, self->rows[i]));
    }
    return TRC_OK;
}

static trc_status add_batch(batch *self, unsigned charted) {
    const trc_points *points = self->points;
    if (points->numbers[TRC_POINT_VALUE] != NULL)
        return add_scalars(self, points->name, TRC_POINT_VALUE);
    TRC_TRY(add_histograms(self));
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++) {
        if (!(charted >> statistic & 1))
            continue;
        TRC_SCOPED(trc_prose) tag = {0};
        trc_prose_add(&tag, "%s/%s", points->name, trc_statistic_name(statistic));
        TRC_TRY(tag.failed ? TRC_NO_MEMORY
                           : add_scalars(self, trc_prose_text(&tag), TRC_POINT_STATISTICS + statistic));
    }
    return TRC_OK;
}

/* A bit for each statistic that gets a chart beside the histogram. */
static unsigned choose_charts(const trc_points *points) {
    unsigned charted = 1U << TRC_STAT_MIN | 1U << TRC_STAT_MAX | 1U << TRC_STAT_MEAN | 1U << TRC_STAT_STD |
                       1U << TRC_STAT_L2;
    for (trc_statistic statistic = TRC_STAT_NAN; statistic <= TRC_STAT_INF; statistic++)
        for (size_t row = 0; row < points->series_length; row++)
            if (points->numbers[TRC_POINT_STATISTICS + statistic][row] > 0)
                charted |= 1U << statistic;
    return charted;
}

trc_status trc_event_log_write(const trc_points *points, trc_stream *file) {
    const unsigned charted = choose_charts(points);
    batch self = {.points = points};
    trc_status status = TRC_OK;
    for (size_t at = 0; status == TRC_OK && file->status == TRC_OK && at < points->rows.count;
         at += ROWS_AT_ONCE) {
        self.rows = points->rows.items + at;
        self.row_count = points->rows.count - at < ROWS_AT_ONCE ? points->rows.count - at : ROWS_AT_ONCE;
        self.records.count = 0;
        status = add_batch(&self, charted);
        trc_stream_write(file, self.records.items, self.records.count);
    }
    free(self.records.items);
    free(self.intervals.items);
    return status;
}
