/* What a call can ask for. A method turns the call's arguments into a query, and its result into an answer.
 * Numbers that are not integers cross as bytes, since JSON has no NaN: columns of doubles, one after
 * another, named in "columns". They are equally long, unless "lengths" says otherwise. */
#ifndef TRC_METHODS_H
#define TRC_METHODS_H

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

/* Each list ends with a method that has no name. */
extern const trc_method trc_trial_methods[];
extern const trc_method trc_tensor_methods[];
extern const trc_method trc_survey_methods[];
extern const trc_method trc_ops_methods[];
extern const trc_method trc_index_methods[];
extern const trc_method trc_check_methods[];
extern const trc_method trc_sweep_methods[];
extern const trc_method trc_group_methods[];

bool trc_call_flag(const trc_call *call, const char *key);
trc_status trc_call_require_step(trc_call *call);

/* Makes call->payload last as long as the call, and aligns it. */
trc_status trc_call_keep_payload(trc_call *call);

/* Whether a method's start may give TRC_OUTDATED, to be started again after a reload. */
bool trc_call_may_reload(const trc_call *call);

/* Each makes a load the call's query. A reload that has succeeded is then ended. */
trc_status trc_call_start_refresh(trc_call *call);
trc_status trc_call_start_reload(trc_call *call);
void trc_call_end_reload(trc_call *call);

/* False unless the item is a step that the trial could have. Only one that a script numbered may be below 0.
 */
bool trc_call_read_step(const trc_call *call, const cJSON *item, int64_t *step);

/* False unless `item` is a list of two whole numbers. */
bool trc_read_pair(const cJSON *item, int64_t *first, int64_t *second);

/* Leaves *limit as it is if the argument is absent. */
trc_status trc_call_read_limit(trc_call *call, const char *key, int64_t *limit);

/* From "globalSteps", a list of the first and the last; all steps if that is absent. */
trc_status trc_call_read_span(trc_call *call, trc_step_span *span);

/* `query` is NULL if it could not be allocated. */
trc_status trc_call_set_query(trc_call *call, trc_query *query);

/* Names the answer's columns, and makes room for all their cells. NULL when out of memory. */
double *trc_call_open_columns(trc_call *call, trc_json *json, const char **names, size_t column_count,
                              size_t cell_count);
double *trc_call_open_uneven_columns(trc_call *call, trc_json *json, const char **names,
                                     const size_t *lengths, size_t column_count);

/* Adds "modes", in which a mode's place is its number less TRC_TRAIN. */
void trc_add_mode_names(trc_json *json);

/* Adds "module" to an object, and "of", "op" and "source" if they were said. */
void trc_add_description(trc_json *json, cJSON *object, const trc_description *said);

/* The same, after "saved" and "role". */
void trc_add_what_was_saved(trc_json *json, cJSON *object, const trc_sample *sample,
                            const trc_description *said);

#endif
