#include "command/pack/copy.h"

#include "command/framework/output.h"
#include "command/index/indexer.h"
#include "load/loaders.h"
#include "load/tensorboard/loader.h"

trc_status trc_run_copy_open(trc_picked_run *picked, trc_run_copy *copy, trc_reader *run) {
    trc_command *command = picked->location.command;
    copy->picked = picked;
    copy->has_data = trc_given_flag(command, "with-data");
    copy->own = trc_own_files_of(&picked->location.source);
    copy->original =
        trc_loader_named(picked->format)->takes_digest ? &copy->own.source : &picked->location.source;
    TRC_TRY(trc_reader_open(command, copy->original, run));
    copy->loader = trc_loader_of(run->trial);
    copy->has_command_line = trc_json_member(run->trial->metadata.environment.root, "command") != NULL;
    if (copy->loader->copy_holds == NULL)
        return TRC_FAIL(&command->error, TRC_NOT_A_TRIAL,
                        "%s: this is a part of a report. Pack the run itself.", copy->original->name);
    TRC_SCOPED(trc_answer) info = {0};
    TRC_TRY(TRC_ASK(run, &info, "info", {0}));
    copy->outcome.problems = (size_t)cJSON_GetArraySize(trc_json_member(info.json, "problems"));
    return TRC_OK;
}

/* A trial that opens with no listing has one already. */
static trc_status add_missing_digest(trc_run_copy *copy, trc_reader *run) {
    copy->shared = copy->original;
    if (!run->trial->is_listed || run->trial->has_digest_folder)
        return TRC_OK;
    TRC_SCOPED(trc_indexer) indexer = {.reader = run};
    TRC_TRY(trc_indexer_prepare(&indexer));
    TRC_TRY(trc_indexer_run(&indexer, &copy->overlay.scratch.store));
    copy->overlay.only_adds_digest = true;
    if (indexer.workers_updated > 0)
        copy->original = copy->shared = &copy->overlay.source;
    return TRC_OK;
}

static trc_status borrow_all(trc_run_copy *copy, const trc_names *paths, trc_error *error) {
    for (size_t i = 0; i < paths->texts.count; i++)
        TRC_TRY(trc_overlay_borrow(&copy->overlay, paths->texts.items[i], error));
    return TRC_OK;
}

/* Those that were read, and those that lie beside a dump. */
static trc_status borrow_event_files(trc_run_copy *copy, trc_reader *run) {
    const trc_metadata *metadata = &run->trial->metadata;
    const uint32_t beside = trc_names_find(&metadata->unshown_kinds, "TensorBoard files");
    TRC_TRY(borrow_all(copy, &run->trial->catalog.file_paths, &run->command->error));
    return beside != TRC_NO_ID ? borrow_all(copy, &metadata->unshown.items[beside], &run->command->error)
                               : TRC_OK;
}

trc_status trc_run_copy_make(trc_run_copy *copy, trc_reader *run) {
    TRC_TRY(trc_overlay_open(run->command, copy->original, &copy->overlay));
    if (copy->has_data && copy->loader->takes_digest)
        return add_missing_digest(copy, run);
    copy->shared = &copy->overlay.source;
    TRC_TRY(copy->has_data ? borrow_event_files(copy, run)
                           : trc_pack_without_data(run, &copy->overlay, &copy->outcome));
    return trc_copy_side_files(run->trial, &copy->overlay.scratch.store, &run->command->error);
}

void trc_run_copy_release(trc_run_copy *copy) {
    trc_overlay_release(&copy->overlay);
}

trc_status trc_pack_pass_over(const trc_picked *picked, trc_status status) {
    if (status == TRC_OK || status == TRC_BAD_ARGUMENT || picked->single != NULL)
        return status;
    trc_tell(picked->command, "trialscope: %s", trc_failure_message(picked->command, status));
    picked->command->exit_status = TRC_EXIT_BAD_INPUT;
    return TRC_OK;
}
