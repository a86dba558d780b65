/* Which of a run's losses stand for its progress. A check finds this once, for all its rules. */
#ifndef TRC_LOSS_KINDS_H
#define TRC_LOSS_KINDS_H

#include "check/engine/job.h"

enum { TRC_LEAST_TREND_POINTS = 3 };

/* Sets the check's kinds of loss. The totals stand for the run's progress; or without one that has enough
 * points, the terms; or else the validation losses. */
void trc_find_losses(trc_check *check);

bool trc_is_only_evaluated(const trc_catalog *catalog, uint32_t tensor);

/* Whether it is a log's, and has a single point. */
bool trc_is_logged_once(const trc_catalog *catalog, uint32_t tensor);

#endif
