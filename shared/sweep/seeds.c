/* Each run must state a seed, and no two in a group the same one. All else that is known of them must agree:
 * their settings, their commit, and their names, unless the settings that they recorded stand in for those.
 */
#include "sweep/seeds.h"

#include "base/json_text.h"
#include "check/report/standing.h"
#include "sweep/run_names.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    trc_prose seed, stem;
    trc_prose label; /* its other settings that differ between the runs */
    trc_prose key;   /* which is the same for all of a group */
    bool is_told_by_name;
} seeded_run;

typedef struct {
    trc_names keys;
    TRC_ARRAY(trc_ids) members;
} grouping;

static void release_grouping(grouping *self) {
    for (size_t i = 0; i < self->members.count; i++)
        free(self->members.items[i].items);
    free(self->members.items);
    trc_names_release(&self->keys);
}

static void add_settings(seeded_run *runs, const trc_setting *column) {
    for (size_t i = 0; column->differs && !column->repeats && i < column->cells.count; i++) {
        const trc_setting_cell *cell = &column->cells.items[i];
        seeded_run *run = &runs[cell->run];
        trc_prose *exact = column->is_seed ? &run->seed : &run->key;
        trc_prose_add_json_text(exact, column->name, strlen(column->name));
        trc_prose_add_json(exact, cell->value, false);
        if (column->is_seed)
            continue;
        trc_prose_add(&run->label, "%s%s=", run->label.bytes.count > 0 ? ", " : "", column->name);
        trc_prose_add_setting(&run->label, cell->value);
    }
}

static bool records_more_than_seed(const cJSON *run) {
    for (const cJSON *value = trc_json_first(run, "hyperparameters"); value != NULL; value = value->next)
        if (value->string != NULL && !trc_setting_is_seed(value->string))
            return true;
    return false;
}

static void add_name(seeded_run *run, const cJSON *given) {
    const bool names_seed = trc_run_name_add_stem(&run->stem, trc_report_text(given, "name"));
    trc_prose_add(&run->key, "\n%s\n", trc_report_text(trc_json_member(given, "environment"), "commit"));
    run->is_told_by_name = names_seed && !records_more_than_seed(given);
    if (run->is_told_by_name)
        trc_prose_add(&run->key, "%s", trc_prose_text(&run->stem));
    else if (names_seed || !records_more_than_seed(given))
        trc_run_name_add_words(&run->key, trc_prose_text(&run->stem));
}

static trc_status join(grouping *groups, const trc_prose *key, uint32_t run) {
    uint32_t id = 0;
    TRC_TRY(key->failed ? TRC_NO_MEMORY
                        : TRC_NAMES_ADD_WITH_ITEM(&groups->keys, &groups->members, trc_prose_text(key), &id));
    return TRC_ARRAY_ADD(&groups->members.items[id], run);
}

static trc_status find_repeated_seed(const seeded_run *runs, const trc_ids *members, bool *is_found) {
    trc_names seeds = {0};
    trc_status status = TRC_OK;
    for (size_t i = 0; status == TRC_OK && i < members->count; i++)
        status = trc_names_add(&seeds, trc_prose_text(&runs[members->items[i]].seed), NULL);
    *is_found = seeds.texts.count < members->count;
    trc_names_release(&seeds);
    return status;
}

/* Two runs of one seed differ in something that was not recorded, which their names may tell. */
static trc_status split_repeats(seeded_run *runs, const grouping *first, grouping *second) {
    for (size_t group = 0; group < first->members.count; group++) {
        const trc_ids *members = &first->members.items[group];
        bool has_repeat = false;
        TRC_TRY(find_repeated_seed(runs, members, &has_repeat));
        for (size_t i = 0; i < members->count; i++) {
            seeded_run *run = &runs[members->items[i]];
            run->is_told_by_name |= has_repeat;
            trc_prose_add(&run->key, "\n%s", has_repeat ? trc_prose_text(&run->stem) : "");
            TRC_TRY(join(second, &run->key, members->items[i]));
        }
    }
    return TRC_OK;
}

/* No two groups have the same. */
static trc_status add_label(trc_json *json, cJSON *group, const seeded_run *run, trc_names *labels) {
    const trc_prose *own = run->is_told_by_name && run->stem.bytes.count > 0 ? &run->stem : &run->label;
    const char *text = own->bytes.count > 0 ? trc_prose_text(own) : "all seeds";
    trc_prose label = {0};
    trc_prose_add(&label, "%s", text);
    if (trc_names_find(labels, text) != TRC_NO_ID)
        trc_prose_add(&label, " (%zu)", labels->texts.count + 1);
    trc_json_add_text_copy(json, group, "label", trc_prose_text(&label));
    const trc_status status =
        label.failed ? TRC_NO_MEMORY : trc_names_add(labels, trc_prose_text(&label), NULL);
    trc_prose_release(&label);
    return status;
}

static trc_status add_groups(trc_json *json, cJSON *list, const trc_settings *settings,
                             const seeded_run *runs, const grouping *groups) {
    trc_names labels = {0};
    trc_status status = TRC_OK;
    for (size_t id = 0; status == TRC_OK && id < groups->members.count; id++) {
        const trc_ids *members = &groups->members.items[id];
        bool has_repeat = false;
        status = find_repeated_seed(runs, members, &has_repeat);
        if (status != TRC_OK || has_repeat || members->count < 2)
            continue;
        cJSON *group = trc_json_add_object(json, list, NULL);
        status = add_label(json, group, &runs[members->items[0]], &labels);
        cJSON *names = trc_json_add_array(json, group, "runs");
        for (size_t i = 0; i < members->count; i++)
            trc_json_add_text_copy(json, names, NULL,
                                   trc_report_text(settings->runs.items[members->items[i]], "name"));
    }
    trc_names_release(&labels);
    return status;
}

static trc_status group_runs(const trc_settings *settings, seeded_run *runs, grouping *groups) {
    for (size_t i = 0; i < settings->columns.count; i++)
        add_settings(runs, &settings->columns.items[i]);
    grouping loose = {0};
    trc_status status = TRC_OK;
    for (uint32_t run = 0; status == TRC_OK && run < settings->runs.count; run++) {
        if (runs[run].seed.bytes.count == 0)
            continue;
        add_name(&runs[run], settings->runs.items[run]);
        status = join(&loose, &runs[run].key, run);
    }
    status = status == TRC_OK ? split_repeats(runs, &loose, groups) : status;
    release_grouping(&loose);
    return status;
}

trc_status trc_seeds_add(trc_json *json, cJSON *list, const trc_settings *settings) {
    seeded_run *runs = calloc(settings->runs.count + 1, sizeof *runs);
    if (runs == NULL)
        return TRC_NO_MEMORY;
    grouping groups = {0};
    trc_status status = group_runs(settings, runs, &groups);
    status = status == TRC_OK ? add_groups(json, list, settings, runs, &groups) : status;
    release_grouping(&groups);
    for (seeded_run *run = runs; run < runs + settings->runs.count; run++) {
        trc_prose *texts[] = {&run->seed, &run->stem, &run->label, &run->key};
        for (size_t i = 0; i < TRC_COUNT_OF(texts); i++) {
            json->failed |= texts[i]->failed;
            trc_prose_release(texts[i]);
        }
    }
    free(runs);
    return status;
}
