/* What a baseline has and the run that is compared with it lacks: workers, tensors and steps. */
#ifndef TRC_SHORTFALL_H
#define TRC_SHORTFALL_H

#include "check/engine/baseline.h"
#include "check/engine/job.h"

/* All zeros is none. Only what the rule's parameters take in is counted. */
typedef struct {
    size_t absent_count; /* tensors that the run never recorded */
    uint32_t first_absent, last_absent;
    const trc_baseline_row *gap; /* the first record that it lacks of any other tensor; or NULL */
    uint32_t gap_tensor;
} trc_shortfall;

/* The baseline's worker if this trial has one of that name, and otherwise the rule's. */
uint32_t trc_compared_worker(const trc_job *job);

/* Takes in one of the baseline's rows that has no partner. A tensor's rows come together. */
void trc_shortfall_add(const trc_job *job, trc_shortfall *shortfall, uint32_t tensor,
                       const trc_baseline_row *row);

/* Adds a finding for each kind of thing that is lacking; or a detail, if the job has a finding already. */
void trc_shortfall_report(trc_job *job, const trc_shortfall *shortfall);

#endif
