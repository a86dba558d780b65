/* The settings of many runs, by column. */
#ifndef TRC_SETTINGS_H
#define TRC_SETTINGS_H

#include "base/json.h"
#include "base/prose.h"

typedef struct {
    uint32_t run;
    const cJSON *value;
} trc_setting_cell;

typedef TRC_ARRAY(trc_setting_cell) trc_setting_cells;

typedef struct {
    const char *name;
    trc_setting_cells cells; /* of the runs that have it, by value */
    bool differs;            /* between the runs, and does more than name a run or its folder */
    bool is_seed;
    bool is_named; /* some run has it only in its name */
    bool repeats;  /* another column, whose name is no longer */
} trc_setting;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(const cJSON *) runs;
    trc_names names;
    TRC_ARRAY(trc_setting) columns;
} trc_settings;

/* `runs` is a list of {name, hyperparameters}. For each, `named` gets an object of the settings that only its
 * name gives. Both must outlive `settings`, which the caller releases whatever this returns. */
trc_status trc_settings_gather(trc_settings *settings, const cJSON *runs, trc_json *json, cJSON *named);

void trc_settings_release(trc_settings *settings);

/* Such as output_dir and run_name, but not model_name, data_dir or where a run took its first weights from.
 */
bool trc_setting_only_names_run(const char *key);

/* Numbers come first, in order. */
int trc_setting_compare(const cJSON *left, const cJSON *right);

void trc_prose_add_setting(trc_prose *prose, const cJSON *value);

#endif
