/* One verdict on a folder of runs. */
#include "check/report/report.h"

#include <stdlib.h>

/* So that a run that could not be opened has a place in every format, and is never passed. */
static void add_unopened(trc_json *json, cJSON *runs, const cJSON *run) {
    cJSON *report = trc_json_add_object(json, runs, NULL);
    trc_json_add_text_copy(json, report, "run", trc_report_text(run, "run"));
    trc_json_add_bool(json, report, "ok", false);
    trc_json_add_integer(json, report, "status", 2);
    trc_json_add_text(json, report, "summary", "No verdict: the run could not be opened.");
    trc_json_add_text_copy(json, report, "trial", trc_report_text(run, "run"));
    trc_json_add_bool(json, report, "strict", false);
    cJSON *result = trc_json_add_object(json, trc_json_add_array(json, report, "results"), NULL);
    trc_json_add_text(json, result, "rule", "Opening");
    trc_json_add_text(json, result, "outcome", "not_evaluated");
    trc_json_add_text(json, result, "level", "error");
    trc_json_add_bool(json, result, "requested", true);
    trc_json_add_text_copy(json, result, "reason", trc_report_text(run, "error"));
    trc_json_add_array(json, result, "findings");
}

static bool is_unopened(const cJSON *run) {
    return trc_json_member(run, "error") != NULL;
}

void trc_folder_report_make(trc_json *json, const cJSON *runs) {
    static const char *const phrases[] = {"failed", "with no verdict", "with warnings", "not fully judged",
                                          "passed"};
    const cJSON *first = runs != NULL ? runs->child : NULL;
    size_t counts[TRC_STANDINGS] = {0};
    size_t total = 0;
    for (const cJSON *run = first; run != NULL; run = run->next, total++)
        counts[is_unopened(run) ? TRC_LACKS_VERDICT : trc_report_standing(run)]++;

    trc_prose details = {0};
    trc_standing worst = TRC_PASSES;
    trc_prose_add(&details, "%s", trc_counted(total, "run").text);
    for (trc_standing standing = TRC_FAILS; standing <= TRC_PASSES; standing++) {
        if (counts[standing] == 0)
            continue;
        trc_prose_add(&details, ", %zu %s", counts[standing], phrases[standing]);
        worst = standing < worst ? standing : worst;
    }
    trc_report_add_verdict(json, worst, &details);
    free(details.bytes.items);

    cJSON *reports = trc_json_add_array(json, json->root, "runs");
    for (const cJSON *run = first; run != NULL; run = run->next) {
        if (is_unopened(run))
            add_unopened(json, reports, run);
        else
            trc_json_add_copy(json, reports, NULL, run);
    }
}
