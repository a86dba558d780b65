/* The points that the options of `export` choose, one series at a time. */
#ifndef TRC_POINTS_H
#define TRC_POINTS_H

#include "command/framework/reader.h"
#include "tensor/statistic.h"

/* The numbers of a point. */
enum {
    TRC_POINT_MODE_STEP,
    TRC_POINT_GLOBAL_STEP,
    TRC_POINT_WALL_TIME,
    TRC_POINT_VALUE,
    TRC_POINT_STATISTICS, /* plus a trc_statistic */
};

enum { TRC_POINT_NUMBERS = TRC_POINT_STATISTICS + TRC_STATISTICS };

/* Those of one tensor, worker and mode. */
typedef struct {
    trc_reader *reader;
    const char *name, *worker;
    trc_mode mode;
    const double *numbers[TRC_POINT_NUMBERS]; /* by the series' rows; the value is NULL but for a scalar */
    size_t series_length;
    trc_ids rows; /* those that are chosen; never none */
} trc_points;

/* The arguments that name their series in a call. */
#define TRC_POINTS_SERIES(points)                                                                            \
    {"name", .text = (points)->name}, {"worker", .text = (points)->worker}, {                                \
        "mode", .json = trc_given((points)->reader->command, "mode")                                         \
    }

/* False if that number was not recorded. */
bool trc_points_have(const trc_points *points, size_t number, size_t row);

typedef trc_status trc_points_taker(const trc_points *points, void *context);

/* In the order of workers, names and modes. */
trc_status trc_points_visit(trc_reader *reader, trc_points_taker *take, void *context);

#endif
