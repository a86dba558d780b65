#include "load/tensorboard/side_files.h"

#include "base/prose.h"
#include "base/scoped.h"
#include "base/text.h"
#include "format/settings/python_json.h"
#include "format/settings/yaml_document.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_READ_SIZE = 64 << 10, MOST_BYTES = 256 << 10 };

#define REMEDY "Mend the file, or delete it. Until then the run lacks only the hyperparameters in it."

static const char *const PATHS[TRC_SIDE_FILE_COUNT] = {TRC_PACKED_HYPERPARAMETERS,
                                                       "hparams.yaml",
                                                       "params.json",
                                                       "hparams.json",
                                                       "params.yaml",
                                                       "args.json",
                                                       "args.yaml",
                                                       "opt.yaml",
                                                       "config.json",
                                                       "config.yaml",
                                                       "config.yml",
                                                       ".hydra/config.yaml"};

typedef struct {
    trc_task task;
    trc_side_file *file;
    size_t most_bytes;
    trc_bytes text;
} file_task;

static void forget(trc_side_file *file) {
    cJSON_Delete(file->settings);
    free(file->fault);
    free(file->path);
    *file = (trc_side_file){0};
}

static trc_status note_fault(const file_task *self, const char *fault) {
    trc_side_file *file = self->file;
    free(file->fault);
    free(file->path);
    file->path = trc_text_copy(self->task.request.path);
    file->fault = file->path != NULL ? trc_text_copy(fault) : NULL;
    return file->fault != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static trc_status parse(const file_task *self, trc_error *fault) {
    const trc_span text = trc_span_of(&self->text);
    if (text.size > self->most_bytes)
        return TRC_FAIL(fault, TRC_DAMAGED, "it is over the limit of %zu KiB for a file of settings",
                        self->most_bytes >> 10);
    /* JSON is YAML too, and libyaml reads the UTF-16 that PowerShell writes. */
    const bool is_utf16 = text.size > 0 && text.bytes[0] >= 0xFE;
    return trc_text_ends_with(self->task.request.path, ".json") && !is_utf16
               ? trc_python_json_parse(text, &self->file->settings, fault)
               : trc_yaml_parse(text, &self->file->settings, fault);
}

static trc_status receive(trc_task *task, const trc_reply *reply) {
    file_task *self = (file_task *)task;
    trc_error fault;
    if (reply->outcome == TRC_REPLY_REFUSED) { /* what was read before an outage still holds */
        (void)trc_reply_explain(reply, &fault);
        return note_fault(self, fault.message);
    }
    const trc_span bytes = trc_reply_span(reply);
    TRC_TRY(trc_bytes_append(&self->text, bytes.bytes, bytes.size));
    if (task->request.offset == 0 && bytes.size == FIRST_READ_SIZE) {
        trc_task_read_more(task, FIRST_READ_SIZE, self->most_bytes + 1 - FIRST_READ_SIZE);
        return TRC_OK;
    }
    forget(self->file);
    if (reply->outcome != TRC_REPLY_OK)
        return TRC_OK;
    self->file->crc = trc_crc32c_extend(&task->query->trial->crc, 1, self->text.items, self->text.count);
    const trc_status status = parse(self, &fault);
    return status == TRC_DAMAGED ? note_fault(self, fault.message) : status;
}

static void release_task(trc_task *task) {
    trc_bytes_release(&((file_task *)task)->text);
}

trc_side_file_set trc_side_files_listed(const trc_reply *listing) {
    trc_side_file_set listed = 0;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        for (unsigned i = 0; i < TRC_SIDE_FILE_COUNT; i++) {
            const char *rest = trc_text_after(PATHS[i], name);
            if (rest != NULL && (*rest == '\0' || trc_text_ends_with(name, "/")))
                listed |= 1U << i;
        }
    return listed;
}

trc_status trc_side_files_read(trc_side_files *files, trc_listed_files listed, trc_query *query) {
    for (unsigned i = 0; i < TRC_SIDE_FILE_COUNT; i++) {
        if (((listed.in_folder | listed.at_top) >> i & 1) == 0) {
            forget(&files->items[i]);
            continue;
        }
        TRC_SCOPED(trc_prose) path = {0};
        trc_prose_add(&path, "%s%s", (listed.in_folder >> i & 1) != 0 ? listed.folder : "", PATHS[i]);
        const trc_request request = {TRC_REQUEST_READ, trc_prose_text(&path), 0, FIRST_READ_SIZE};
        file_task *task = path.failed ? NULL : trc_task_new(query, sizeof *task, request, receive);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->task.release = release_task;
        task->file = &files->items[i];
        task->most_bytes = i == TRC_PACKED_FILE ? TRC_MAX_REPEATED_SIZE : MOST_BYTES;
    }
    return TRC_OK;
}

trc_status trc_side_files_note_problems(const trc_side_files *files, trc_problems *problems) {
    for (size_t i = 0; i < TRC_SIDE_FILE_COUNT; i++)
        if (files->items[i].fault != NULL)
            TRC_TRY(trc_problems_note(problems, files->items[i].path, TRC_WHOLE_FILE, files->items[i].fault,
                                      REMEDY));
    return TRC_OK;
}

bool trc_is_side_file(const char *path) {
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < TRC_SIDE_FILE_COUNT; i++)
        if (strcmp(slash != NULL ? slash + 1 : path, PATHS[i]) == 0)
            return true;
    return false;
}

void trc_side_files_release(trc_side_files *files) {
    for (size_t i = 0; i < TRC_SIDE_FILE_COUNT; i++)
        forget(&files->items[i]);
}
