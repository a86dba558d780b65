#include "logs/attempts.h"

#include "base/endian.h"
#include "base/text.h"

static trc_log_folder *folder_of(trc_log_origin origin) {
    return &origin.trial->log.folders[origin.folder];
}

bool trc_attempts_are_shown(trc_log_origin origin) {
    const int64_t shown = origin.trial->digest.attempts_shown;
    const double hidden_from = origin.trial->log.hidden_from;
    return shown == 0 ||
           (folder_of(origin)->attempt < shown && (hidden_from == 0 || origin.wall_time < hidden_from));
}

static trc_mode mode_of(trc_log_origin origin, const char *name) {
    if (origin.folder == TRC_OWN_FOLDER)
        return trc_mode_suggested_by(name);
    return origin.folder == TRC_TRAINING_FOLDER ? TRC_TRAIN : TRC_EVAL;
}

static void begin_attempt(trc_log_origin origin) {
    folder_of(origin)->attempt++;
    folder_of(origin)->attempt_file = origin.file;
    if (origin.folder == TRC_TRAINING_FOLDER && !trc_attempts_are_shown(origin))
        origin.trial->log.hidden_from = origin.wall_time;
}

static void cut(trc_log_origin origin, trc_log_track *track, const char *name, int64_t step) {
    trc_replacements *replacements = &origin.trial->log.replacements;
    if (!trc_attempts_are_shown(origin))
        return;
    for (size_t at = trc_log_track_seek(track, step);
         replacements->non_finite_tag == NULL && at < track->points.count; at++) {
        const trc_logged logged = trc_log_track_at(track, at);
        if (trc_logged_flags(logged) != 0 && trc_text_has(name, "loss")) {
            replacements->non_finite_tag = name;
            replacements->non_finite_step = logged.point->step;
            replacements->non_finite_attempt = trc_logged_attempt(logged);
        }
    }
    trc_log_track_cut(track, step);
}

/* A later file of a folder replaces an earlier one's points, whichever of them grew last. */
static bool is_out_of_turn(trc_log_origin origin, const trc_log_tag *tag) {
    char *const *paths = origin.trial->catalog.file_paths.texts.items;
    return tag->file != origin.file && trc_text_compare(paths[tag->file], paths[origin.file]) > 0;
}

/* A trainer that only evaluates opens a new file too, and logs its epoch there. */
static bool shows_restart(trc_log_origin origin, const trc_log_tag *tag, const char *name) {
    return tag->file != origin.file && mode_of(origin, name) != TRC_EVAL &&
           !trc_text_ends_with(name, "epoch");
}

/* For a point that does not simply follow the tag's last. False if it has nothing to add. */
static bool make_way(trc_log_origin origin, trc_log_tag *tag, const char *name, trc_log_point point) {
    trc_log_track *track = tag->track;
    const trc_log_folder *folder = folder_of(origin);
    const trc_log_point *last =
        track->points.count > 0 ? &track->points.items[track->points.count - 1] : NULL;
    const bool repeats = last != NULL && last->step == point.step;
    const bool goes_back = last != NULL && last->step >= point.step;
    origin.trial->log.is_doubted |= is_out_of_turn(origin, tag);
    if (repeats && track->form == TRC_LOGGED_NUMBER &&
        trc_bits_of_double(last->number) == trc_bits_of_double(point.number))
        return false;
    if (goes_back && tag->file == origin.file)
        origin.trial->log.replacements.rewritten_tag = name;
    else if (goes_back && point.wall_time < last->wall_time)
        origin.trial->log.replacements.shared_tag = name;
    /* Each tag goes back in turn at one restart. */
    const bool is_catching_up = tag->attempt != folder->attempt && folder->attempt_file == origin.file;
    if (!is_catching_up && (goes_back || shows_restart(origin, tag, name)))
        begin_attempt(origin);
    if (goes_back)
        cut(origin, track, name, point.step);
    return true;
}

trc_status trc_attempts_add(trc_log_origin origin, uint32_t tag_id, trc_logged_form form, trc_dtype dtype,
                            trc_log_point point, const trc_log_detail *detail) {
    trc_trial *trial = origin.trial;
    const trc_log_folder *folder = folder_of(origin);
    trc_log_tag *tag = &folder->tags.items[tag_id];
    const char *name = folder->names.texts.items[tag_id];
    if (point.step < 0 || point.step > TRC_MAX_INTEGER)
        return trc_held_log_note_unshown(&trial->log, "steps below 0 or beyond 2^53", name);
    if (!trc_attempts_are_shown(origin))
        return TRC_OK;
    if (tag->track == NULL) {
        uint32_t tensor = 0;
        TRC_TRY(
            trc_catalog_log_track(&trial->catalog, name, mode_of(origin, name), form, &tensor, &tag->track));
        tag->file = origin.file;
    }
    trc_log_track *track = tag->track;
    if (track->form != form)
        return trc_held_log_note_unshown(&trial->log, "values of a second kind under one tag", name);
    trial->catalog.is_settled = false;
    const bool follows =
        tag->file == origin.file &&
        (track->points.count == 0 || track->points.items[track->points.count - 1].step < point.step);
    if (!follows && (!make_way(origin, tag, name, point) || !trc_attempts_are_shown(origin)))
        return TRC_OK;
    tag->file = origin.file;
    tag->attempt = folder->attempt;
    track->dtype = form == TRC_LOGGED_NUMBER && track->dtype == TRC_FLOAT64 ? TRC_FLOAT64 : dtype;
    return trc_log_track_add(track, point, detail, folder->attempt);
}

void trc_attempts_purge(trc_log_origin origin, int64_t step) {
    trc_log_folder *folder = folder_of(origin);
    folder->marker_path = origin.trial->catalog.file_paths.texts.items[origin.file];
    bool has_begun = false;
    for (size_t id = 0; id < folder->tags.count && trc_attempts_are_shown(origin); id++) {
        const trc_log_tag *tag = &folder->tags.items[id];
        if (tag->track == NULL || trc_log_track_seek(tag->track, step) == tag->track->points.count)
            continue;
        origin.trial->log.is_doubted |= is_out_of_turn(origin, tag);
        origin.trial->catalog.is_settled = false;
        if (!has_begun)
            begin_attempt(origin);
        has_begun = true;
        cut(origin, tag->track, folder->names.texts.items[id], step);
    }
}
