#include "sweep/settings.h"

#include "base/json_text.h"
#include "base/scoped.h"
#include "base/text.h"
#include "catalog/words.h"
#include "sweep/run_names.h"

#include <stdlib.h>
#include <string.h>

static int rank_of(const cJSON *value) {
    return cJSON_IsNumber(value) ? 0 : cJSON_IsFalse(value) ? 1 : cJSON_IsTrue(value) ? 2 : 3;
}

int trc_setting_compare(const cJSON *left, const cJSON *right) {
    if (rank_of(left) != rank_of(right))
        return rank_of(left) - rank_of(right);
    if (cJSON_IsNumber(left))
        return (left->valuedouble > right->valuedouble) - (left->valuedouble < right->valuedouble);
    return cJSON_IsString(left) ? strcmp(left->valuestring, right->valuestring) : 0;
}

void trc_prose_add_setting(trc_prose *prose, const cJSON *value) {
    if (cJSON_IsString(value) && value->valuestring[0] != '\0')
        trc_prose_add(prose, "%s", value->valuestring);
    else
        trc_prose_add_json(prose, value, false);
}

static int compare_cells(const void *left, const void *right) {
    const trc_setting_cell *a = left;
    const trc_setting_cell *b = right;
    const int order = trc_setting_compare(a->value, b->value);
    return order != 0 ? order : (a->run > b->run) - (a->run < b->run);
}

bool trc_setting_only_names_run(const char *key) {
    static const char *const whole[] = {"out",     "output",   "outdir",    "logdir",  "savedir",
                                        "workdir", "rundir",   "id",        "uuid",    "pid",
                                        "port",    "hostname", "timestamp", "comment", "master_port"};
    const char *last = trc_setting_last_part(key);
    for (size_t i = 0; i < TRC_COUNT_OF(whole); i++)
        if (trc_text_is_alike(last, whole[i]))
            return true;
    if (trc_text_is_alike(key, "name")) /* unlike model.name */
        return true;
    return trc_words_have_any(key,
                              " out output outputs log logs logging logger save checkpoint checkpoints ckpt "
                              "result results work run exp experiment trial job default tensorboard tb "
                              "wandb ") &&
           trc_words_have_any(last, " dir directory path dirpath folder name id ") &&
           !trc_words_have_any(key, " pretrained init initial load resume from base teacher ");
}

static trc_status add_cells(trc_settings *self, uint32_t run, const cJSON *values, bool is_named) {
    for (const cJSON *value = cJSON_IsObject(values) ? values->child : NULL; value != NULL;
         value = value->next) {
        if (!cJSON_IsNumber(value) && !cJSON_IsString(value) && !cJSON_IsBool(value))
            continue;
        uint32_t id = 0;
        TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&self->names, &self->columns, value->string, &id));
        trc_setting_cells *cells = &self->columns.items[id].cells;
        self->columns.items[id].name = self->names.texts.items[id];
        self->columns.items[id].is_named |= is_named;
        if (cells->count == 0 || cells->items[cells->count - 1].run != run)
            TRC_TRY(TRC_ARRAY_ADD(cells, (trc_setting_cell){run, value}));
    }
    return TRC_OK;
}

static bool is_same_setting(const char *recorded, const char *named) {
    static const char *const synonyms[][2] = {
        {"lr", "learning_rate"}, {"bs", "batch_size"}, {"batch", "batch_size"}, {"wd", "weight_decay"}};
    const char *last = trc_setting_last_part(recorded);
    for (size_t i = 0; i < 2 * TRC_COUNT_OF(synonyms); i++)
        if (trc_text_is_alike(named, synonyms[i / 2][i % 2]) &&
            trc_text_is_alike(last, synonyms[i / 2][1 - i % 2]))
            return true;
    return trc_text_is_alike(recorded, named) || trc_text_is_alike(last, named);
}

static bool is_recorded(const cJSON *run, const char *named) {
    for (const cJSON *value = trc_json_first(run, "hyperparameters"); value != NULL; value = value->next)
        if (value->string != NULL && is_same_setting(value->string, named))
            return true;
    return false;
}

/* As the other runs record it, so that a job that crashed before it recorded anything compares with them. */
static const char *spelling_of(const trc_settings *self, size_t recorded_count, const char *named) {
    if (trc_names_find(&self->names, named) < recorded_count)
        return named;
    const char *spelling = named;
    size_t count = 0;
    for (size_t i = 0; i < recorded_count; i++)
        if (is_same_setting(self->columns.items[i].name, named) && count++ == 0)
            spelling = self->columns.items[i].name;
    return count == 1 ? spelling : named;
}

/* A name may round a value, or cut a key short, so what was recorded counts. */
static trc_status add_named(trc_settings *self, size_t recorded_count, uint32_t id, trc_json *json,
                            cJSON *own) {
    const cJSON *run = self->runs.items[id];
    TRC_SCOPED(trc_json) read = trc_json_begin();
    TRC_TRY(read.failed ? TRC_NO_MEMORY : TRC_OK);
    trc_run_name_add_settings(&read, read.root, trc_json_member_text(run, "name"));
    for (const cJSON *value = read.root->child; value != NULL; value = value->next) {
        if (is_recorded(run, value->string))
            continue;
        const char *key = spelling_of(self, recorded_count, value->string);
        if (trc_json_member(own, key) == NULL)
            trc_json_add_named(json, own, key, cJSON_Duplicate(value, false));
    }
    return read.failed || json->failed ? TRC_NO_MEMORY : add_cells(self, id, own, true);
}

static bool are_equal(const trc_setting_cells *a, const trc_setting_cells *b) {
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (compare_cells(&a->items[i], &b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

/* A seed may well count as the layers do, and two switches may well go together. */
static bool are_copies(const trc_setting *a, const trc_setting *b) {
    return a->is_seed == b->is_seed && are_equal(&a->cells, &b->cells) &&
           (!cJSON_IsBool(a->cells.items[0].value) || is_same_setting(a->name, b->name) ||
            is_same_setting(b->name, a->name));
}

/* Such as optimizer.class, for optimizer.betas. */
static const trc_setting *class_of(const trc_settings *self, const trc_setting *column) {
    const char *dot = strrchr(column->name, '.');
    const size_t length = dot != NULL ? (size_t)(dot - column->name) : 0;
    for (size_t i = 0; dot != NULL && i < self->columns.count; i++) {
        const trc_setting *other = &self->columns.items[i];
        if (other != column && strncmp(other->name, column->name, length) == 0 &&
            strcmp(other->name + length, ".class") == 0)
            return other;
    }
    return NULL;
}

/* Whether a column of one value is had by all the runs of some classes, and by no others. */
static bool comes_with_class(const trc_settings *self, const trc_setting *column) {
    const trc_setting *classes = class_of(self, column);
    const trc_setting_cells *cells = &column->cells;
    size_t found = 0;
    bool earlier_has = false;
    for (size_t i = 0; classes != NULL && i < classes->cells.count; i++) {
        const trc_setting_cell *own = &classes->cells.items[i];
        const trc_setting_cell wanted = {own->run, cells->items[0].value};
        const bool has = bsearch(&wanted, cells->items, cells->count, sizeof wanted, compare_cells) != NULL;
        if (i > 0 && has != earlier_has && trc_setting_compare(own[-1].value, own->value) == 0)
            return false;
        earlier_has = has;
        found += has;
    }
    return found == cells->count;
}

static void mark_repeats(trc_settings *self) {
    for (trc_setting *later = self->columns.items; later < self->columns.items + self->columns.count; later++)
        for (trc_setting *earlier = self->columns.items; later->differs && earlier < later; earlier++)
            if (earlier->differs && !earlier->repeats && are_copies(earlier, later))
                (strlen(later->name) < strlen(earlier->name) ? earlier : later)->repeats = true;
}

trc_status trc_settings_gather(trc_settings *settings, const cJSON *runs, trc_json *json, cJSON *named) {
    size_t recording = 0;
    for (const cJSON *run = runs->child; run != NULL; run = run->next) {
        TRC_TRY(add_cells(settings, (uint32_t)settings->runs.count, trc_json_member(run, "hyperparameters"),
                          false));
        TRC_TRY(TRC_ARRAY_ADD(&settings->runs, run));
        recording += trc_json_first(run, "hyperparameters") != NULL;
    }
    const size_t recorded_count = settings->columns.count;
    size_t described = 0;
    for (uint32_t id = 0; id < settings->runs.count; id++) {
        cJSON *own = trc_json_add_object(json, named, NULL);
        TRC_TRY(own != NULL ? add_named(settings, recorded_count, id, json, own) : TRC_NO_MEMORY);
        described +=
            trc_json_first(settings->runs.items[id], "hyperparameters") != NULL || own->child != NULL;
    }
    for (size_t i = 0; i < settings->columns.count; i++) {
        const trc_setting_cells *cells = &settings->columns.items[i].cells;
        qsort(cells->items, cells->count, sizeof *cells->items, compare_cells);
    }
    for (size_t i = 0; i < settings->columns.count; i++) {
        trc_setting *column = &settings->columns.items[i];
        const trc_setting_cells *cells = &column->cells;
        column->is_seed = trc_setting_is_seed(column->name);
        /* A run that says nothing of itself does not make all that the others share a difference. */
        const size_t telling = column->is_named ? described : recording;
        const size_t compared = telling > 1 ? telling : settings->runs.count;
        column->differs =
            !trc_setting_only_names_run(column->name) &&
            (trc_setting_compare(cells->items[0].value, cells->items[cells->count - 1].value) != 0 ||
             (cells->count < compared && !comes_with_class(settings, column)));
    }
    if (settings->columns.count > 0)
        mark_repeats(settings);
    return TRC_OK;
}

void trc_settings_release(trc_settings *settings) {
    for (size_t i = 0; i < settings->columns.count; i++)
        free(settings->columns.items[i].cells.items);
    free(settings->columns.items);
    free((void *)settings->runs.items);
    trc_names_release(&settings->names);
}
