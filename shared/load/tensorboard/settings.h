/* All that a log's writer has said of its job, in the events or beside them. */
#ifndef TRC_LOG_SETTINGS_H
#define TRC_LOG_SETTINGS_H

#include "digest/store.h"
#include "load/tensorboard/ray_results.h"
#include "load/tensorboard/side_files.h"
#include "load/tensorboard/tree.h"

/* All zeros is nothing. Of each trc_metadata only the hyperparameters are used. */
typedef struct {
    trc_metadata logged;              /* to the hparams plugin */
    trc_metadata told, told_of_model; /* in text summaries */
    trc_side_files files;
    trc_ray_results ray;
} trc_log_settings;

/* Has a load read what is listed in the run's folder, and in `base`, where its log begins. */
trc_status trc_log_settings_read(trc_log_settings *settings, const trc_log_tree *tree, uint32_t base,
                                 trc_query *load);

/* Takes a text summary whose tag trc_is_settings_tag accepts, if it is a JSON object or a table. */
trc_status trc_log_settings_take_text(trc_log_settings *settings, const char *tag, trc_span text);

/* Makes the run's hyperparameters of them, with each setting once. */
trc_status trc_log_settings_settle(const trc_log_settings *settings, trc_metadata *metadata);

/* Of what is not in the events. */
uint32_t trc_log_settings_fingerprint(const trc_log_settings *settings);

/* `values` are the run's hyperparameters, or NULL. */
trc_status trc_log_settings_copy(const trc_log_settings *settings, const cJSON *values, trc_store *store,
                                 trc_error *error);

void trc_log_settings_release(trc_log_settings *settings);

#endif
