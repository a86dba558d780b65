/* A tensor's distribution over time: a series' histograms as intervals, with the steps that each covers. */
#ifndef TRC_DISTRIBUTION_H
#define TRC_DISTRIBUTION_H

#include "query/series.h"

typedef struct {
    double first_step, last_step, first_global_step, last_global_step;
    unsigned flags;              /* of all its steps */
    size_t first_bin, bin_count; /* in `bins` */
} trc_distribution_row;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_distribution_row) rows;
    trc_intervals bins;
} trc_distribution;

/* The caller releases `distribution`, after a failure too. */
trc_status trc_distribution_of(const trc_series *series, trc_distribution *distribution);

void trc_distribution_release(trc_distribution *distribution);

#endif
