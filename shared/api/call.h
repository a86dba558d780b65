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

#include "base/json.h"
#include "catalog/lookup.h"
#include "fetch/query.h"

typedef struct trc_call trc_call;

typedef struct {
    const char *name;
    trc_status (*start)(trc_call *call);                  /* optional; sets call->query */
    trc_status (*answer)(trc_call *call, trc_json *json); /* optional */
} trc_method;

struct trc_call {
    trc_trial *trial;
    trc_query *query; /* NULL if the catalog alone has the answer */
    trc_error error;

    /* The request */
    const trc_method *method;
    cJSON *arguments;
    trc_span payload;  /* only while the method starts, unless trc_call_keep_payload is called */
    trc_filter filter; /* from "mode", "step" and "worker" */
    uint32_t tensor;   /* from "name", or TRC_NO_ID */

    /* On the way */
    trc_status outcome;   /* of the query so far */
    trc_status tolerated; /* a failure of the query after which the method still answers, with no query */
    int64_t reloads;      /* that have been made for this request */
    bool is_load;         /* the query loads the trial */
    bool will_retry;      /* once that is done */
    trc_bytes kept_payload;

    /* The answer */
    char *answer_json;
    const void *answer_bytes;
    size_t answer_size;
    trc_problems problems; /* that the answer names, and the trial does not keep */
    double *columns;       /* what answer_bytes points to, unless the query owns that */
    trc_bytes text;        /* likewise, for an answer that is text */
};

/* The caller owns `call` and releases it whatever these return. On failure, call->error says why. */
trc_status trc_call_start(trc_call *call, trc_trial *trial, const uint8_t *request, size_t size);

/* As trc_query_step and trc_query_supply. A step may change call->query. When nothing more is needed, the
 * answer is in the call. */
trc_status trc_call_step(trc_call *call, size_t *request_count);
trc_status trc_call_supply(trc_call *call, size_t batch_index, const trc_reply *reply);

void trc_call_release(trc_call *call);

#endif
