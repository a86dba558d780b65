#include "load/tensorboard/naming.h"

#include "base/prose.h"
#include "base/scoped.h"
#include "base/text.h"
#include "catalog/guess.h"

#include <stdio.h>
#include <string.h>

trc_mode trc_log_folder_mode_of(const trc_log_folder *folder, const char *name) {
    return folder->mode != TRC_GLOBAL ? folder->mode : trc_guess_mode(name);
}

static trc_status add_track(trc_catalog *catalog, trc_log_tag *tag, const trc_prose *name, trc_mode mode,
                            trc_point_form form) {
    uint32_t tensor = 0;
    if (name->failed)
        return TRC_NO_MEMORY;
    TRC_TRY(trc_catalog_add_point_track(catalog, trc_prose_text(name), mode, form, &tensor, &tag->track));
    tag->name = catalog->tensor_names.texts.items[tensor];
    return TRC_OK;
}

static trc_status add_prefixed_track(trc_catalog *catalog, trc_log_folder *folder, uint32_t id, trc_mode mode,
                                     trc_point_form form) {
    TRC_SCOPED(trc_prose) name = {0};
    trc_prose_add(&name, "%s%s", folder->kind == TRC_RESULTS_FOLDER ? "hparam/" : folder->path,
                  folder->names.texts.items[id]);
    while (!name.failed && trc_names_find(&catalog->tensor_names, trc_prose_text(&name)) != TRC_NO_ID)
        trc_prose_add(&name, "'");
    return add_track(catalog, &folder->tags.items[id], &name, mode, form);
}

/* One tensor may have a curve of training and one of evaluation. */
static bool do_clash(trc_mode a, trc_mode b) {
    return a == b || a == TRC_GLOBAL || b == TRC_GLOBAL;
}

static bool is_taken(const trc_catalog *catalog, uint32_t tensor, trc_mode mode) {
    for (trc_mode other = TRC_TRAIN; other <= TRC_GLOBAL; other++)
        if (do_clash(mode, other) && trc_catalog_point_track(catalog, tensor, other) != NULL)
            return true;
    return false;
}

/* The name goes to the same tag whichever was written first, so another's points may have to move. */
static trc_status vacate(trc_catalog *catalog, trc_tensorboard_log *log, const trc_log_folder *claimant,
                         uint32_t tensor, trc_mode mode, bool *is_free) {
    const char *name = catalog->tensor_names.texts.items[tensor];
    for (trc_log_folder *folder = log->folders.items; folder < log->folders.items + log->folders.count;
         folder++) {
        const bool yields =
            folder->kind > claimant->kind || (folder->kind == claimant->kind && folder > claimant);
        for (uint32_t id = 0; yields && folder->kind != TRC_WRITER_FOLDER && id < folder->tags.count; id++) {
            trc_log_tag *tag = &folder->tags.items[id];
            trc_point_track *track = tag->track;
            if (tag->name != name || !do_clash(mode, trc_log_folder_mode_of(folder, name)))
                continue;
            TRC_TRY(
                add_prefixed_track(catalog, folder, id, trc_log_folder_mode_of(folder, name), track->form));
            *tag->track = *track;
            *track = (trc_point_track){0};
            *is_free = true;
        }
    }
    return TRC_OK;
}

/* "test/loss", but not "test/test_loss". */
static bool needs_writer_name(const trc_log_folder *folder, const char *tag) {
    if (!folder->is_apart || folder->kind == TRC_RESULTS_FOLDER)
        return false;
    char word[sizeof "evaluation"];
    snprintf(word, sizeof word, "%.*s", (int)folder->writer_size - 1, folder->path);
    return !trc_text_has_word(tag, word);
}

static void write_name(const trc_log_folder *folder, const char *tag, trc_prose *name) {
    const bool is_line = folder->kind == TRC_LINE_FOLDER;
    const char *key = is_line ? trc_line_key(folder->path + folder->writer_size, tag) : "";
    if (key == NULL || needs_writer_name(folder, tag))
        trc_prose_append(name, folder->path, key != NULL ? folder->writer_size : strlen(folder->path));
    trc_prose_append(name, tag, strlen(tag));
    if (key == NULL || key[0] == '\0')
        return;
    const bool needs_slash = tag[0] != '\0' && !trc_text_ends_with(tag, "/");
    trc_prose_add(name, "%s%.*s", needs_slash ? "/" : "", (int)strlen(key) - 1, key);
}

trc_status trc_log_tag_add_track(trc_catalog *catalog, trc_tensorboard_log *log, trc_log_folder *folder,
                                 uint32_t id, trc_point_form form) {
    TRC_SCOPED(trc_prose) name = {0};
    write_name(folder, folder->names.texts.items[id], &name);
    const trc_mode mode = trc_log_folder_mode_of(folder, trc_prose_text(&name));
    const uint32_t tensor = trc_names_find(&catalog->tensor_names, trc_prose_text(&name));
    bool is_free = false;
    if (tensor != TRC_NO_ID && is_taken(catalog, tensor, mode)) {
        TRC_TRY(vacate(catalog, log, folder, tensor, mode, &is_free));
        if (!is_free && folder->kind != TRC_WRITER_FOLDER)
            return add_prefixed_track(catalog, folder, id, mode, form);
    }
    trc_log_tag *tag = &folder->tags.items[id];
    TRC_TRY(add_track(catalog, tag, &name, mode, form));
    if (is_free && tag->track->points.count == 0)
        tag->track->form = form;
    return TRC_OK;
}
