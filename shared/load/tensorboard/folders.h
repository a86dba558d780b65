/* Which folders make one TensorBoard run. A log in train/ belongs to the run in the folder above, and so does
 * one evaluation beside it: that of the lowest rank. So does an Estimator's eval/, whose training is in the
 * folder above. */
#ifndef TRC_TENSORBOARD_FOLDERS_H
#define TRC_TENSORBOARD_FOLDERS_H

#include "load/common/loader.h"

enum { TRC_TRAINING_RANK = 0, TRC_ESTIMATOR_RANK = 4, TRC_NO_RANK = 255 };

/* Of a name in a listing. */
unsigned trc_rank_of_log_folder(const char *name);

/* See trc_loader. */
trc_match trc_tensorboard_match(const char *folder, const trc_reply *listing);
bool trc_tensorboard_belongs_above(const trc_runs *matches, size_t index);

#endif
