/* Says what a folder is, when it is not a trial, and where the trial might be. */
#ifndef TRC_WRONG_FOLDER_H
#define TRC_WRONG_FOLDER_H

#include "fetch/query.h"

/* Adds tasks and a last phase to `query`, which then fails with the explanation. */
trc_status trc_wrong_folder_explain(trc_query *query);

#endif
