/* The settings that set some runs apart from the others, if chance is unlikely to have done so. */
#ifndef TRC_SEPARATION_H
#define TRC_SEPARATION_H

#include "sweep/settings.h"

typedef enum { TRC_NOT_COMPARED, TRC_SPARED, TRC_AFFECTED } trc_run_side;

typedef enum { TRC_EQUALS, TRC_AT_LEAST, TRC_AT_MOST, TRC_DIFFERS } trc_relation;

typedef struct {
    const char *setting;
    trc_relation relation;
    const cJSON *value; /* if it equals or differs */
    double bound;       /* otherwise */
} trc_condition;

enum { TRC_MOST_CONDITIONS = 3 };

typedef struct {
    trc_condition conditions[TRC_MOST_CONDITIONS]; /* which all the affected runs meet */
    size_t count;                                  /* 0 if nothing sets them apart */
    size_t spared;                                 /* of the runs that meet them too */
} trc_separation;

/* `sides` has one for each run. The answer borrows from `settings`. */
trc_status trc_separate(const trc_settings *settings, const trc_run_side *sides, trc_separation *separation);

#endif
