/* trialscope check */
#include "check/report/report.h"
#include "command/check/checker.h"
#include "command/check/delivery.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"
#include "sweep/groups.h"
#include "sweep/verdict.h"

#include <string.h>

enum { DEFAULT_WAIT_SECONDS = 300 };
static const double POLL_SECONDS = 0.25;

/* A job that was started beside the check may not have made its folder yet. */
static trc_status wait_for_run(trc_command *command, trc_picked *picked, trc_reader *reader) {
    const char *location = trc_given_text(command, "trial");
    const double seconds = trc_given_number(command, "wait", DEFAULT_WAIT_SECONDS);
    const double deadline = trc_host_now(command->host) + seconds;
    for (bool is_first = true;; is_first = false) {
        trc_status status = trc_pick_one_run(command, location, "--follow", picked);
        const bool matches_none = status == TRC_NOT_FOUND;
        if (status == TRC_OK)
            status = trc_reader_open(command, &picked->single->location.source, reader);
        if (!(matches_none || status == TRC_NOT_A_TRIAL) || trc_host_now(command->host) >= deadline)
            return status;
        trc_reader_release(reader);
        trc_picked_release(picked);
        if (is_first)
            trc_tell(command, "Waiting up to %.0f s for a job to start %s.", seconds, location);
        trc_host_sleep(command->host, POLL_SECONDS);
    }
}

static trc_status follow(trc_command *command, const trc_check_options *options, trc_json *report) {
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_SCOPED(trc_reader) reader = {0};
    TRC_TRY(wait_for_run(command, &picked, &reader));
    return trc_check_run(&reader, &picked.single->location, options, report);
}

static trc_status check_one(trc_reader *reader, const char *run, trc_json *report, void *options) {
    TRC_SCOPED(trc_progress) reads = trc_progress_begin(reader->command, "Checking", NULL);
    reader->progress = run == NULL ? &reads : NULL;
    const trc_status status = trc_check_run(reader, (const trc_location *)reader->source, options, report);
    reader->progress = NULL;
    if (status != TRC_OK || run == NULL)
        return status;
    TRC_SCOPED(trc_answer) settings = {0};
    TRC_TRY(TRC_ASK(reader, &settings, "hyperparameters", {0}));
    if (trc_json_first(settings.json, "values") != NULL)
        trc_json_add_copy(report, report->root, "hyperparameters", trc_json_member(settings.json, "values"));
    return TRC_OK;
}

static trc_status add_troubles(trc_json *report) {
    TRC_SCOPED(trc_json) json = trc_json_begin();
    cJSON *judged = trc_json_add_array(&json, json.root, "runs");
    for (const cJSON *run = trc_json_first(report->root, "runs"); run != NULL; run = run->next) {
        cJSON *entry = trc_json_add_object(&json, judged, NULL);
        trc_json_add_text(&json, entry, "name", trc_json_member_text(run, "run"));
        trc_json_add_members(&json, trc_json_add_object(&json, entry, "hyperparameters"),
                             trc_json_member(run, "hyperparameters"));
        trc_verdict_add(&json, trc_json_add_object(&json, entry, "verdict"), run);
    }
    TRC_TRY(json.failed ? TRC_NO_MEMORY : trc_groups_add(&json, json.root, judged));
    trc_json_add_copy(report, report->root, "troubles", trc_json_member(json.root, "troubles"));
    return TRC_OK;
}

static trc_status check_picked(trc_command *command, trc_check_options *options, trc_json *report) {
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_TRY(trc_pick_runs(command, trc_given_text(command, "trial"),
                          strcmp(trc_report_format(command), "json") == 0, &picked));
    TRC_SCOPED(trc_progress) runs = trc_progress_begin(command, "Checking", "runs");
    const trc_run_visitor visitor = {check_one, .context = options, .needs_all = true, .progress = &runs};
    TRC_SCOPED(trc_json) outcomes = {0};
    TRC_TRY(trc_visit_runs(&picked, &visitor, &outcomes));
    if (picked.single != NULL) {
        trc_json_add_members(report, report->root, outcomes.root);
    } else {
        trc_folder_report_make(report, trc_json_member(outcomes.root, "runs"));
        TRC_TRY(add_troubles(report));
    }
    return report->failed ? TRC_NO_MEMORY : TRC_OK;
}

static trc_status check(trc_command *command) {
    TRC_SCOPED(trc_check_options) options = {0};
    TRC_TRY(trc_check_options_read(command, &options));
    TRC_SCOPED(trc_json) report = trc_json_begin();
    TRC_TRY(options.follows ? follow(command, &options, &report) : check_picked(command, &options, &report));
    return trc_deliver_report(command, report.root);
}

static const trc_option check_options[] = {
    TRC_DATA_OPTIONS,
    TRC_RULE_OPTIONS,
    {"--follow", "check a running job until a rule fails or the run ends", .kind = TRC_OPTION_FLAG},
    {"--wait <seconds>", "with --follow, how long to wait for the trial to appear (default: 300)",
     .kind = TRC_OPTION_INTEGER, .most = 1000000000},
    TRC_REPORT_OPTIONS,
    {0},
};

const trc_subcommand trc_check_subcommand = {
    "check", "name the first thing that went wrong, and fail if anything did", check_options, check};
