/* Steps that only a lost part of the digest held leave the catalog, and so no rule meets them. */
#ifndef TRC_LOST_STEPS_H
#define TRC_LOST_STEPS_H

#include "catalog/trial.h"

bool trc_has_lost_steps(const trc_trial *trial);

#endif
