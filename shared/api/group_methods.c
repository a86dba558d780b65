/* Methods that set runs side by side. They read nothing, and answer for a trial that has not been loaded. */
#include "api/methods.h"

#include "sweep/groups.h"
#include "sweep/verdict.h"

/* verdict {report} */

static trc_status answer_verdict(trc_call *call, trc_json *json) {
    trc_verdict_add(json, json->root, trc_json_member(call->arguments, "report"));
    return TRC_OK;
}

/* groupRuns {runs} */

static trc_status answer_group_runs(trc_call *call, trc_json *json) {
    const cJSON *runs = trc_json_member(call->arguments, "runs");
    bool are_runs = cJSON_IsArray(runs);
    for (const cJSON *run = are_runs ? runs->child : NULL; run != NULL; run = run->next)
        are_runs &= trc_json_member_text(run, "name") != NULL;
    if (!are_runs)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "Give a list of runs, each with a name.");
    return trc_groups_add(json, json->root, runs);
}

const trc_method trc_group_methods[] = {
    {"verdict", NULL, answer_verdict},
    {"groupRuns", NULL, answer_group_runs},
    {NULL, NULL, NULL},
};
