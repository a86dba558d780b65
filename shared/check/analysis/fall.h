/* Whether a loss has fallen, as far as its points can tell. It takes LossNotDecreasing's parameters. */
#ifndef TRC_FALL_H
#define TRC_FALL_H

#include "check/analysis/chance.h"

typedef enum {
    TRC_FALL_UNKNOWN, /* its points are too few, or too noisy for their number */
    TRC_FALL_NONE,
    TRC_FALL_SLIGHT, /* and it has stopped */
    TRC_FALL_TO_CHANCE,
    TRC_FALL_CLEAR,
} trc_fall_kind;

typedef struct {
    trc_fall_kind kind;
    uint32_t tensor;
    trc_curve curve, last; /* the latter is its last quarter */
    trc_course course;
    double goal;    /* what its end had to be under */
    double error;   /* of a quarter's median */
    double classes; /* if it is at chance */
} trc_fall;

trc_status trc_need_fall(trc_job *job, uint32_t tensor, trc_curve loss, trc_fall *fall);

/* The least of its quarters' medians. */
double trc_best_quarter(trc_job *job, const trc_fall *fall);

/* Whether it was clearly under its start at any time, whatever it did afterwards. */
bool trc_has_dipped(trc_job *job, const trc_fall *fall);

#endif
