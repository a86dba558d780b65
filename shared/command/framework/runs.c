#include "command/framework/runs.h"

#include "base/text.h"
#include "command/framework/output.h"
#include "load/loaders.h"

#include <stdlib.h>
#include <string.h>

static void append_names(trc_error *error, const trc_texts *names) {
    const size_t most = 5;
    for (size_t i = 0; i < names->count && i < most; i++)
        trc_error_append(error, "%s%s", i > 0 ? ", " : "", names->items[i]);
    if (names->count > most)
        trc_error_append(error, " and %zu more", names->count - most);
    trc_error_append(error, ".");
}

static bool has_name(const trc_texts *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

/* Adds the names that one --run stands for. A folder that is part of a run is taken only if no run is meant.
 */
static trc_status add_wanted(trc_command *command, const char *location, const trc_texts *names,
                             const trc_texts *parts, const char *wish, trc_names *wanted) {
    if (has_name(names, wish) || has_name(parts, wish)) /* so that "lr-1" can be had without "lr-10" */
        return trc_names_add(wanted, wish, NULL);
    TRC_SCOPED(trc_texts) matches = {0};
    for (size_t turn = 0; turn < 2 && matches.count == 0; turn++) {
        const trc_texts *among = turn == 0 ? names : parts;
        for (size_t i = 0; i < among->count; i++)
            TRC_TRY(trc_texts_push(&matches, among->items[i]));
        TRC_TRY(trc_host_keep_matches(command->host, wish, &matches, &command->error));
    }
    for (size_t i = 0; i < matches.count; i++)
        TRC_TRY(trc_names_add(wanted, matches.items[i], NULL));
    if (matches.count > 0)
        return TRC_OK;
    trc_error_set(&command->error, "%s: no run matches \"%s\". Its runs: ", location, wish);
    append_names(&command->error, names);
    return TRC_NOT_FOUND;
}

static trc_status add_run(trc_picked *picked, const trc_location *top, const char *name, const char *path,
                          const char *format) {
    trc_picked_run *run = TRC_ARRAY_PUSH(&picked->runs);
    if (run == NULL)
        return TRC_NO_MEMORY;
    *run = (trc_picked_run){.name = trc_text_copy(name), .path = path, .format = format};
    if (run->name == NULL)
        return TRC_NO_MEMORY;
    if (path[0] == '\0')
        run->name[strlen(name) - trc_archive_suffix_size(name)] = '\0';
    return trc_location_inside(top, path, &run->location);
}

static trc_status find_runs(trc_location *top, trc_picked *picked) {
    TRC_SCOPED(trc_reader) reader = {0};
    TRC_SCOPED(trc_answer) answer = {0};
    const cJSON wants_parts = {.type = trc_given(top->command, "run") != NULL ? cJSON_True : cJSON_False};
    TRC_TRY(trc_reader_new(top->command, &top->source, &reader));
    TRC_TRY(TRC_ASK(&reader, &answer, "findRuns", {"parts", .json = &wants_parts}));
    picked->found = cJSON_DetachItemFromObjectCaseSensitive(answer.json, "runs");
    picked->parts = cJSON_DetachItemFromObjectCaseSensitive(answer.json, "parts");
    const char *warning = trc_json_member_text(answer.json, "warning");
    if (warning != NULL)
        trc_tell(top->command, "warning: %s", warning);
    return TRC_OK;
}

/* The names of the runs found, or of the parts. */
static trc_status gather_names(const trc_location *top, const cJSON *found, trc_texts *names) {
    for (const cJSON *run = found != NULL ? found->child : NULL; run != NULL; run = run->next) {
        const char *path = trc_json_member_text(run, "path");
        TRC_TRY(trc_texts_push(names, path[0] != '\0' ? path : top->last_name));
    }
    return TRC_OK;
}

/* `wanted` is NULL for all. */
static trc_status add_runs(trc_picked *picked, const trc_location *top, const cJSON *found,
                           const trc_texts *names, const trc_names *wanted) {
    size_t i = 0;
    for (const cJSON *run = found != NULL ? found->child : NULL; i < names->count && run != NULL;
         run = run->next, i++)
        if (wanted == NULL || trc_names_find(wanted, names->items[i]) != TRC_NO_ID)
            TRC_TRY(add_run(picked, top, names->items[i], trc_json_member_text(run, "path"),
                            trc_json_member_text(run, "format")));
    return TRC_OK;
}

trc_status trc_pick_runs(trc_command *command, const char *location, bool is_for_json, trc_picked *picked) {
    *picked = (trc_picked){.command = command};
    TRC_SCOPED(trc_location) top = {0};
    TRC_TRY(trc_location_open(command, location, &top));
    TRC_TRY(find_runs(&top, picked));
    TRC_SCOPED(trc_texts) names = {0};
    TRC_SCOPED(trc_texts) parts = {0};
    TRC_TRY(gather_names(&top, picked->found, &names));
    TRC_TRY(gather_names(&top, picked->parts, &parts));
    bool is_named = names.count == 0 || (names.count == 1 && names.items[0] == top.last_name);
    const cJSON *wishes = trc_json_first(command->given, "run");
    TRC_SCOPED(trc_names) wanted = {0};
    for (const cJSON *wish = wishes; wish != NULL && names.count > 0; wish = wish->next)
        TRC_TRY(add_wanted(command, location, &names, &parts, wish->valuestring, &wanted));
    TRC_TRY(add_runs(picked, &top, picked->found, &names, wishes != NULL ? &wanted : NULL));
    TRC_TRY(add_runs(picked, &top, picked->parts, &parts, &wanted));
    if (picked->runs.count == 0) /* opening the location says what it is */
        TRC_TRY(add_run(picked, &top, "trial", "", trc_loaders[0]->name));
    for (const cJSON *wish = wishes; wish != NULL; wish = wish->next)
        is_named |= strcmp(wish->valuestring, picked->runs.items[0].name) == 0;
    if (picked->runs.count == 1 && (is_named || !is_for_json))
        picked->single = picked->runs.items;
    return TRC_OK;
}

trc_status trc_pick_one_run(trc_command *command, const char *location, const char *who, trc_picked *picked) {
    TRC_TRY(trc_pick_runs(command, location, false, picked));
    if (picked->single != NULL)
        return TRC_OK;
    TRC_SCOPED(trc_texts) names = {0};
    for (size_t i = 0; i < picked->runs.count; i++)
        TRC_TRY(trc_texts_push(&names, picked->runs.items[i].name));
    trc_error_set(&command->error, "%s: %s takes one run, and there are %zu here. %s: ", location, who,
                  names.count,
                  trc_given(command, "run") != NULL ? "Narrow --run down to one" : "Give the folder of one");
    append_names(&command->error, &names);
    return TRC_BAD_ARGUMENT;
}

void trc_picked_release(trc_picked *picked) {
    for (size_t i = 0; i < picked->runs.count; i++) {
        free(picked->runs.items[i].name);
        trc_location_release(&picked->runs.items[i].location);
    }
    free(picked->runs.items);
    cJSON_Delete(picked->found);
    cJSON_Delete(picked->parts);
    *picked = (trc_picked){0};
}

/* `name` is NULL for a single run. */
static trc_json begin_outcome(const char *name) {
    trc_json outcome = trc_json_begin();
    if (name != NULL)
        trc_json_add_text_copy(&outcome, outcome.root, "run", name);
    return outcome;
}

static trc_status visit(trc_picked_run *run, const char *name, const trc_run_visitor *visitor,
                        trc_json *outcome) {
    TRC_SCOPED(trc_reader) reader = {0};
    TRC_TRY(trc_reader_open(run->location.command, &run->location.source, &reader));
    TRC_TRY(visitor->use(&reader, name, outcome, visitor->context));
    return outcome->failed ? TRC_NO_MEMORY : TRC_OK;
}

static void note_unreadable(trc_command *command, const char *name, trc_status status, trc_json *outcome) {
    const char *message = trc_failure_message(command, status);
    trc_tell(command, "trialscope: %s", message);
    if (command->exit_status == TRC_EXIT_OK)
        command->exit_status = TRC_EXIT_BAD_INPUT;
    trc_json_discard(outcome);
    *outcome = begin_outcome(name);
    trc_json_add_text_copy(outcome, outcome->root, "error", message);
}

static trc_status visit_several(trc_picked *picked, const trc_run_visitor *visitor, cJSON *outcomes) {
    trc_command *command = picked->command;
    TRC_SCOPED(trc_texts) lacking = {0};
    trc_error first_lack;
    for (size_t i = 0; i < picked->runs.count; i++) {
        trc_picked_run *run = &picked->runs.items[i];
        if (visitor->progress != NULL)
            trc_progress_update(visitor->progress, i, picked->runs.count);
        TRC_SCOPED(trc_json) outcome = begin_outcome(run->name);
        const trc_status status = visit(run, run->name, visitor, &outcome);
        if (status == TRC_BAD_ARGUMENT)
            return status;
        TRC_TRY(trc_stream_flush(&command->out));
        if (status == TRC_NOT_FOUND && !visitor->needs_all) {
            if (lacking.count == 0)
                first_lack = command->error;
            TRC_TRY(trc_texts_push(&lacking, run->name));
            continue;
        }
        if (status != TRC_OK)
            note_unreadable(command, run->name, status, &outcome);
        if (outcome.failed)
            return TRC_NO_MEMORY;
        if (visitor->show != NULL)
            visitor->show(command, outcome.root, visitor->context);
        if (cJSON_AddItemToArray(outcomes, outcome.root))
            outcome.root = NULL;
    }
    if (lacking.count == 0)
        return TRC_OK;
    if (lacking.count == picked->runs.count)
        return TRC_FAIL(&command->error, TRC_NOT_FOUND, "%s", first_lack.message);
    trc_error names = {""};
    append_names(&names, &lacking);
    trc_tell(command, "warning: Left out: %s %s", names.message, first_lack.message);
    return TRC_OK;
}

trc_status trc_visit_runs(trc_picked *picked, const trc_run_visitor *visitor, trc_json *outcomes) {
    TRC_SCOPED(trc_json) unwanted = {0};
    trc_json *all = outcomes != NULL ? outcomes : &unwanted;
    *all = trc_json_begin();
    if (picked->single == NULL) {
        cJSON *list = trc_json_add_array(all, all->root, "runs");
        return all->failed ? TRC_NO_MEMORY : visit_several(picked, visitor, outcomes != NULL ? list : NULL);
    }
    TRC_TRY(visit(picked->single, NULL, visitor, all));
    if (visitor->show != NULL)
        visitor->show(picked->command, all->root, visitor->context);
    return TRC_OK;
}
