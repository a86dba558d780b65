/* The two forms for people: what needs attention in full, and then the rest by name. */
#include "check/report/report.h"

#include "base/scoped.h"

#include <stdlib.h>
#include <string.h>

/* Of the runs that went wrong in one way: how many are reported in full, and how many are named. */
enum { MOST_IN_FULL = 3, MOST_NAMED = 30 };

typedef struct {
    trc_style body, symptom;
    const char *title, *after_title, *before_heading, *before_symptom, *after_heading;
} layout;

static void add_names(trc_prose *out, const cJSON *report, trc_standing standing, const char *label,
                      const layout *form) {
    size_t count = 0;
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next) {
        if (trc_result_standing(result, false) != standing)
            continue;
        trc_prose_add(out, "%s", count++ == 0 ? label : ", ");
        trc_prose_add_escaped(out, trc_report_text(result, "rule"), form->body.escape);
    }
    trc_prose_add(out, "%s", count > 0 ? ".\n" : "");
}

static void add_report(trc_prose *out, const cJSON *report, const layout *form) {
    static const char *const headings[TRC_STANDINGS] = {"Error",         "Not evaluated", "Warning",
                                                        "Not evaluated", "Passed",        "Not evaluated"};
    trc_prose_add(out, "%s", form->title);
    trc_prose_add_escaped(out, trc_report_text(report, "trial"), form->body.escape);
    trc_prose_add(out, "%s", form->after_title);
    trc_prose_add_escaped(out, trc_report_text(report, "summary"), form->body.escape);
    trc_prose_add(out, "\n");
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next) {
        const trc_standing standing = trc_result_standing(result, false);
        if (standing >= TRC_PASSES && trc_json_first(result, "notes") == NULL)
            continue;
        const bool is_symptom = trc_json_member_text(result, "symptomOf") != NULL;
        trc_prose_add(out, "\n%s%s: ", is_symptom ? form->before_symptom : form->before_heading,
                      headings[standing]);
        trc_prose_add_escaped(out, trc_report_text(result, "rule"), form->body.escape);
        trc_prose_add(out, "%s", is_symptom ? ", which may follow from " : "");
        trc_prose_add_escaped(out, trc_report_text(result, "symptomOf"), form->body.escape);
        trc_prose_add(out, "%s", form->after_heading);
        trc_result_add_body(out, result, is_symptom ? &form->symptom : &form->body);
    }
    if (trc_json_member(report, "run") != NULL)
        return;
    add_names(out, report, TRC_PASSES, "\nPassed: ", form);
    add_names(out, report, TRC_DOES_NOT_APPLY,
              "\nDid not apply (ask for one by name to learn what it needs): ", form);
}

/* The runs that are in a group. */
typedef struct {
    trc_names runs;
    trc_ids groups;  /* by run */
    trc_ids in_full; /* by group: how many have been reported */
} membership;

static void membership_release(membership *self) {
    trc_names_release(&self->runs);
    free(self->groups.items);
    free(self->in_full.items);
}

static trc_status gather_members(membership *self, const cJSON *report) {
    for (const cJSON *group = trc_json_first(report, "troubles"); group != NULL; group = group->next) {
        for (const cJSON *name = trc_json_first(group, "runs"); cJSON_IsString(name); name = name->next) {
            uint32_t id = 0;
            TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&self->runs, &self->groups, name->valuestring, &id));
            self->groups.items[id] = (uint32_t)self->in_full.count;
        }
        TRC_TRY(TRC_ARRAY_ADD(&self->in_full, 0));
    }
    return TRC_OK;
}

/* False once enough of its group have had theirs. */
static bool take_turn(membership *self, const char *run) {
    const uint32_t id = trc_names_find(&self->runs, run);
    const uint32_t group = id < self->groups.count ? self->groups.items[id] : TRC_NO_ID;
    return group >= self->in_full.count || self->in_full.items[group]++ < MOST_IN_FULL;
}

/* Those that need attention, the worst first, and only the worst few of each group. */
static void add_runs(trc_prose *out, const cJSON *report, const layout *form) {
    TRC_SCOPED(membership) members = {0};
    if (gather_members(&members, report) != TRC_OK) {
        out->failed = true;
        return;
    }
    size_t left_out = 0;
    for (trc_standing standing = TRC_FAILS; standing < TRC_PASSES; standing++) {
        for (const cJSON *run = trc_json_first(report, "runs"); run != NULL; run = run->next) {
            if (trc_report_standing(run) != standing)
                continue;
            if (!take_turn(&members, trc_report_text(run, "run"))) {
                left_out++;
                continue;
            }
            add_report(out, run, form);
            trc_prose_add(out, "\n");
        }
    }
    if (left_out > 0)
        trc_prose_add(
            out, "Not shown in full: %s that went wrong in the same ways. Check one with --run NAME.\n\n",
            trc_counted(left_out, "more run").text);
}

static void add_troubles(trc_prose *out, const cJSON *report, const layout *form) {
    for (const cJSON *group = trc_json_first(report, "troubles"); group != NULL; group = group->next) {
        trc_prose_add_escaped(out, trc_report_text(group, "message"), form->body.escape);
        trc_prose_add(out, "\n%s", form->body.bullet);
        size_t count = 0;
        for (const cJSON *name = trc_json_first(group, "runs"); cJSON_IsString(name); name = name->next) {
            if (count++ >= MOST_NAMED)
                continue;
            trc_prose_add(out, "%s", count > 1 ? ", " : "");
            trc_prose_add_escaped(out, name->valuestring, form->body.escape);
        }
        if (count > MOST_NAMED)
            trc_prose_add(out, " and %zu more", count - MOST_NAMED);
        trc_prose_add(out, "\n\n");
    }
}

void trc_report_as_text(const cJSON *report, trc_prose *out) {
    static const layout form = {
        {NULL, "  ", "    ", 3, false}, {NULL, "    ", "      ", 1, true}, "", "\n", "", "  ", "\n"};
    if (trc_json_member(report, "runs") == NULL) {
        add_report(out, report, &form);
        return;
    }
    add_runs(out, report, &form);
    add_troubles(out, report, &form);
    trc_prose_add_escaped(out, trc_report_text(report, "summary"), NULL);
    trc_prose_add(out, "\n");
}

static const char *escape_for_markdown(char character) {
    static const char specials[] = "\\`*_[]<>|~&$@#";
    static const char *const escapes[] = {"\\\\", "\\`", "\\*", "\\_",   "\\[", "\\]",   "&lt;",
                                          "&gt;", "\\|", "\\~", "&amp;", "\\$", "&#64;", "\\#"};
    const char *found = strchr(specials, character);
    return found != NULL ? escapes[found - specials] : NULL;
}

void trc_report_as_markdown(const cJSON *report, trc_prose *out) {
    static const layout form = {{escape_for_markdown, "- ", "  - ", 5, false},
                                {escape_for_markdown, "- ", "  - ", 1, true},
                                "## trialscope check: ",
                                "\n\n",
                                "### ",
                                "#### ",
                                "\n\n"};
    if (trc_json_member(report, "runs") == NULL) {
        add_report(out, report, &form);
        return;
    }
    trc_prose_add(out, "# ");
    trc_prose_add_escaped(out, trc_report_text(report, "summary"), escape_for_markdown);
    trc_prose_add(out, "\n\n");
    add_troubles(out, report, &form);
    add_runs(out, report, &form);
}
