/* A run is in the gravest group that fits it, and each group is compared with the runs that are left. So what
 * is said of "the others" is true of them, and a run that diverged does not count against a rule on spikes.
 */
#include "sweep/troubles.h"

#include "base/decimal.h"
#include "check/engine/rule.h"
#include "check/report/standing.h"
#include "sweep/separation.h"
#include "sweep/verdict.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *trouble;
    bool has_failure;
    size_t place; /* of its rule in the table, which has causes first */
} trouble_kind;

typedef struct {
    const trc_settings *settings;
    trc_names troubles;
    TRC_ARRAY(trouble_kind) kinds;
    trc_run_side *sides;
    size_t compared; /* the runs that are left */
    size_t judged;
} grouping;

static const cJSON *verdict_of(const grouping *self, size_t run) {
    return trc_json_member(self->settings->runs.items[run], "verdict");
}

static bool stands(const cJSON *verdict, const char *standing) {
    return strcmp(trc_report_text(verdict, "standing"), standing) == 0;
}

static size_t place_of(const cJSON *verdict) {
    const trc_rule *rule = trc_rule_find(trc_report_text(verdict, "rule"));
    size_t place = 0;
    while (trc_rules[place] != NULL && trc_rules[place] != rule)
        place++;
    return place;
}

static int compare_kinds(const void *left, const void *right) {
    const trouble_kind *a = left;
    const trouble_kind *b = right;
    if (a->has_failure != b->has_failure)
        return a->has_failure ? -1 : 1;
    return a->place != b->place ? (a->place < b->place ? -1 : 1) : strcmp(a->trouble, b->trouble);
}

static trc_status list_kinds(grouping *self) {
    for (size_t run = 0; run < self->settings->runs.count; run++) {
        const cJSON *verdict = verdict_of(self, run);
        const char *trouble = trc_report_text(verdict, "trouble");
        if (trouble[0] == '\0' && (verdict == NULL || stands(verdict, "no_verdict")))
            continue;
        self->sides[run] = TRC_SPARED;
        self->judged++;
        if (trouble[0] == '\0')
            continue;
        uint32_t id = 0;
        TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&self->troubles, &self->kinds, trouble, &id));
        trouble_kind *kind = &self->kinds.items[id];
        const size_t place = place_of(verdict);
        *kind = (trouble_kind){trouble, kind->has_failure || stands(verdict, "failed"),
                               kind->trouble != NULL && kind->place < place ? kind->place : place};
    }
    self->compared = self->judged;
    if (self->kinds.count > 1)
        qsort(self->kinds.items, self->kinds.count, sizeof *self->kinds.items, compare_kinds);
    return TRC_OK;
}

/* Of the runs that are left, those with either trouble. `other` may be NULL. Gives how many. */
static size_t choose(grouping *self, const char *trouble, const char *other) {
    size_t count = 0;
    for (size_t run = 0; run < self->settings->runs.count; run++) {
        if (self->sides[run] == TRC_NOT_COMPARED)
            continue;
        const cJSON *verdict = verdict_of(self, run);
        const bool is_affected = trc_verdict_has_trouble(verdict, trouble) ||
                                 (other != NULL && trc_verdict_has_trouble(verdict, other));
        self->sides[run] = is_affected ? TRC_AFFECTED : TRC_SPARED;
        count += is_affected;
    }
    return count;
}

/* Words */

static const char *const RELATIONS[] = {"=", "≥", "≤", "≠"};

static bool is_of_value(const trc_condition *condition) {
    return condition->relation == TRC_EQUALS || condition->relation == TRC_DIFFERS;
}

static void add_conditions(trc_prose *out, const trc_separation *separation) {
    for (size_t i = 0; i < separation->count && i < TRC_MOST_CONDITIONS; i++) {
        const trc_condition *each = &separation->conditions[i];
        trc_prose_add(out, "%s%s %s ",
                      i == 0                      ? ""
                      : i + 1 < separation->count ? ", "
                                                  : " and ",
                      each->setting, RELATIONS[each->relation]);
        char bound[TRC_DECIMAL_SIZE];
        if (is_of_value(each))
            trc_prose_add_setting(out, each->value);
        else
            trc_prose_append(out, bound, trc_decimal_write(each->bound, bound));
    }
}

static void add_share(trc_prose *out, const grouping *self, size_t count) {
    if (self->compared < self->judged && self->compared == 1)
        trc_prose_add(out, "The other run");
    else if (self->compared < self->judged)
        trc_prose_add(out, "%zu of the other %zu", count, self->compared);
    else if (self->judged < self->settings->runs.count)
        trc_prose_add(out, "%zu of the %zu with a verdict", count, self->compared);
    else
        trc_prose_add(out, "%zu of %zu", count, self->compared);
}

static void add_message(trc_prose *out, const grouping *self, const char *trouble, size_t count,
                        const trc_separation *separation) {
    add_share(out, self, count);
    trc_prose_add(out, " %s", trouble);
    const size_t rest = self->compared - count - separation->spared;
    if (separation->spared > 0) {
        trc_prose_add(out, ": %zu of the %zu with ", count, count + separation->spared);
        add_conditions(out, separation);
        trc_prose_add(out, ", and none of the other %zu", rest);
    } else if (separation->count > 0) {
        trc_prose_add(out, ", %swith ", count == 1 ? "" : count == 2 ? "both " : "all ");
        add_conditions(out, separation);
        trc_prose_add(out, rest == 1                       ? "; the other did not"
                           : self->compared < self->judged ? "; none of the rest did"
                                                           : "; none of the others did");
    }
    trc_prose_add(out, ".");
}

/* Groups */

static void list_conditions(trc_json *json, cJSON *list, const trc_separation *separation) {
    for (size_t i = 0; separation->spared == 0 && i < separation->count; i++) {
        const trc_condition *each = &separation->conditions[i];
        cJSON *condition = trc_json_add_object(json, list, NULL);
        trc_json_add_text_copy(json, condition, "setting", each->setting);
        trc_json_add_text(json, condition, "relation", RELATIONS[each->relation]);
        if (is_of_value(each))
            trc_json_add_copy(json, condition, "value", each->value);
        else
            trc_json_add_number(json, condition, "value", each->bound);
    }
}

/* Of the chosen runs, which are then no longer compared. */
static void add_group(trc_json *json, cJSON *group, grouping *self, const char *trouble,
                      const trc_separation *separation) {
    trc_json_add_text_copy(json, group, "trouble", trouble);
    cJSON *names = trc_json_add_array(json, group, "runs");
    size_t count = 0;
    bool has_failure = false;
    for (size_t run = 0; run < self->settings->runs.count; run++) {
        if (self->sides[run] != TRC_AFFECTED)
            continue;
        self->sides[run] = TRC_NOT_COMPARED;
        count++;
        has_failure |= stands(verdict_of(self, run), "failed");
        trc_json_add_text_copy(json, names, NULL, trc_report_text(self->settings->runs.items[run], "name"));
    }
    trc_json_add_text(json, group, "level", has_failure ? "error" : "warning");
    trc_prose message = {0};
    add_message(&message, self, trouble, count, separation);
    trc_json_add_text_copy(json, group, "message", trc_prose_text(&message));
    json->failed |= message.failed;
    trc_prose_release(&message);
    list_conditions(json, trc_json_add_array(json, group, "conditions"), separation);
    self->compared -= count;
}

static bool is_exact(const trc_separation *separation) {
    return separation->count > 0 && separation->spared == 0;
}

/* Too high a rate makes some runs diverge, and others overflow before a rise can be seen. They are one group
 * if one setting accounts for them all, unless another accounts for the first kind. */
static trc_status try_as_blow_up(grouping *self, size_t count, const char **trouble,
                                 trc_separation *separation) {
    const char *diverged = trc_trouble_of_divergence();
    const char *non_finite = trc_trouble_of_non_finite();
    if (strcmp(*trouble, diverged) != 0 && strcmp(*trouble, non_finite) != 0)
        return TRC_OK;
    trc_separation joint = {0};
    if (choose(self, diverged, non_finite) > count)
        TRC_TRY(trc_separate(self->settings, self->sides, &joint));
    const bool are_alike =
        is_exact(&joint) && (!is_exact(separation) ||
                             strcmp(separation->conditions[0].setting, joint.conditions[0].setting) == 0);
    if (!are_alike) {
        choose(self, *trouble, NULL);
        return TRC_OK;
    }
    const size_t diverged_count = choose(self, diverged, NULL);
    *trouble =
        choose(self, diverged, non_finite) > diverged_count ? "diverged or turned non-finite" : diverged;
    *separation = joint;
    return TRC_OK;
}

static trc_status add_groups(trc_json *json, cJSON *list, grouping *self) {
    TRC_TRY(list_kinds(self));
    for (size_t i = 0; i < self->kinds.count; i++) {
        const char *trouble = self->kinds.items[i].trouble;
        const size_t count = choose(self, trouble, NULL);
        if (count == 0)
            continue;
        trc_separation separation;
        TRC_TRY(trc_separate(self->settings, self->sides, &separation));
        TRC_TRY(try_as_blow_up(self, count, &trouble, &separation));
        add_group(json, trc_json_add_object(json, list, NULL), self, trouble, &separation);
    }
    return TRC_OK;
}

trc_status trc_troubles_add(trc_json *json, cJSON *list, const trc_settings *settings) {
    grouping self = {.settings = settings, .sides = calloc(settings->runs.count + 1, sizeof *self.sides)};
    const trc_status status = self.sides != NULL ? add_groups(json, list, &self) : TRC_NO_MEMORY;
    trc_names_release(&self.troubles);
    free(self.kinds.items);
    free(self.sides);
    return status;
}
