/* What is wrong with a trial's digest. It is worked out when it is asked for, since a job keeps changing it.
 */
#ifndef TRC_DIGEST_PROBLEMS_H
#define TRC_DIGEST_PROBLEMS_H

#include "catalog/trial.h"

trc_status trc_digest_note_problems(const trc_trial *trial, trc_problems *problems);

#endif
