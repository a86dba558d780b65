/* `trialscope index`: builds or extends a trial's digest. The host's threads measure the steps. */
#include "command/index/indexer.h"

#include "command/framework/disk_store.h"
#include "command/framework/numbers.h"
#include "command/framework/options.h"
#include "command/framework/output.h"
#include "command/framework/survey.h"
#include "command/index/rivals.h"

#include <math.h>

static trc_status run_on_threads(trc_indexer *indexer, trc_guarded_store *guarded) {
    trc_command *command = indexer->reader->command;
    if (indexer->needed == 0)
        return trc_indexer_run(indexer, &guarded->store);
    TRC_SCOPED(trc_json) cores = {0};
    TRC_TRY(TRC_ACT_FOR_JSON(command->host, &cores, &command->error, "countCores", {0}));
    const double most = trc_given_number(command, "jobs", cores.root->valuedouble);
    indexer->threads = (size_t)fmin(most, (double)indexer->needed);
    TRC_TRY(TRC_ACT(command->host, NULL, &command->error, "startJobs",
                    {"path", .text = guarded->disk->location.source.name},
                    {"threads", TRC_NUMBER(indexer->threads)}));
    const trc_status status = trc_indexer_run(indexer, &guarded->store);
    trc_error unused;
    (void)TRC_ACT(command->host, NULL, &unused, "stopJobs", {0});
    return status;
}

/* What the event files could not make up for. */
static trc_status warn_of_remaining_problems(trc_indexer *indexer) {
    TRC_SCOPED(trc_reader) reader = {0};
    TRC_TRY(trc_reader_new(indexer->reader->command, indexer->reader->source, &reader));
    TRC_TRY(trc_indexer_check(&reader));
    TRC_SCOPED(trc_answer) info = {0};
    TRC_TRY(TRC_ASK(&reader, &info, "info", {0}));
    TRC_TRY(trc_survey_word_problems(&info));
    for (const cJSON *problem = trc_json_first(info.json, "problems"); problem != NULL;
         problem = problem->next)
        trc_indexer_warn(indexer, "%s", trc_json_member_text(problem, "message"));
    return TRC_OK;
}

static size_t steps_left(const trc_indexer *indexer) {
    return indexer->needed - indexer->indexed - indexer->skipped;
}

static trc_status print_json(trc_command *command, const trc_indexer *indexer) {
    TRC_SCOPED(trc_json) json = trc_json_begin();
    trc_json_add_integer(&json, json.root, "workers", (int64_t)indexer->workers_updated);
    trc_json_add_integer(&json, json.root, "indexed", (int64_t)indexer->indexed);
    trc_json_add_integer(&json, json.root, "skipped", (int64_t)indexer->skipped);
    trc_json_add_integer(&json, json.root, "left", (int64_t)steps_left(indexer));
    if (indexer->warnings.root != NULL)
        trc_json_add_copy(&json, json.root, "warnings", indexer->warnings.root);
    else
        trc_json_add_array(&json, json.root, "warnings");
    if (json.failed)
        return TRC_NO_MEMORY;
    trc_print_json(command, json.root);
    return TRC_OK;
}

static trc_status print_text(trc_command *command, const char *path, const trc_indexer *indexer) {
    TRC_SCOPED(trc_prose) line = {0};
    if (indexer->needed > 0)
        trc_prose_add(&line, "Indexed %s of %s.", trc_number_counted(indexer->indexed, "step").text, path);
    else if (indexer->workers_updated > 0)
        trc_prose_add(&line, "Mended and sealed the digest of %s. It lacked no stored step.", path);
    else if (indexer->warnings.root != NULL)
        trc_prose_add(&line, "Nothing was changed.");
    else
        trc_prose_add(&line, "The digest of %s is up to date.", path);
    if (indexer->skipped > 0)
        trc_prose_add(&line, " Left out %s that cannot be read.",
                      trc_number_counted(indexer->skipped, "step").text);
    if (steps_left(indexer) > 0)
        trc_prose_add(&line, " Interrupted with %zu to go: run the command again to carry on.",
                      steps_left(indexer));
    trc_print_line(command, "%s", trc_prose_text(&line));
    return line.failed ? TRC_NO_MEMORY : TRC_OK;
}

static trc_status run(trc_command *command) {
    const char *path = trc_given_text(command, "path");
    if (trc_is_address(path))
        return TRC_FAIL(
            &command->error, TRC_BAD_ARGUMENT,
            "%s: index writes into the trial, so it needs a local folder. Run it where the files are.", path);
    TRC_SCOPED(trc_disk_store) disk = {0};
    TRC_TRY(trc_disk_store_open(command, path, &disk));
    path = disk.location.opened;
    TRC_SCOPED(trc_guarded_store) guarded = {0};
    TRC_TRY(trc_guarded_store_open(&disk, trc_given_flag(command, "stopped"), &guarded));
    trc_host_hold_signals(command->host); /* the files survive a second one too */

    TRC_SCOPED(trc_reader) reader = {0};
    TRC_TRY(trc_reader_new(command, &disk.location.source, &reader));
    TRC_SCOPED(trc_indexer)
    indexer = {.reader = &reader, .job_has_stopped = trc_given_flag(command, "stopped")};
    TRC_TRY(trc_indexer_prepare(&indexer));
    TRC_TRY(run_on_threads(&indexer, &guarded));
    if (indexer.indexed == indexer.needed)
        TRC_TRY(warn_of_remaining_problems(&indexer));
    const int signal = trc_host_signal(command->host);
    command->exit_status = signal != 0 ? 128 + signal : TRC_EXIT_OK;
    TRC_TRY(trc_given_flag(command, "json") ? print_json(command, &indexer)
                                            : print_text(command, path, &indexer));
    trc_warn(command, indexer.warnings.root);
    return indexer.warnings.failed ? TRC_NO_MEMORY : TRC_OK;
}

const trc_subcommand trc_index_subcommand = {
    "index",
    "build or extend a trial's digest, with which it opens at once",
    (const trc_option[]){
        {"<path>", "the trial's folder", .kind = TRC_OPTION_TEXT},
        TRC_JSON_OPTION,
        {"--jobs <n>", "how many threads to use (default: one for each core)", .kind = TRC_OPTION_INTEGER,
         .least = 1, .most = 1024},
        {"--stopped", "also mend a digest that its job never closed; that job must not be running",
         .kind = TRC_OPTION_FLAG},
        {0},
    },
    run,
};
