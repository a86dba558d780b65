/* A tensor's distribution over time: a series' histograms, merged into rows. */
#ifndef TRC_DISTRIBUTION_H
#define TRC_DISTRIBUTION_H

#include "trial/series.h"

typedef struct {
    double first_step, last_step;
    unsigned flags;              /* of all its steps */
    size_t first_bin, bin_count; /* in `bins` */
} trc_distribution_row;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_distribution_row) rows;
    trc_intervals bins;
} trc_distribution;

/* `series` must have histograms. If it has over `most_rows` steps, neighbours are merged, as evenly as they
 * go. The caller releases `distribution`, after a failure too. */
trc_status trc_distribution_of(const trc_series *series, uint64_t most_rows, trc_distribution *distribution);

void trc_distribution_release(trc_distribution *distribution);

#endif
