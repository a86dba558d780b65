/* Each run must state a seed, and no two in a group the same one. All else that is known of them must agree:
 * their settings, their commit, and their names, unless the settings that they recorded stand in for those.
 */
#include "sweep/seeds.h"

#include "base/json_text.h"
#include "base/scoped.h"
#include "check/report/standing.h"
#include "sweep/run_names.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    trc_prose seed, stem, words;
    trc_prose label; /* its other settings that differ between the runs */
    trc_prose key;   /* which is the same for all of a group */
    bool names_seed, is_told_by_name, is_unrecorded;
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
    run->names_seed = trc_run_name_add_stem(&run->stem, trc_report_text(given, "name"));
    trc_run_name_add_words(&run->words, trc_prose_text(&run->stem));
    trc_prose_add(&run->key, "\n%s\n", trc_report_text(trc_json_member(given, "environment"), "commit"));
    run->is_told_by_name = run->names_seed && !records_more_than_seed(given);
    run->is_unrecorded =
        trc_json_first(given, "hyperparameters") == NULL && trc_json_first(given, "environment") == NULL;
    if (run->is_told_by_name)
        trc_prose_add(&run->key, "%s", trc_prose_text(&run->stem));
    else if (run->names_seed || !records_more_than_seed(given))
        trc_prose_add(&run->key, "%s", trc_prose_text(&run->words));
}

static trc_status join(grouping *groups, const trc_prose *key, uint32_t run) {
    uint32_t id = 0;
    TRC_TRY(key->failed ? TRC_NO_MEMORY
                        : TRC_NAMES_ADD_WITH_ITEM(&groups->keys, &groups->members, trc_prose_text(key), &id));
    return TRC_ARRAY_ADD(&groups->members.items[id], run);
}

/* Of the texts at that offset in each. */
static trc_status count_distinct(const seeded_run *runs, const trc_ids *members, size_t offset,
                                 size_t *count) {
    TRC_SCOPED(trc_names) texts = {0};
    for (size_t i = 0; i < members->count; i++) {
        const void *text = (const char *)&runs[members->items[i]] + offset;
        TRC_TRY(trc_names_add(&texts, trc_prose_text(text), NULL));
    }
    *count = texts.texts.count;
    return TRC_OK;
}

static void replace(trc_prose *text, const trc_prose *by) {
    trc_prose_release(text);
    *text = (trc_prose){.failed = by->failed};
    trc_prose_add(text, "%s", trc_prose_text(by));
}

/* Each of these gets a group's runs, and may change their keys. */
typedef trc_status refinement(seeded_run *runs, const trc_ids *members);

/* Of the runs whose names differ only in their seeds. add_hparams comes last, so a job that has crashed or is
 * still running has recorded nothing. It goes with the others, if those agree. */
static trc_status adopt_unrecorded(seeded_run *runs, const trc_ids *members) {
    const seeded_run *model = NULL;
    for (size_t i = 0; i < members->count; i++) {
        const seeded_run *run = &runs[members->items[i]];
        if (run->is_told_by_name)
            continue;
        if (model != NULL && strcmp(trc_prose_text(&model->key), trc_prose_text(&run->key)) != 0)
            return TRC_OK;
        model = run;
    }
    for (size_t i = 0; model != NULL && i < members->count; i++) {
        seeded_run *run = &runs[members->items[i]];
        if (!run->is_unrecorded)
            continue;
        replace(&run->key, &model->key);
        replace(&run->label, &model->label);
        run->is_told_by_name = false;
    }
    return TRC_OK;
}

/* Words that some of the names share, and others lack, are no ids: they tell of something unrecorded. */
static trc_status split_by_words(seeded_run *runs, const trc_ids *members) {
    size_t count = 0;
    TRC_TRY(count_distinct(runs, members, offsetof(seeded_run, words), &count));
    for (size_t i = 0; count > 1 && count < members->count && i < members->count; i++) {
        seeded_run *run = &runs[members->items[i]];
        trc_prose_add(&run->key, "\n%s", trc_prose_text(&run->words));
        if (run->words.bytes.count > 0)
            trc_prose_add(&run->label, "%s%.*s", run->label.bytes.count > 0 ? ", " : "",
                          (int)run->words.bytes.count - 1, trc_prose_text(&run->words));
    }
    return TRC_OK;
}

/* So do two runs of one seed. */
static trc_status split_repeats(seeded_run *runs, const trc_ids *members) {
    size_t count = 0;
    TRC_TRY(count_distinct(runs, members, offsetof(seeded_run, seed), &count));
    for (size_t i = 0; count < members->count && i < members->count; i++) {
        seeded_run *run = &runs[members->items[i]];
        run->is_told_by_name = true;
        trc_prose_add(&run->key, "\n\n%s", trc_prose_text(&run->stem));
    }
    return TRC_OK;
}

/* Applies it to each of the groups, which are then made anew, by key. */
static trc_status refine(seeded_run *runs, size_t count, grouping *groups, refinement *apply) {
    for (size_t group = 0; group < groups->members.count; group++)
        TRC_TRY(apply(runs, &groups->members.items[group]));
    release_grouping(groups);
    *groups = (grouping){0};
    for (uint32_t run = 0; run < count; run++)
        if (runs[run].seed.bytes.count > 0)
            TRC_TRY(join(groups, &runs[run].key, run));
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
        size_t seeds = 0;
        status = count_distinct(runs, members, offsetof(seeded_run, seed), &seeds);
        if (status != TRC_OK || seeds < members->count || seeds < 2)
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
    for (uint32_t run = 0; run < settings->runs.count; run++) {
        if (runs[run].seed.bytes.count == 0)
            continue;
        add_name(&runs[run], settings->runs.items[run]);
        if (runs[run].names_seed)
            TRC_TRY(join(groups, &runs[run].stem, run));
    }
    TRC_TRY(refine(runs, settings->runs.count, groups, adopt_unrecorded));
    TRC_TRY(refine(runs, settings->runs.count, groups, split_by_words));
    return refine(runs, settings->runs.count, groups, split_repeats);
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
        trc_prose *texts[] = {&run->seed, &run->stem, &run->words, &run->label, &run->key};
        for (size_t i = 0; i < TRC_COUNT_OF(texts); i++) {
            json->failed |= texts[i]->failed;
            trc_prose_release(texts[i]);
        }
    }
    free(runs);
    return status;
}
