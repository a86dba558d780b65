/* Opens a trial, or refreshes it. */
#ifndef TRC_LOAD_H
#define TRC_LOAD_H

#include "load/loaders.h"

/* Makes a query that adds whatever is new in the folder. Follow its successors. No other query of the trial
 * may be under way, since ids can change. It fails with TRC_NOT_A_TRIAL if the folder is no run; or, with
 * `only_default`, if it is another loader's. The caller frees *query, after a failure too. */
trc_status trc_load(trc_trial *trial, trc_load_kind kind, bool only_default, trc_query **query);

/* The same, but it lists the folder first, which spares a log the default loader's requests. */
trc_status trc_load_likely_log(trc_trial *trial, trc_query **query);

#endif
