/* The whole reader behind one entry point, for hosts in other languages.
 *
 * A call starts from a JSON request such as {"method":"series","name":"loss","mode":"TRAIN"}, which a NUL and
 * a payload may follow. The host serves its query, if it has one, and then takes the answer: JSON, and bytes
 * for whatever is bulky. The files named *_methods.c have the methods.
 *
 * A call that meets files which are gone, damaged or stale reloads the trial and asks again by itself. That
 * needs the trial to itself, so a host that runs calls side by side gives each "reloads": 0. Such a call
 * fails with TRC_OUTDATED instead. The host then calls {"method":"reload"} with no other call under way, and
 * whatever comes of that, asks again with one more in "reloads". */
#ifndef TRC_CALL_H
#define TRC_CALL_H

#include "api/methods.h"

/* The caller owns `call` and releases it whatever these return. On failure, call->error says why. */
trc_status trc_call_start(trc_call *call, trc_trial *trial, const uint8_t *request, size_t size);

/* The same for a method of the caller's own, which takes no arguments and must outlive the call. */
trc_status trc_call_start_own(trc_call *call, trc_trial *trial, const trc_method *method);

/* As trc_query_step and trc_query_supply. A step may change call->query. When nothing more is needed, the
 * answer is in the call. */
trc_status trc_call_step(trc_call *call, size_t *request_count);
trc_status trc_call_supply(trc_call *call, size_t batch_index, const trc_reply *reply);

void trc_call_release(trc_call *call);

#endif
