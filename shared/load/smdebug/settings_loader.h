/* Chooses, of the settings in the collections files, those that stand for the trial. */
#ifndef TRC_SETTINGS_LOADER_H
#define TRC_SETTINGS_LOADER_H

#include "catalog/trial.h"

/* Sets the trial's hyperparameters and environment, once its digest and collections have been read. */
trc_status trc_settings_load(trc_trial *trial);

#endif
