#include "command/pack/archive.h"

#include "command/framework/save.h"
#include "command/framework/survey.h"
#include "command/pack/zip.h"

#include <string.h>

typedef struct {
    trc_picked *picked;
    trc_packed *packed;
    trc_holdings holdings;
    trc_progress *progress;
} archiving;

/* One run gets a folder, so that unpacking makes one. Several keep their paths, which are their names. */
static void add_folder(trc_prose *folder, const trc_picked_run *run, bool is_single) {
    const char *name = run->name;
    if (!is_single)
        trc_prose_add(folder, "%s", run->path);
    else if (name[strspn(name, ".")] == '\0') /* such as "..", which would lead out of the archive */
        trc_prose_add(folder, "trial");
    else
        for (; *name != '\0'; name++)
            trc_prose_append(folder, strchr("\\/:", *name) != NULL ? "_" : name, 1);
}

static trc_status add_run(archiving *self, trc_zip *zip, trc_picked_run *picked) {
    const bool is_single = self->picked->single != NULL;
    TRC_SCOPED(trc_run_copy) copy = {0};
    TRC_SCOPED(trc_reader) run = {0};
    TRC_TRY(trc_run_copy_open(picked, &copy, &run));
    run.progress = is_single ? self->progress : NULL;
    TRC_TRY(trc_run_copy_make(&copy, &run));
    TRC_TRY(is_single ? TRC_OK : trc_survey_warn_of_problems(&run, picked->name));
    TRC_SCOPED(trc_prose) folder = {0};
    add_folder(&folder, picked, is_single);
    TRC_TRY(folder.failed ? TRC_NO_MEMORY : trc_zip_add(zip, copy.shared, trc_prose_text(&folder)));
    trc_holdings_add(&self->holdings, &copy);
    return TRC_OK;
}

static trc_status write_zip(trc_command *command, trc_stream *file, void *context) {
    archiving *self = context;
    trc_picked *picked = self->picked;
    TRC_SCOPED(trc_zip) zip = trc_zip_begin(command, file);
    TRC_SCOPED(trc_progress)
    progress = trc_progress_begin(command, "Packing", picked->single != NULL ? NULL : "runs");
    self->progress = &progress;
    for (size_t i = 0; i < picked->runs.count; i++) {
        trc_progress_update(&progress, i, picked->runs.count);
        const trc_status status = add_run(self, &zip, &picked->runs.items[i]);
        TRC_TRY(file->status);
        TRC_TRY(trc_pack_pass_over(picked, status));
        self->holdings.unreadable += status != TRC_OK;
    }
    TRC_TRY(trc_holdings_require_run(&self->holdings, picked));
    trc_zip_end(&zip);
    self->packed->size = file->size;
    return TRC_OK;
}

/* A running job may have replaced a file meanwhile. */
static trc_status look_over(trc_command *command, const char *output) {
    TRC_SCOPED(trc_location) written = {0};
    TRC_SCOPED(trc_reader) reader = {0};
    TRC_TRY(trc_location_open(command, output, &written));
    TRC_TRY(trc_reader_open(command, &written.source, &reader));
    TRC_TRY(TRC_ASK(&reader, NULL, "info", {"checkFiles", .flag = true}));
    return trc_survey_warn_of_problems(&reader, NULL);
}

trc_status trc_pack_archive(trc_picked *picked, trc_packed *packed) {
    archiving self = {.picked = picked, .packed = packed};
    TRC_TRY(trc_save_file(picked->command, packed->output, write_zip, &self));
    trc_notice_add_holdings(&packed->notice, &self.holdings);
    return picked->single != NULL ? look_over(picked->command, packed->output) : TRC_OK;
}
