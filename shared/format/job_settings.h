/* What a job was started with: its hyperparameters, command line, versions and commit. */
#ifndef TRC_JOB_SETTINGS_H
#define TRC_JOB_SETTINGS_H

#include "base/json.h"
#include "base/prose.h"

enum { TRC_MAX_SETTINGS_SIZE = 1 << 20 };

typedef struct {
    char *worker;
    int64_t attempt;
    char *text; /* JSON. As a string it is under the file's checksum, which leaves fractions out. */
} trc_job_settings;

/* At most one for each attempt of each worker, in order of attempt. All zeros is empty. */
typedef TRC_ARRAY(trc_job_settings) trc_settings_list;

/* Makes a `text` of two JSON objects, with secrets masked. In `environment`, "command" may be a list of
 * arguments. */
trc_status trc_settings_compose(const char *hyperparameters, const char *environment, trc_prose *text,
                                trc_error *error);

/* Copies both texts, in place of any of that worker and attempt. */
trc_status trc_settings_put(trc_settings_list *list, const char *worker, int64_t attempt, const char *text);

/* Drops all but those of this worker's earlier attempts. */
void trc_settings_keep_before(trc_settings_list *list, const char *worker, int64_t attempt);

/* These two take a collections file's "_meta". */
void trc_settings_encode(const trc_settings_list *list, trc_json *json, cJSON *meta);
trc_status trc_settings_decode(const cJSON *meta, trc_settings_list *list, trc_error *error);

void trc_settings_list_release(trc_settings_list *list);

#endif
