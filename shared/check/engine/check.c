#include "check/engine/check.h"

#include "base/text.h"
#include "catalog/steps.h"
#include "check/engine/loss_kinds.h"
#include "check/engine/lost_steps.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_JOBS = 512 };

typedef struct {
    const cJSON *entry; /* in the checklist */
    const trc_rule *rule;
    trc_outcome outcome;
    size_t job_count;
} rule_run;

typedef struct {
    trc_job job;   /* with no rule, if the slot is free */
    size_t number; /* among its rule's */
} job_slot;

typedef struct {
    trc_query query;
    const cJSON *first_rule, *first_match;
    trc_check check;
    TRC_ARRAY(rule_run) runs;
    rule_run survey;
    size_t current;
    int64_t last_step; /* that any rule may look at */
    uint32_t next_tensor;
    TRC_ARRAY(job_slot) slots;
    TRC_ARRAY(trc_outcome) outcomes; /* of the present rule's jobs, by number */
} check_query;

static bool is_requested(const rule_run *run) {
    return trc_json_member_is_true(run->entry, "requested");
}

/* What follows a NaN is only its consequence, so the heuristics that nobody asked for stop before it. */
static void set_end(const check_query *self, const rule_run *run, trc_job *job) {
    const bool stops_early = !run->rule->is_fact && !is_requested(run);
    job->last_step = stops_early && self->check.last_sound_step < self->last_step
                         ? self->check.last_sound_step
                         : self->last_step;
    job->last_time = stops_early ? self->check.last_sound_time : HUGE_VAL;
}

static trc_job job_for(check_query *self, const rule_run *run) {
    trc_job job = {.check = &self->check,
                   .trial = self->query.trial,
                   .rule = run->rule,
                   .is_requested = is_requested(run),
                   .parameters = trc_json_member(run->entry, "parameters")};
    set_end(self, run, &job);
    job.is_chosen =
        trc_is_given(&job, "tensor_regex") || trc_is_given(&job, "collection_names") ||
        (run->rule->pattern_parameter != NULL && trc_is_given(&job, run->rule->pattern_parameter));
    return job;
}

static bool has_empty_range(const trc_job *job) {
    if (!trc_is_given(job, "start_step") && !trc_is_given(job, "end_step"))
        return false;
    const trc_catalog *catalog = &job->trial->catalog;
    const trc_scope scope = trc_scope_of(job, TRC_NO_ID);
    const size_t first = trc_catalog_seek_step(catalog, scope.first_step);
    return first == catalog->parts.count || catalog->parts.items[first].step.global > scope.last_step;
}

/* False if the rule has no more. */
static bool begin_job(check_query *self, rule_run *run, job_slot *slot) {
    trc_job job = job_for(self, run);
    const char *worker = trc_word(&job, "worker");
    if (worker != NULL && trc_names_find(&job.trial->catalog.workers, worker) == TRC_NO_ID)
        return false;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes trc_rules[0] for NULL */
    const bool is_by_tensor = run->rule->is_by_tensor;
    if (run->job_count == 0 ? has_empty_range(&job) : !is_by_tensor)
        return false;
    job.scope.worker = TRC_NO_ID;
    while (is_by_tensor && job.scope.worker == TRC_NO_ID) {
        if (self->next_tensor == trc_tensor_count(&job))
            return false;
        const uint32_t tensor = self->next_tensor++;
        if (trc_is_selected(&job, tensor))
            job.scope = trc_scope_of(&job, tensor);
    }
    if (!is_by_tensor)
        job.scope = trc_scope_of(&job, TRC_NO_ID);
    *slot = (job_slot){job, run->job_count++};
    return true;
}

/* Runs jobs in one slot until one has to wait, or there are no more. */
static trc_status work(check_query *self, rule_run *run, job_slot *slot) {
    trc_job *job = &slot->job;
    if (job->rule != NULL && trc_job_wait(job) != TRC_OK)
        return TRC_OK;
    while (job->rule != NULL || begin_job(self, run, slot)) {
        const trc_status status = trc_job_run(job);
        if (status != TRC_OK)
            return status == TRC_PENDING ? TRC_OK : status;
        while (self->outcomes.count <= slot->number)
            TRC_TRY(TRC_ARRAY_ADD(&self->outcomes, (trc_outcome){0}));
        self->outcomes.items[slot->number] = job->outcome;
        job->outcome = (trc_outcome){0};
        trc_job_release(job);
    }
    return TRC_OK;
}

/* Jobs end as their data comes. The notes, the reason and the advice must not depend on that. */
static trc_status merge_in_order(check_query *self, rule_run *run) {
    for (size_t i = 0; i < self->outcomes.count; i++)
        TRC_TRY(trc_outcome_merge(&run->outcome, &self->outcomes.items[i]));
    self->outcomes.count = 0;
    return TRC_OK;
}

/* Goes on with the jobs that wait, and begins more unless they would only wait for the same. */
static trc_status work_on(check_query *self, rule_run *run, bool *is_waiting) {
    for (size_t i = 0; i < self->slots.count; i++)
        if (self->slots.items[i].job.rule != NULL)
            TRC_TRY(work(self, run, &self->slots.items[i]));
    bool may_begin = true;
    for (size_t i = 0; may_begin && i < MOST_JOBS; i++) {
        if (i == self->slots.count)
            TRC_TRY(TRC_ARRAY_ADD(&self->slots, (job_slot){0}));
        const trc_job *job = &self->slots.items[i].job;
        if (job->rule == NULL)
            TRC_TRY(work(self, run, &self->slots.items[i]));
        may_begin = job->rule != NULL && !job->awaits_turn && trc_fetches_are_done(&self->check.shared);
    }
    for (size_t i = 0; i < self->slots.count; i++)
        *is_waiting |= self->slots.items[i].job.rule != NULL;
    return *is_waiting ? TRC_OK : merge_in_order(self, run);
}

static trc_status advance(trc_query *query) {
    check_query *self = (check_query *)query;
    TRC_TRY(trc_fetches_advance(query, &self->check.shared));
    for (size_t i = 0; i < self->slots.count; i++)
        TRC_TRY(trc_fetches_advance(query, &self->slots.items[i].job.fetches));
    for (; self->current < self->runs.count; self->current++, self->next_tensor = 0) {
        rule_run *run = &self->runs.items[self->current];
        bool is_waiting = false;
        if (run->rule != trc_rules[0] && run->job_count == 0)
            TRC_TRY(work_on(self, &self->survey, &is_waiting));
        if (!is_waiting)
            TRC_TRY(work_on(self, run, &is_waiting));
        if (is_waiting) {
            query->next_phase = advance;
            break;
        }
    }
    return TRC_OK;
}

static trc_status take_matches(check_query *self) {
    trc_check *check = &self->check;
    const size_t count = self->query.trial->catalog.tensors.count + check->absent.texts.count;
    for (const cJSON *match = self->first_match; match != NULL; match = match->next) {
        const char *pattern = trc_json_member_text(match, "pattern");
        if (pattern == NULL || trc_names_find(&check->patterns, pattern) != TRC_NO_ID)
            continue;
        uint32_t id = 0;
        TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&check->patterns, &check->found_by, pattern, &id));
        bool *found = check->found_by.items[id] = calloc(count + 1, sizeof(bool));
        if (found == NULL)
            return TRC_NO_MEMORY;
        for (const cJSON *name = trc_json_first(match, "names"); name != NULL; name = name->next) {
            const uint32_t tensor =
                cJSON_IsString(name) ? trc_check_find_tensor(check, name->valuestring) : TRC_NO_ID;
            found[tensor != TRC_NO_ID ? tensor : count] = true;
        }
    }
    return TRC_OK;
}

static trc_status start(trc_query *query) {
    check_query *self = (check_query *)query;
    TRC_TRY(trc_check_begin(&self->check, query));
    trc_find_losses(&self->check);
    self->survey.rule = &trc_survey;
    self->last_step = self->check.follows ? trc_steps_last_complete(query->trial) : INT64_MAX;
    TRC_TRY(take_matches(self));
    for (const trc_rule *const *rule = trc_rules; *rule != NULL; rule++) {
        for (const cJSON *entry = self->first_rule; entry != NULL; entry = entry->next) {
            const char *name = trc_json_member_text(entry, "rule");
            if (name != NULL && strcmp(name, (*rule)->name) == 0)
                TRC_TRY(TRC_ARRAY_ADD(&self->runs, (rule_run){.entry = entry, .rule = *rule}));
        }
    }
    return advance(query);
}

static void release(trc_query *query) {
    check_query *self = (check_query *)query;
    for (size_t i = 0; i < self->slots.count; i++)
        trc_job_release(&self->slots.items[i].job);
    free(self->slots.items);
    for (size_t i = 0; i < self->outcomes.count; i++)
        trc_outcome_release(&self->outcomes.items[i]);
    free(self->outcomes.items);
    for (size_t i = 0; i < self->runs.count; i++)
        trc_outcome_release(&self->runs.items[i].outcome);
    trc_outcome_release(&self->survey.outcome);
    trc_check_release(&self->check);
    free(self->runs.items);
}

trc_query *trc_check_query_new(trc_trial *trial, const cJSON *rules, const cJSON *matches,
                               const trc_check *given) {
    check_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->first_rule = cJSON_GetArrayItem(rules, 0);
    self->first_match = cJSON_GetArrayItem(matches, 0);
    self->check = *given;
    return &self->query;
}

/* The answer */

static void explain_empty_choice(const trc_job *job, trc_prose *reason) {
    const char *parameter = trc_is_given(job, "tensor_regex") ? "tensor_regex" : job->rule->pattern_parameter;
    const cJSON *pattern = parameter != NULL ? trc_json_first(job->parameters, parameter) : NULL;
    const cJSON *chosen = pattern != NULL ? pattern : trc_json_first(job->parameters, "collection_names");
    const trc_names *names =
        pattern != NULL ? &job->trial->catalog.tensor_names : &job->trial->collections.names;
    trc_nearest nearest = {.wanted = cJSON_IsString(chosen) ? chosen->valuestring : ""};
    for (size_t i = 0; i < names->texts.count; i++)
        trc_nearest_consider(&nearest, names->texts.items[i]);
    trc_prose_add(reason, "The %s \"%s\" gives no tensor that was recorded there.",
                  pattern != NULL ? "pattern" : "collection", nearest.wanted);
    if (nearest.found != NULL && strcmp(nearest.found, nearest.wanted) != 0)
        trc_prose_add(reason, " The nearest name is \"%s\".", nearest.found);
}

static void explain(check_query *self, const rule_run *run, trc_prose *reason) {
    const trc_job job = job_for(self, run);
    const char *worker = trc_word(&job, "worker");
    size_t selected = 0;
    for (uint32_t tensor = 0; job.is_chosen && tensor < trc_tensor_count(&job); tensor++)
        selected += trc_is_selected(&job, tensor);
    if (run->outcome.met_damage)
        trc_prose_add(
            reason,
            "Part of what it has to read is damaged or missing. \"trialscope verify\" lists the files.");
    else if (worker != NULL && trc_names_find(&job.trial->catalog.workers, worker) == TRC_NO_ID)
        trc_prose_add(reason, "The trial has no worker named \"%s\". \"trialscope info\" lists its workers.",
                      worker);
    else if (has_empty_range(&job))
        trc_prose_add(reason,
                      "The trial has no step from start_step to before end_step. Both are global steps.");
    else if (job.is_chosen && selected == 0)
        explain_empty_choice(&job, reason);
    else if (run->outcome.reasons.count > 0)
        trc_prose_add(reason, "%s", run->outcome.reasons.items[0]);
    else
        trc_prose_add(reason, "The trial has nothing for it to judge. %s", run->rule->needs);
}

/* A slip in one of several names would otherwise go unseen, while the rest pass. */
static void note_absent_collections(check_query *self, rule_run *run) {
    trc_job job = job_for(self, run);
    job.outcome = run->outcome;
    for (const cJSON *name = trc_json_first(job.parameters, "collection_names"); name != NULL;
         name = name->next)
        if (cJSON_IsString(name) &&
            trc_names_find(&job.trial->collections.names, name->valuestring) == TRC_NO_ID)
            trc_note(&job, "The trial has no collection \"%s\", so nothing was checked for that name.",
                     name->valuestring);
    run->outcome = job.outcome;
}

static void add_result(check_query *self, rule_run *run, trc_json *json, cJSON *result) {
    trc_outcome *outcome = &run->outcome;
    const bool has_fired = outcome->findings.count > 0;
    const bool has_passed = !has_fired && outcome->is_evaluated && !outcome->met_damage;
    const cJSON *parameters = trc_json_member(run->entry, "parameters");
    const char *level = trc_json_member_text(parameters, "level");
    trc_json_add_text(json, result, "rule", run->rule->name);
    trc_json_add_text(json, result, "outcome", has_fired ? "fired" : has_passed ? "passed" : "not_evaluated");
    trc_json_add_text_copy(json, result, "level",
                           level != NULL                                  ? level
                           : run->rule->is_fact && !outcome->is_uncertain ? "error"
                                                                          : "warning");
    trc_json_add_bool(json, result, "requested", is_requested(run));
    if (!has_fired && outcome->met_damage)
        trc_json_add_bool(json, result, "damaged", true);
    if (parameters != NULL && parameters->child != NULL)
        trc_json_add_copy(json, result, "parameters", parameters);
    if (has_fired || has_passed)
        note_absent_collections(self, run);
    trc_outcome_add_findings(outcome, &self->query.trial->catalog, json, result);
    if (has_fired)
        trc_json_add_text_copy(json, result, "advice",
                               outcome->advice != NULL ? outcome->advice : run->rule->advice);
    if (has_fired || has_passed)
        return;
    /* A fault that cut the rule short is the verdict already. */
    if (run->rule->is_essential && self->check.last_sound_step == INT64_MAX &&
        self->check.last_sound_time == HUGE_VAL)
        trc_json_add_bool(json, result, "essential", true);
    trc_prose reason = {0};
    explain(self, run, &reason);
    trc_json_add_text_copy(json, result, "reason", trc_prose_text(&reason));
    json->failed |= reason.failed;
    free(reason.bytes.items);
}

bool trc_check_query_wants_more(const trc_query *query, int64_t *compared) {
    const check_query *self = (const check_query *)query;
    if (self->runs.count == 0)
        return false;
    *compared = self->runs.items[0].outcome.compared;
    return self->runs.items[0].outcome.wants_more;
}

void trc_check_query_add_results(trc_query *query, trc_json *json, cJSON *results) {
    check_query *self = (check_query *)query;
    const bool has_lost_steps = trc_has_lost_steps(query->trial);
    for (size_t i = 0; i < self->runs.count; i++) {
        rule_run *run = &self->runs.items[i];
        run->outcome.met_damage |= run->outcome.is_evaluated && has_lost_steps;
        add_result(self, run, json, trc_json_add_object(json, results, NULL));
    }
}
