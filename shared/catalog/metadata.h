/* What a loader has learned of a run besides its tensors. It fills in what its format has. */
#ifndef TRC_METADATA_H
#define TRC_METADATA_H

#include "base/json.h"

/* The points that restarts replaced. */
typedef struct {
    uint64_t count;
    const char *non_finite_name; /* a loss, one of whose replaced points was not finite; or NULL */
    int64_t non_finite_step;
    uint32_t non_finite_attempt;
} trc_replaced_points;

/* All zeros is nothing. */
typedef struct {
    trc_json hyperparameters; /* its root is NULL if there are none */
    trc_names hyperparameter_keys;
    TRC_ARRAY(cJSON *) hyperparameter_values; /* by key */
    trc_json
        environment; /* texts about the job, such as its command line; its root is NULL if there are none */
    trc_names unshown_kinds;
    TRC_ARRAY(trc_names) unshown; /* by kind: the names of what is in the files, but not in the catalog */
    /* A digest has these four for itself. */
    uint32_t restart_count;
    trc_replaced_points replaced;
    double latest_time;   /* of anything that was written */
    bool values_left_out; /* by "trialscope pack" */
} trc_metadata;

/* Copies an object's members into the hyperparameters, each in place of any of its name. Nested keys are
 * joined by dots, a list becomes its JSON text, null becomes "None", and secrets are masked. `object` may be
 * NULL. */
trc_status trc_metadata_merge_hyperparameters(trc_metadata *metadata, const cJSON *object);

/* The same for one value. */
trc_status trc_metadata_set_hyperparameter(trc_metadata *metadata, const char *key, const cJSON *value);

trc_status trc_metadata_note_unshown(trc_metadata *metadata, const char *kind, const char *name);

void trc_metadata_release(trc_metadata *metadata);

#endif
