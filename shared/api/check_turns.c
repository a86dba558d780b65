/* A round is one report's worth of turns. It runs the rules in groups: each that has a baseline by itself, on
 * one stretch of that after another, and last all the rest together. */
#include "api/check_turns.h"

#include "api/methods.h"
#include "check/engine/check.h"
#include "check/engine/checklist.h"
#include "check/report/report.h"
#include "load/loaders.h"

/* In seconds. The most is for a clock that jumps. */
static const double LEAST_PAUSE = 0.5, MOST_PAUSE = 300;
/* So that following a long run takes a fifth of a core at most. */
static const double PAUSE_PER_WORK = 4;
/* A job that is run again deletes its folder a little before it writes the new one. */
static const double LONGEST_ABSENCE = 60;

/* What the turn before has asked the host for. */
typedef enum { NOTHING, BASELINE_NAMES, MATCHES, BASELINE_STATISTICS, OWN_RESULTS, PAUSE } awaited;

typedef struct {
    trc_call *call;
    trc_json *answer;
    cJSON *state;
    const cJSON *reply;
    double now;
} turn;

static turn turn_of(trc_call *call, trc_json *answer) {
    return (turn){call, answer, cJSON_GetObjectItemCaseSensitive(call->arguments, "state"),
                  trc_json_member(call->arguments, "reply"), trc_json_member_number(call->arguments, "now")};
}

/* The state */

static cJSON *member(const turn *self, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(self->state, key);
}

/* NaN if it has not been set. */
static double number(const turn *self, const char *key) {
    return trc_json_member_number(self->state, key);
}

static cJSON *without(turn *self, const char *key) {
    cJSON_DeleteItemFromObjectCaseSensitive(self->state, key);
    return self->state;
}

static void set_number(turn *self, const char *key, double value) {
    trc_json_add_number(self->answer, without(self, key), key, value);
}

static bool awaits(const turn *self, awaited what) {
    return number(self, "awaits") == (double)what;
}

/* The rules that are next to run. */
static const cJSON *group(const turn *self) {
    return trc_json_first(self->state, "groups");
}

static const cJSON *first_rule(const turn *self) {
    return group(self) != NULL ? group(self)->child : NULL;
}

static const cJSON *baseline_of(const cJSON *rule) {
    return trc_json_member(rule, "baseline");
}

/* Needs */

static cJSON *need(turn *self, awaited what) {
    static const char *const kinds[] = {"nextRound", "baseline", "matches", "baseline", "ownRules", "pause"};
    set_number(self, "awaits", what);
    cJSON *added = trc_json_add_object(self->answer, self->answer->root, "need");
    trc_json_add_text(self->answer, added, "kind", kinds[what]);
    return added;
}

static void need_pause(turn *self, double seconds) {
    trc_json_add_number(self->answer, need(self, PAUSE), "seconds",
                        fmin(fmax(seconds, LEAST_PAUSE), MOST_PAUSE));
}

static void need_matches(turn *self, const cJSON *baseline_name) {
    const trc_trial *trial = self->call->trial;
    trc_json *json = self->answer;
    cJSON *added = need(self, MATCHES);
    trc_names set = {0};
    for (const cJSON *own = trc_json_first(self->state, "patterns"); cJSON_IsString(own); own = own->next)
        json->failed |= trc_names_add(&set, own->valuestring, NULL) != TRC_OK;
    for (size_t i = 0; i < trial->collections.members.count; i++) {
        const trc_names *patterns = &trial->collections.members.items[i].patterns;
        for (size_t j = 0; j < patterns->texts.count; j++)
            json->failed |= trc_names_add(&set, patterns->texts.items[j], NULL) != TRC_OK;
    }
    cJSON *patterns = trc_json_add_array(json, added, "patterns");
    for (size_t i = 0; i < set.texts.count; i++)
        trc_json_add_text_copy(json, patterns, NULL, set.texts.items[i]);
    trc_names_release(&set);

    trc_json_add_names(json, added, "names", &trial->catalog.tensor_names);
    cJSON *names = cJSON_GetObjectItemCaseSensitive(added, "names");
    for (const cJSON *name = baseline_name; name != NULL; name = name->next)
        if (cJSON_IsString(name) &&
            trc_names_find(&trial->catalog.tensor_names, name->valuestring) == TRC_NO_ID)
            trc_json_add_text(json, names, NULL, name->valuestring);
}

/* `step` is NULL for the first stretch. */
static void need_statistics(turn *self, const cJSON *step, int64_t compared) {
    set_number(self, "compared", (double)compared);
    cJSON *request = trc_json_add_object(self->answer, need(self, BASELINE_STATISTICS), "request");
    trc_json_add_text(self->answer, request, "method", "baselineStatistics");
    const cJSON *worker = trc_json_member(trc_json_member(first_rule(self), "parameters"), "worker");
    if (worker != NULL)
        trc_json_add_copy(self->answer, request, "worker", worker);
    if (step != NULL)
        trc_json_add_copy(self->answer, request, "step", step);
}

static void begin_group(turn *self) {
    const cJSON *baseline = baseline_of(first_rule(self));
    if (baseline == NULL) {
        need_matches(self, NULL);
        return;
    }
    cJSON *added = need(self, BASELINE_NAMES);
    trc_json_add_copy(self->answer, added, "open", baseline);
    trc_json_add_text(self->answer, trc_json_add_object(self->answer, added, "request"), "method",
                      "tensorNames");
}

/* Rounds */

static void take_checklist(turn *self, const cJSON *checklist) {
    trc_json *json = self->answer;
    cJSON *groups = trc_json_add_array(json, self->state, "groups");
    const cJSON *rules = trc_json_first(checklist, "rules");
    for (const cJSON *rule = rules; rule != NULL; rule = rule->next)
        if (baseline_of(rule) != NULL)
            trc_json_add_copy(json, trc_json_add_array(json, groups, NULL), NULL, rule);
    cJSON *rest = trc_json_add_array(json, groups, NULL);
    for (const cJSON *rule = rules; rule != NULL; rule = rule->next)
        if (baseline_of(rule) == NULL)
            trc_json_add_copy(json, rest, NULL, rule);
    trc_json_add_copy(json, self->state, "patterns", trc_json_member(checklist, "patterns"));
    trc_json_add_copy(json, self->state, "strict", trc_json_member(checklist, "strict"));
}

static trc_status begin_round(turn *self) {
    const trc_trial *trial = self->call->trial;
    const double fingerprint = trc_run_fingerprint(trial);
    const bool has_changed = number(self, "fingerprint") != fingerprint;
    const bool has_grown =
        cJSON_IsTrue(member(self, "hasGrown")) || (has_changed && member(self, "fingerprint") != NULL);
    const double last_growth = has_changed ? self->now : number(self, "lastGrowth");

    trc_json *json = self->answer;
    self->state = trc_json_add_object(json, json->root, "state");
    if (trc_call_flag(self->call, "follow")) {
        trc_json_add_bool(json, self->state, "hasGrown", has_grown);
        trc_json_add_bool(json, self->state, "hadEnded", trial->ended);
        set_number(self, "lastGrowth", last_growth);
        set_number(self, "fingerprint", fingerprint);
        set_number(self, "began", self->now);
    }
    set_number(self, "replacements", trial->replacements);
    trc_json_add_array(json, self->state, "results");

    trc_json checklist = trc_json_begin();
    const trc_status status = trc_checklist_make(self->call->arguments, &checklist, &self->call->error);
    if (status == TRC_OK) {
        take_checklist(self, checklist.root);
        begin_group(self);
    }
    trc_json_discard(&checklist);
    return status;
}

static trc_status end_round(turn *self) {
    const trc_trial *trial = self->call->trial;
    /* A round that has met another run's files half way has judged some of each. */
    if (number(self, "replacements") != trial->replacements) {
        need(self, NOTHING);
        return TRC_OK;
    }
    if (trc_json_first(self->state, "results") == NULL)
        return TRC_FAIL(&self->call->error, TRC_BAD_ARGUMENT,
                        "No rule is left to run. Name one, or keep the defaults.");
    trc_json report = {.root = trc_json_add_object(self->answer, self->answer->root, "report")};
    trc_report_make(&report, trc_trial_address(trial), member(self, "results"),
                    cJSON_IsTrue(member(self, "strict")));
    self->answer->failed |= report.failed;
    const bool has_ended =
        cJSON_IsTrue(member(self, "hadEnded")) && number(self, "fingerprint") == trc_run_fingerprint(trial);
    if (trc_call_flag(self->call, "follow") && !has_ended && trc_report_standing(report.root) != TRC_FAILS)
        need_pause(self, PAUSE_PER_WORK * (self->now - number(self, "began")));
    return TRC_OK;
}

static trc_status take_results(turn *self) {
    int64_t compared = 0;
    if (trc_check_query_wants_more(self->call->query, &compared)) {
        need_statistics(self, trc_json_member(self->reply, "next"), compared);
        return TRC_OK;
    }
    trc_check_query_add_results(self->call->query, self->answer, member(self, "results"));
    cJSON_DeleteItemFromArray(member(self, "groups"), 0);
    without(self, "matches");
    if (group(self) != NULL)
        begin_group(self);
    else if (trc_call_flag(self->call, "hasOwnRules"))
        need(self, OWN_RESULTS);
    else
        return end_round(self);
    return TRC_OK;
}

/* Turns */

/* A collection whose pattern is not valid only lacks members, which "info" tells of. */
static trc_status check_patterns(const turn *self) {
    for (const cJSON *match = trc_json_first(self->call->arguments, "reply"); match != NULL;
         match = match->next) {
        const char *error = trc_json_member_text(match, "error");
        for (const cJSON *own = trc_json_first(self->state, "patterns"); error != NULL && own != NULL;
             own = own->next)
            if (cJSON_Compare(own, trc_json_member(match, "pattern"), true))
                return TRC_FAIL(&self->call->error, TRC_BAD_ARGUMENT, "%s", error);
    }
    return TRC_OK;
}

static trc_status run_group(const turn *self, const cJSON *matches, const cJSON *baseline) {
    trc_call *call = self->call;
    TRC_TRY(trc_call_keep_payload(call));
    trc_check check = {.baseline = baseline,
                       .baseline_rows = call->payload,
                       .follows = trc_call_flag(call, "follow") || trc_call_flag(call, "running"),
                       .has_grown = cJSON_IsTrue(member(self, "hasGrown")),
                       .now = self->now,
                       .last_growth = number(self, "lastGrowth")};
    (void)trc_json_read_integer(member(self, "compared"), &check.compared);
    return trc_call_set_query(call, trc_check_query_new(call->trial, group(self), matches, &check));
}

trc_status trc_check_turn_start(trc_call *call) {
    const turn self = turn_of(call, NULL);
    if (awaits(&self, PAUSE)) {
        const bool is_gone = self.now - number(&self, "absentSince") > LONGEST_ABSENCE;
        call->tolerated = is_gone ? TRC_OK : TRC_NOT_A_TRIAL;
        return trc_call_start_refresh(call);
    }
    if (awaits(&self, BASELINE_STATISTICS))
        return run_group(&self, member(&self, "matches"), self.reply);
    if (!awaits(&self, MATCHES))
        return TRC_OK;
    TRC_TRY(check_patterns(&self));
    return baseline_of(first_rule(&self)) == NULL ? run_group(&self, self.reply, NULL) : TRC_OK;
}

static trc_status go_on(turn *self) {
    const bool has_queried = self->call->query != NULL;
    if (awaits(self, PAUSE) && has_queried) {
        need(self, NOTHING);
    } else if (awaits(self, PAUSE)) {
        set_number(self, "absentSince", fmin(number(self, "absentSince"), self->now));
        need_pause(self, LEAST_PAUSE);
    } else if (has_queried) {
        return take_results(self);
    } else if (awaits(self, BASELINE_NAMES)) {
        need_matches(self, trc_json_first(self->reply, "names"));
    } else if (awaits(self, MATCHES)) {
        trc_json_add_copy(self->answer, self->state, "matches", self->reply);
        need_statistics(self, NULL, 0);
    } else {
        for (const cJSON *result = cJSON_GetArrayItem(self->reply, 0); result != NULL; result = result->next)
            trc_json_add_copy(self->answer, member(self, "results"), NULL, result);
        return end_round(self);
    }
    return TRC_OK;
}

trc_status trc_check_turn_answer(trc_call *call, trc_json *json) {
    turn self = turn_of(call, json);
    if (self.state == NULL || awaits(&self, NOTHING))
        return begin_round(&self);
    if (!cJSON_IsArray(member(&self, "results")) || (self.reply == NULL && !awaits(&self, PAUSE)))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A check goes on from its last state, with a reply.");
    TRC_TRY(go_on(&self));
    if (trc_json_member(json->root, "need") != NULL)
        trc_json_add_copy(json, json->root, "state", self.state);
    return TRC_OK;
}
