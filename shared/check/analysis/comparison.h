/* Holds a trial's statistics to a stretch of a baseline's, step by step of each mode. */
#ifndef TRC_COMPARISON_H
#define TRC_COMPARISON_H

#include "check/analysis/shortfall.h"

#define TRC_TOLERANCES                                                                                       \
    {"rtol", TRC_NON_NEGATIVE_NUMBER, 1e-5, "The relative tolerance", NULL}, {                               \
        "atol", TRC_NON_NEGATIVE_NUMBER, 1e-8, "The absolute tolerance", NULL                                \
    }

/* The first statistic in which two rows differ by more than the tolerances, or TRC_STATISTICS. Only what both
 * know is compared. */
trc_statistic trc_first_difference(const trc_figures *found, const trc_figures *expected, double rtol,
                                   double atol);

typedef struct {
    uint32_t tensor;
    const trc_step_part *part;
    size_t order;
    trc_statistic statistic;
    trc_figures found, expected;
} trc_parting;

typedef struct {
    trc_parting *partings; /* each selected tensor's first, in this stretch */
    size_t count;
    const trc_step_part *last; /* that was compared in this stretch, or NULL */
    trc_shortfall shortfall;   /* in this stretch */
    bool is_last_stretch;
} trc_comparison;

/* Counts in the job's outcome, and abstains if there is no baseline, or in the end nothing in common. */
trc_status trc_need_comparison(trc_job *job, trc_comparison *comparison);

#endif
