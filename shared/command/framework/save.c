#include "command/framework/save.h"

static trc_status unwritable(trc_command *command, const char *output, trc_status status,
                             const trc_error *reason) {
    if (status != TRC_IO_ERROR)
        return status;
    return TRC_FAIL(&command->error, status, "%s: it cannot be written (%s). Choose another --output.",
                    output, reason->message);
}

trc_status trc_save_path(trc_command *command, const char *output, trc_path_maker *make, void *context) {
    TRC_SCOPED(trc_json) paths = {0};
    trc_error reason;
    TRC_TRY(unwritable(
        command, output,
        TRC_ACT_FOR_JSON(command->host, &paths, &reason, "beginSave", {"output", .text = output}), &reason));
    const char *unfinished = trc_json_member_text(paths.root, "unfinished");
    if (unfinished == NULL)
        return make(command, output, context);
    TRC_TRY(make(command, unfinished, context));
    return unwritable(command, output,
                      TRC_ACT(command->host, NULL, &reason, "rename", {"source", .text = unfinished},
                              {"target", .json = trc_json_member(paths.root, "finished")}),
                      &reason);
}

trc_status trc_save_close(trc_command *command, const char *output, trc_stream *file) {
    return unwritable(command, output, trc_stream_close(file), &file->reason);
}

typedef struct {
    const char *output;
    trc_file_writer *write;
    void *context;
} file_job;

static trc_status make_file(trc_command *command, const char *path, void *context) {
    const file_job *job = context;
    TRC_SCOPED(trc_stream) file = trc_stream_open(command->host, path);
    const trc_status status = file.status == TRC_OK ? job->write(command, &file, job->context) : TRC_OK;
    return status == TRC_OK || file.status != TRC_OK ? trc_save_close(command, job->output, &file) : status;
}

trc_status trc_save_file(trc_command *command, const char *output, trc_file_writer *write, void *context) {
    return trc_save_path(command, output, make_file, &(file_job){output, write, context});
}

static trc_status write_bytes(trc_command *command, trc_stream *file, void *context) {
    (void)command;
    const trc_span *bytes = context;
    trc_stream_write(file, bytes->bytes, bytes->size);
    return TRC_OK;
}

trc_status trc_save_bytes(trc_command *command, const char *output, trc_span bytes) {
    return trc_save_file(command, output, write_bytes, &bytes);
}

trc_status trc_scratch_folder(trc_command *command, trc_bytes *path) {
    trc_error reason = {""};
    const trc_status status = TRC_ACT(command->host, path, &reason, "scratchFolder", {0});
    if (status != TRC_OK)
        trc_error_set(&command->error, "No temporary folder can be made (%s). Check TMPDIR.", reason.message);
    return status;
}
