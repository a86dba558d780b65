#include "check/engine/job.h"

#include "catalog/find_meanings.h"
#include "catalog/guess.h"
#include "catalog/steps.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_KEPT_PARTS = 256, MOST_KEPT_LISTS = 16 };
enum { MOST_LARGE_READERS = 32, MOST_READERS_OF_VALUES = 2 };

uint32_t trc_check_find_tensor(const trc_check *check, const char *name) {
    const trc_catalog *catalog = &check->query->trial->catalog;
    const uint32_t absent = trc_names_find(&check->absent, name);
    return absent != TRC_NO_ID ? (uint32_t)catalog->tensors.count + absent
                               : trc_names_find(&catalog->tensor_names, name);
}

static trc_status add_absent_tensors(trc_check *check) {
    for (const cJSON *each = trc_json_first(check->baseline, "series"); each != NULL; each = each->next) {
        const char *name = trc_json_member_text(each, "name");
        const double role = trc_json_member_number(each, "role");
        if (name == NULL || trc_check_find_tensor(check, name) != TRC_NO_ID)
            continue;
        TRC_TRY(trc_names_add(&check->absent, name, NULL));
        trc_meaning meaning =
            TRC_MEANING_OF_ROLE(role >= 0 && role <= TRC_ROLE_METRIC ? (trc_role)role : TRC_ROLE_OTHER);
        trc_guess_number(&meaning, name);
        TRC_TRY(TRC_ARRAY_ADD(&check->meanings.tensors, meaning));
    }
    return TRC_OK;
}

trc_status trc_check_begin(trc_check *check, trc_query *query) {
    const trc_trial *trial = query->trial;
    check->query = query;
    check->has_training_mode = trc_steps_have_mode(trial, TRC_TRAIN);
    check->last_sound_step = INT64_MAX;
    check->last_sound_time = HUGE_VAL;
    TRC_TRY(trc_meanings_find(trial, &check->meanings));
    for (size_t role = 0; role < TRC_COUNT_OF(check->first_with_role); role++)
        check->first_with_role[role] = TRC_NO_ID;
    for (uint32_t tensor = (uint32_t)trial->catalog.tensors.count; tensor-- > 0;)
        check->first_with_role[check->meanings.tensors.items[tensor].role] = tensor;
    for (uint32_t part = 0; part < trial->catalog.parts.count; part++)
        if (trc_part_has(&trial->catalog, &trial->catalog.parts.items[part], TRC_ATTACHED_OBSERVATIONS))
            TRC_TRY(TRC_ARRAY_ADD(&check->observed_parts, part));
    return add_absent_tensors(check);
}

void trc_check_release(trc_check *check) {
    for (size_t i = 0; i < check->found_by.count; i++)
        free(check->found_by.items[i]);
    trc_fetches_release(&check->shared);
    trc_names_release(&check->patterns);
    trc_names_release(&check->absent);
    free(check->found_by.items);
    free(check->observed_parts.items);
    for (size_t i = 0; i < check->kept_parts.count; i++)
        free((void *)check->kept_parts.items[i].parts.items);
    free(check->kept_parts.items);
    free(check->meanings.tensors.items);
}

static bool is_turn_free(const trc_job *job) {
    return job->check->large_readers <
           (job->rule->reads_values ? MOST_READERS_OF_VALUES : MOST_LARGE_READERS);
}

/* Many jobs may wait for bounds or types at once, but few for what takes much memory. */
static trc_status take_turn(trc_job *job) {
    if (job->is_large_reader)
        return TRC_OK;
    job->awaits_turn = !is_turn_free(job);
    if (job->awaits_turn)
        return TRC_PENDING;
    job->is_large_reader = true;
    job->check->large_readers++;
    return TRC_OK;
}

trc_status trc_job_wait(const trc_job *job) {
    if (job->awaits_turn && !is_turn_free(job))
        return TRC_PENDING;
    return trc_fetches_are_done(&job->fetches) && trc_fetches_are_done(&job->check->shared) ? TRC_OK
                                                                                            : TRC_PENDING;
}

void *trc_job_allocate(trc_job *job, size_t count, size_t item_size) {
    void **slot = TRC_ARRAY_PUSH(&job->allocations);
    return slot != NULL ? (*slot = calloc(count + 1, item_size)) : NULL;
}

trc_status trc_job_run(trc_job *job) {
    trc_outcome_release(&job->outcome);
    job->outcome.is_evaluated = true;
    job->awaits_turn = false;
    const trc_status status = job->rule->examine(job);
    while (job->allocations.count > 0)
        free(job->allocations.items[--job->allocations.count]);
    job->outcome.met_damage |= job->fetches.met_damage;
    return job->outcome.lacks_memory ? TRC_NO_MEMORY : status;
}

void trc_job_release(trc_job *job) {
    if (job->is_large_reader)
        job->check->large_readers--;
    trc_outcome_release(&job->outcome);
    trc_fetches_release(&job->fetches);
    free(job->allocations.items);
    free(job->measured.items);
    *job = (trc_job){0};
}

bool trc_has_ended(const trc_job *job) {
    return job->trial->ended || (!job->trial->traits->has_end_marker && !job->check->follows);
}

bool trc_is_running(const trc_job *job) {
    return job->check->follows && !job->trial->ended;
}

/* Parameters */

bool trc_is_given(const trc_job *job, const char *parameter) {
    return trc_json_member(job->parameters, parameter) != NULL;
}

double trc_number(const trc_job *job, const char *parameter) {
    const cJSON *given = trc_json_member(job->parameters, parameter);
    if (given != NULL)
        return cJSON_IsNumber(given) ? given->valuedouble : cJSON_IsTrue(given);
    const trc_parameter *known = NULL;
    for (size_t i = 0; (known = trc_rule_parameter(job->rule, i)) != NULL; i++)
        if (strcmp(known->name, parameter) == 0)
            return known->fallback;
    return TRC_UNSET;
}

size_t trc_whole_number(const trc_job *job, const char *parameter) {
    const double number = trc_number(job, parameter);
    return number >= 0 ? (size_t)fmin(number, INT32_MAX / 4) : 0;
}

const char *trc_word(const trc_job *job, const char *parameter) {
    return trc_json_member_text(job->parameters, parameter);
}

/* Data */

static bool is_same_scope(trc_scope a, trc_scope b) {
    return a.tensor == b.tensor && a.worker == b.worker && a.mode == b.mode && a.first_step == b.first_step &&
           a.last_step == b.last_step && a.most_steps == b.most_steps && a.only_stored == b.only_stored;
}

/* Many rules ask for the same steps, again at each call, so the check takes over the first few long lists. */
static trc_status keep_if_long(trc_job *job, trc_scope scope, trc_parts parts) {
    if (parts.count < LEAST_KEPT_PARTS || job->check->kept_parts.count == MOST_KEPT_LISTS ||
        scope.tensor != TRC_NO_ID)
        return TRC_OK;
    TRC_TRY(TRC_ARRAY_ADD(&job->check->kept_parts, (trc_kept_parts){scope, parts}));
    job->allocations.count--;
    return TRC_OK;
}

trc_status trc_parts_in(trc_job *job, trc_scope scope, trc_parts *parts) {
    for (size_t i = 0; i < job->check->kept_parts.count; i++) {
        if (is_same_scope(job->check->kept_parts.items[i].scope, scope)) {
            *parts = job->check->kept_parts.items[i].parts;
            return TRC_OK;
        }
    }
    const trc_catalog *catalog = &job->trial->catalog;
    trc_ids ids = {0};
    const trc_status status = trc_scope_parts(catalog, scope, &ids);
    const trc_step_part **items = trc_job_allocate(job, ids.count, sizeof(const trc_step_part *));
    for (size_t i = 0; items != NULL && i < ids.count; i++)
        items[i] = &catalog->parts.items[ids.items[i]];
    *parts = (trc_parts){items, ids.count};
    free(ids.items);
    TRC_TRY(items != NULL ? status : TRC_NO_MEMORY);
    return keep_if_long(job, scope, *parts);
}

trc_status trc_need_history(trc_job *job, trc_scope scope, const trc_history **history) {
    TRC_TRY(take_turn(job));
    const bool is_shared = scope.tensor == job->check->lead_loss;
    TRC_TRY(trc_fetch_history(job->check->query, is_shared ? &job->check->shared : &job->fetches, scope,
                              history));
    for (size_t row = 0; row < (*history)->series.row_count; row++)
        job->outcome.met_damage |= (trc_flags_at(*history, row) & TRC_ROW_UNREADABLE) != 0;
    return TRC_OK;
}

trc_status trc_need_overview(trc_job *job, trc_scope scope, uint64_t statistics, size_t most_points,
                             const trc_overview **overview) {
    TRC_TRY(take_turn(job));
    TRC_TRY(trc_fetch_overview(job->check->query, &job->fetches, scope, statistics, most_points, overview));
    for (size_t point = 0; point < (*overview)->points.count; point++)
        job->outcome.met_damage |= ((*overview)->points.items[point].flags & TRC_ROW_UNREADABLE) != 0;
    return TRC_OK;
}

trc_status trc_need_bounds_of(trc_job *job, trc_scope scope, uint64_t statistics, trc_bounds *bounds) {
    statistics |= 1U << TRC_STAT_FLAGS;
    const trc_overview *overview = NULL;
    TRC_TRY(trc_fetch_bounds(job->check->query, &job->check->shared, scope, statistics, &overview));
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++) {
        const trc_extent extent = statistics >> statistic & 1
                                      ? trc_overview_cell(overview, statistic, scope.tensor, 0)
                                      : trc_extent_unknown();
        bounds->low.of[statistic] = extent.low;
        bounds->high.of[statistic] = extent.high;
    }
    job->outcome.met_damage |= (overview->flags_of[scope.tensor] & TRC_ROW_UNREADABLE) != 0;
    return TRC_OK;
}

trc_status trc_need_bounds(trc_job *job, trc_scope scope, trc_bounds *bounds) {
    return trc_need_bounds_of(job, scope, TRC_USUAL_BOUNDS, bounds);
}

trc_status trc_need_type(trc_job *job, trc_scope scope, const trc_value **type) {
    static const trc_value unknown;
    const trc_filter filter = {scope.mode, TRC_ANY_STEP, scope.worker, 0};
    TRC_TRY(trc_fetch_value(job->check->query, &job->fetches, scope.tensor, filter, TRC_WANT_TYPE, type));
    *type = *type != NULL ? *type : &unknown;
    return TRC_OK;
}

trc_status trc_need_value(trc_job *job, uint32_t tensor, const trc_step_part *part, const trc_value **value) {
    const trc_mode mode = job->trial->catalog.modes_share_steps ? part->step.mode : TRC_GLOBAL;
    const trc_filter filter = {mode, part->step.global, part->worker, 0};
    *value = NULL;
    TRC_TRY(take_turn(job));
    TRC_TRY(trc_fetch_value(job->check->query, &job->fetches, tensor, filter, TRC_WANT_ELEMENTS, value));
    *value = *value != NULL && (*value)->dtype != TRC_STRING ? *value : NULL;
    return TRC_OK;
}

trc_status trc_need_ops(trc_job *job, const trc_step_part *part, const cJSON **trace) {
    *trace = NULL;
    return trc_part_has_ops(&job->trial->catalog, part)
               ? trc_fetch_attached(job->check->query, &job->fetches, part, TRC_ATTACHED_OPS, trace)
               : TRC_OK;
}

/* Conclusions */

trc_phrase trc_when(const trc_job *job, const trc_step_part *part) {
    const trc_names *workers = &job->trial->catalog.workers;
    const bool has_mode = part->step.mode != TRC_GLOBAL;
    const bool has_others = workers->texts.count > 1;
    trc_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s%sstep %" PRId64 "%s%s",
             has_mode ? trc_mode_name(part->step.mode) : "", has_mode ? " " : "",
             trc_step_number(part->step, part->step.mode), has_others ? " on " : "",
             has_others ? workers->texts.items[part->worker] : "");
    return phrase;
}

#define SAY(job, sentences, format)                                                                          \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        (job)->outcome.lacks_memory |= trc_sentences_add((sentences), format, arguments) != TRC_OK;          \
        va_end(arguments);                                                                                   \
    } while (0)

void trc_fire(trc_job *job, trc_finding finding, const char *format, ...) {
    job->outcome.lacks_memory |= TRC_ARRAY_ADD(&job->outcome.findings, finding) != TRC_OK;
    if (!job->outcome.lacks_memory)
        SAY(job, &job->outcome.findings.items[job->outcome.findings.count - 1].sentences, format);
    for (const char *const *key = job->rule->members; key != NULL && *key != NULL; key++)
        trc_set_member(job, *key, (trc_json){.root = cJSON_CreateNull()});
}

void trc_set_member(trc_job *job, const char *key, trc_json value) {
    if (job->outcome.findings.count == 0) {
        trc_json_discard(&value);
        return;
    }
    cJSON **members = &job->outcome.findings.items[job->outcome.findings.count - 1].members;
    *members = *members != NULL ? *members : cJSON_CreateObject();
    cJSON_DeleteItemFromObjectCaseSensitive(*members, key);
    trc_json_add_named(&value, *members, key, value.root);
    job->outcome.lacks_memory |= value.failed;
}

void trc_set_text_member(trc_job *job, const char *key, const char *text) {
    if (text != NULL)
        trc_set_member(job, key, (trc_json){.root = cJSON_CreateString(text)});
}

void trc_advise(trc_job *job, const char *advice) {
    trc_set_text_member(job, "advice", advice);
    const size_t count = job->outcome.findings.count;
    if (job->outcome.advice == NULL && count > 0)
        job->outcome.advice = trc_json_member_text(job->outcome.findings.items[count - 1].members, "advice");
}

void trc_detail(trc_job *job, const char *format, ...) {
    if (job->outcome.findings.count > 0)
        SAY(job, &job->outcome.findings.items[job->outcome.findings.count - 1].sentences, format);
}

void trc_note(trc_job *job, const char *format, ...) {
    SAY(job, &job->outcome.notes, format);
}

trc_status trc_skip(trc_job *job) {
    job->outcome.is_evaluated = false;
    return TRC_OK;
}

trc_status trc_abstain(trc_job *job, const char *format, ...) {
    SAY(job, &job->outcome.reasons, format);
    return trc_skip(job);
}
