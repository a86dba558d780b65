#include "load/tensorboard/attempts.h"

#include "base/prose.h"
#include "base/text.h"
#include "catalog/guess.h"
#include "load/tensorboard/naming.h"
#include "load/tensorboard/restarts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In train/ only fit() writes it, so one point of it in a new file there shows training. */
#define KERAS_LOSS "epoch_loss"

static trc_log_folder *folder_of(trc_log_origin origin) {
    return &origin.log->folders.items[origin.folder];
}

static trc_event_file *file_of(trc_log_origin origin) {
    return &origin.log->files.items[origin.file];
}

static trc_log_tag *tag_of(trc_log_origin origin, uint32_t tag) {
    return &folder_of(origin)->tags.items[tag];
}

static const char *name_of(trc_log_origin origin, uint32_t tag) {
    const char *name = tag_of(origin, tag)->name;
    return name != NULL ? name : folder_of(origin)->names.texts.items[tag];
}

static bool is_shown(trc_log_origin origin, uint32_t attempt) {
    const int64_t shown = origin.trial->attempts_shown;
    return shown == 0 || attempt < shown;
}

bool trc_attempts_are_shown(trc_log_origin origin) {
    return is_shown(origin, folder_of(origin)->attempt);
}

static trc_mode mode_of(trc_log_origin origin, const char *name) {
    return trc_log_folder_mode_of(folder_of(origin), name);
}

static bool is_training_loss(trc_log_origin origin, const char *name) {
    return trc_guess_is_about_loss(name) && mode_of(origin, name) != TRC_EVAL;
}

/* A script that only evaluates opens a new file too, and logs metrics and its epoch there. */
static bool shows_training(trc_log_origin origin, const char *name) {
    if (folder_of(origin)->has_loss)
        return is_training_loss(origin, name);
    return mode_of(origin, name) != TRC_EVAL && !trc_guess_counts_epochs(name);
}

/* A folder's files count in the order of their names, whichever of them grew last. */
static bool is_out_of_turn(trc_log_origin origin, const trc_log_tag *tag) {
    char *const *paths = origin.trial->catalog.file_paths.texts.items;
    return tag->file != TRC_NO_ID && trc_text_compare(paths[tag->file], paths[origin.file]) > 0;
}

/* Replacing points */

typedef struct {
    trc_log_origin origin;
    const char *name;
    const trc_restart *restart; /* or NULL, for a marker */
    bool is_of_leading_folder;  /* the restart is, and the points are not */
    int64_t from_step;          /* points from here on go, whenever they were logged */
    int64_t highest_step;
    bool is_overdue;    /* the restart may be of any file that has been read */
    bool is_carried_on; /* so the clock abandons nothing */
} replacing;

static bool is_earlier(const replacing *self, const trc_point_block *block, const trc_track_point *point) {
    const trc_tensorboard_log *log = self->origin.log;
    if (self->restart == NULL)
        return block->file == self->origin.file ||
               trc_marker_reaches(&log->files.items[block->file], point, self->from_step,
                                  self->origin.wall_time);
    if (self->is_overdue)
        return block->attempt < self->restart->attempt &&
               log->files.items[block->file].last_point_time <= self->restart->began_by;
    if (block->attempt >= folder_of(self->origin)->attempt)
        return false;
    return self->is_of_leading_folder
               ? !trc_restart_precedes(self->restart, &log->files.items[block->file], point->wall_time)
               : trc_log_file_precedes(log, block->file, self->origin.file);
}

static bool is_replaced(const void *context, const trc_point_block *block, trc_point_ref ref) {
    const replacing *self = context;
    return (ref.point->step >= self->from_step ||
            (self->restart != NULL && !self->is_carried_on &&
             trc_restart_abandons(self->restart, ref.point, self->highest_step))) &&
           is_earlier(self, block, ref.point);
}

static bool note_if_replaced(const void *context, const trc_point_block *block, trc_point_ref ref) {
    const replacing *self = context;
    trc_replaced_points *replacements = &self->origin.trial->metadata.replaced;
    if (!is_replaced(self, block, ref))
        return false;
    replacements->count++;
    if (replacements->non_finite_name == NULL && trc_point_flags(ref) != 0 &&
        trc_guess_is_about_loss(self->name)) {
        replacements->non_finite_name = self->name;
        replacements->non_finite_step = ref.point->step;
        replacements->non_finite_attempt = block->attempt;
    }
    return true;
}

static void replace(replacing self, uint32_t tag) {
    trc_point_track *track = tag_of(self.origin, tag)->track;
    if (track == NULL ||
        !is_shown(self.origin, self.is_overdue ? self.restart->attempt : folder_of(self.origin)->attempt))
        return;
    self.name = name_of(self.origin, tag);
    int64_t least_step = self.from_step;
    if (self.restart != NULL && !self.is_carried_on) {
        self.highest_step = trc_restart_highest_step(self.restart, track);
        const int64_t abandoned = trc_restart_least_step(self.restart, self.highest_step);
        least_step = abandoned < least_step ? abandoned : least_step;
    }
    self.origin.trial->catalog.is_settled = false;
    trc_point_track_remove(track, least_step, note_if_replaced, &self);
}

static bool is_earlier_point(const void *context, const trc_point_block *block, trc_point_ref ref) {
    return is_earlier(context, block, ref.point);
}

/* For a tag that is written after the restart, from this step. Training's own count may have begun again only
 * because it was not saved, so a tag that carries on keeps its past. */
static void replace_rewritten(replacing self, uint32_t id, int64_t step, bool is_start) {
    const trc_point_track *track = tag_of(self.origin, id)->track;
    const size_t first = trc_point_track_find_first(track, step, is_earlier_point, &self);
    if (first == track->points.count)
        return;
    const bool is_past_first = step > track->points.items[0].step;
    const bool is_within_step = is_past_first && trc_log_ends_within_step(track, first, step);
    self.is_carried_on = self.restart->is_from_start && is_past_first &&
                         (is_within_step || trc_restart_counts_epochs(
                                                self.restart, trc_restart_highest_step(self.restart, track)));
    /* A counter that was not saved with the checkpoint begins again, though training does not. */
    const bool replaces_by_step = (is_start || self.is_carried_on) && !track->has_laps && !is_within_step &&
                                  (self.restart->is_from_start || is_past_first);
    self.from_step = replaces_by_step ? step : INT64_MAX;
    replace(self, id);
}

/* An evaluation's tag is awaited from a restart until its next point, which shows whether it carries on.
 * `step` is that point's, or NULL if there is none to wait for. */
static void end_wait(trc_log_origin origin, uint32_t id, const int64_t *step) {
    trc_log_tag *tag = tag_of(origin, id);
    if (!trc_log_start_is_awaited(&tag->start))
        return;
    tag->start.is_sought = false;
    const trc_log_folder *folder = folder_of(origin);
    const size_t count = tag->track->blocks.count;
    const uint32_t attempt = count > 0 ? tag->track->blocks.items[count - 1].attempt : UINT32_MAX;
    for (size_t at = 0; at < folder->restarts.count; at++) {
        const trc_restart *restart = &folder->restarts.items[at];
        const replacing overdue = {
            .origin = origin, .restart = restart, .from_step = INT64_MAX, .is_overdue = true};
        if (!restart->goes_back || restart->attempt <= attempt)
            continue;
        if (step != NULL)
            replace_rewritten(overdue, id, *step, false);
        else
            replace(overdue, id);
    }
}

static void end_waits(trc_log_origin origin) {
    for (uint32_t id = 0; id < folder_of(origin)->tags.count; id++)
        end_wait(origin, id, NULL);
}

/* A tag that the restarted job has not written keeps its points, unless it evaluated what was abandoned. */
static void replace_after_restart(trc_log_origin origin, uint32_t id) {
    trc_log_tag *tag = tag_of(origin, id);
    if (file_of(origin)->restart == 0 || tag->track == NULL)
        return;
    origin.trial->is_stale |= trc_log_start_was_given_up(&tag->start);
    if (tag->track->points.count == 0)
        return;
    const replacing self = {.origin = origin,
                            .restart = &folder_of(origin)->restarts.items[file_of(origin)->restart - 1],
                            .from_step = INT64_MAX};
    if (tag->file == origin.file) {
        replace_rewritten(self, id, tag->start.step, tag->start.is_found);
    } else if (mode_of(origin, name_of(origin, id)) == TRC_EVAL) {
        if (!file_of(origin)->has_marker && trc_log_file_precedes(origin.log, tag->file, origin.file))
            tag->start = trc_log_start_after(tag->track);
        else
            replace(self, id);
    }
}

/* Beginning an attempt */

static bool is_of_file(const void *file, const trc_point_block *block, trc_point_ref ref) {
    (void)ref;
    return block->file == *(const uint32_t *)file;
}

/* It takes a few points to show a restart, and they too belong to the attempt that it begins. */
static void move_file_to_attempt(trc_log_origin origin) {
    for (uint32_t id = 0; id < folder_of(origin)->tags.count; id++) {
        trc_point_track *track = tag_of(origin, id)->track;
        const size_t count = track != NULL ? track->blocks.count : 0;
        if (count == 0 || track->blocks.items[count - 1].file != origin.file)
            continue;
        track->blocks.items[count - 1].attempt = folder_of(origin)->attempt;
        if (!trc_attempts_are_shown(origin))
            trc_point_track_remove(track, INT64_MIN, is_of_file, &origin.file);
    }
}

static trc_restart restart_after(trc_log_origin origin, const trc_point_block *earlier) {
    const trc_event_file *file = file_of(origin);
    if (earlier->file == origin.file)
        return (trc_restart){.began_from = origin.wall_time, .began_by = origin.wall_time};
    const double end = origin.log->files.items[earlier->file].last_point_time;
    return (trc_restart){.began_from = fmax(file->opened_from, end),
                         .began_by = file->opened_by,
                         .idle_from = folder_of(origin)->kind == TRC_LINE_FOLDER ? end : 0};
}

static trc_status take_restart(trc_log_origin origin, trc_restart restart) {
    trc_tensorboard_log *log = origin.log;
    trc_log_folder *folder = folder_of(origin);
    restart.attempt = folder->attempt;
    folder->restart_path = origin.trial->catalog.file_paths.texts.items[origin.file];
    /* The other folders follow training's restarts while they are read. */
    for (size_t other = origin.folder + 1; origin.folder == TRC_LEADING_FOLDER && other < log->folders.count;
         other++)
        origin.trial->is_stale |= log->folders.items[other].tags.count > 0;
    TRC_TRY(TRC_ARRAY_ADD(&folder->restarts, restart));
    if (restart.goes_back)
        file_of(origin)->restart = folder->restarts.count;
    for (uint32_t id = 0; restart.goes_back && id < folder->tags.count; id++)
        replace_after_restart(origin, id);
    return TRC_OK;
}

/* The track's last block from a file that had ended when this one was opened; or NULL. */
static const trc_point_block *block_before(trc_log_origin origin, const trc_point_track *track) {
    for (size_t at = track->blocks.count; at-- > 0;)
        if (trc_log_file_precedes(origin.log, track->blocks.items[at].file, origin.file))
            return &track->blocks.items[at];
    return NULL;
}

static bool is_of_earlier_file(const void *context, const trc_point_block *block, trc_point_ref ref) {
    const trc_log_origin *origin = context;
    (void)ref;
    return trc_log_file_precedes(origin->log, block->file, origin->file);
}

/* For a tag that a later file takes up, from its start's step on. Nothing is replaced if it only goes on. */
static trc_status resume(trc_log_origin origin, uint32_t id) {
    const trc_log_tag *tag = tag_of(origin, id);
    const char *name = name_of(origin, id);
    const trc_point_block *earlier = block_before(origin, tag->track);
    if (earlier == NULL || !shows_training(origin, name) || (tag->start.is_found && tag->track->has_laps))
        return TRC_OK;
    trc_restart restart = restart_after(origin, earlier);
    const size_t first = trc_point_track_find_first(
        tag->track, tag->start.is_found ? tag->start.step : INT64_MAX, is_of_earlier_file, &origin);
    if (first < tag->track->points.count && !trc_log_ends_within_step(tag->track, first, tag->start.step))
        trc_restart_go_back(&restart, origin.log, tag->track, first, tag->start.step);
    /* Keras counts batches from 0 in every fit(), wherever its epochs begin. */
    if (restart.is_from_start && strcmp(name, KERAS_LOSS) != 0 &&
        trc_names_find(&folder_of(origin)->names, KERAS_LOSS) != TRC_NO_ID)
        return TRC_OK;
    if (earlier->attempt == folder_of(origin)->attempt) {
        folder_of(origin)->attempt++;
        move_file_to_attempt(origin);
    } else if (!restart.goes_back) {
        return TRC_OK;
    }
    return take_restart(origin, restart);
}

trc_status trc_attempts_purge(trc_log_origin origin, int64_t step) {
    if (!trc_point_step_fits(&step))
        return TRC_OK;
    trc_log_folder *folder = folder_of(origin);
    folder->restart_path = origin.trial->catalog.file_paths.texts.items[origin.file];
    if (!file_of(origin)->has_points)
        file_of(origin)->first_step = step;
    file_of(origin)->has_marker = true;
    if (!trc_attempts_are_shown(origin))
        return TRC_OK;
    end_waits(origin);
    const replacing marker = {.origin = origin, .from_step = step};
    trc_restart restart = {0};
    bool removes = false;
    bool begins_attempt = false;
    for (uint32_t id = 0; id < folder->tags.count; id++) {
        trc_log_tag *tag = tag_of(origin, id);
        const trc_point_track *track = tag->track;
        const size_t first =
            track != NULL ? trc_point_track_find_first(track, step, is_replaced, &marker) : 0;
        if (track == NULL || first == track->points.count)
            continue;
        const trc_point_block *latest = &track->blocks.items[track->blocks.count - 1];
        origin.trial->is_stale |= is_out_of_turn(origin, tag);
        begins_attempt |= latest->attempt == folder->attempt;
        tag->highest_step = INT64_MIN;
        if (!restart.goes_back)
            restart = restart_after(origin, latest);
        if (!restart.goes_back && shows_training(origin, name_of(origin, id)))
            trc_restart_go_back(&restart, origin.log, track, first, step);
        removes = true;
    }
    if (!removes)
        return TRC_OK;
    folder->attempt += begins_attempt;
    for (uint32_t id = 0; id < folder->tags.count; id++)
        replace(marker, id);
    return take_restart(origin, restart);
}

/* Following training's restarts, in the run's other folders */

static void follow_restart(trc_log_origin origin) {
    trc_log_folder *folder = folder_of(origin);
    const trc_restart *restart =
        &origin.log->folders.items[TRC_LEADING_FOLDER].restarts.items[folder->restarts_followed++];
    end_waits(origin);
    folder->attempt = restart->attempt > folder->attempt ? restart->attempt : folder->attempt;
    for (uint32_t id = 0; restart->goes_back && id < folder->tags.count; id++)
        if (mode_of(origin, name_of(origin, id)) == TRC_EVAL)
            replace((replacing){.origin = origin,
                                .restart = restart,
                                .is_of_leading_folder = true,
                                .from_step = INT64_MAX},
                    id);
}

static void follow_training(trc_log_origin origin) {
    const trc_log_folder *training = &origin.log->folders.items[TRC_LEADING_FOLDER];
    const size_t *followed = &folder_of(origin)->restarts_followed;
    origin.trial->is_stale |= *followed > 0 && !trc_restart_precedes(&training->restarts.items[*followed - 1],
                                                                     file_of(origin), origin.wall_time);
    while (*followed < training->restarts.count &&
           trc_restart_precedes(&training->restarts.items[*followed], file_of(origin), origin.wall_time))
        follow_restart(origin);
}

void trc_attempts_finish(trc_trial *trial) {
    trc_tensorboard_log *log = trial->loader_state;
    trc_log_origin origin = {.trial = trial, .log = log};
    for (origin.folder = 0; origin.folder < log->folders.count; origin.folder++)
        end_waits(origin);
    for (size_t folder = 0; folder < log->folders.count; folder++) {
        origin.folder = folder;
        while (folder != TRC_LEADING_FOLDER && log->folders.items[folder].restarts_followed <
                                                   log->folders.items[TRC_LEADING_FOLDER].restarts.count)
            follow_restart(origin);
        if (log->folders.items[folder].attempt > trial->metadata.restart_count)
            trial->metadata.restart_count = log->folders.items[folder].attempt;
    }
}

/* Events and points */

void trc_attempts_note_event(trc_log_origin origin, bool is_header) {
    trc_event_file *file = file_of(origin);
    if (!file->has_events) {
        file->opened_from = file->opened_by = HUGE_VAL;
        file->is_sequel = folder_of(origin)->has_events && folder_of(origin)->kind != TRC_RESULTS_FOLDER;
        folder_of(origin)->has_events = true;
    }
    file->has_events = true;
    /* TensorFlow rounds a header's time down to the second. */
    const bool is_exact = !is_header || origin.wall_time != floor(origin.wall_time);
    if (!file->has_points) {
        file->opened_from = fmin(file->opened_from, origin.wall_time);
        file->opened_by = is_exact ? fmin(file->opened_by, origin.wall_time) : file->opened_by;
    }
    if (origin.folder != TRC_LEADING_FOLDER && !is_header &&
        origin.log->folders.items[TRC_LEADING_FOLDER].restarts.count > 0)
        follow_training(origin);
}

/* Values of a second kind under one tag go under a name of their own. */
static trc_status find_track(trc_log_origin origin, trc_point_form form, uint32_t *id) {
    static const char *const kinds[] = {"scalar", "tensor", "histogram", "images"};
    for (trc_log_folder *folder = folder_of(origin);;) {
        trc_log_tag *tag = tag_of(origin, *id);
        const char *name = folder->names.texts.items[*id];
        if (tag->track == NULL) {
            TRC_TRY(trc_log_tag_add_track(&origin.trial->catalog, origin.log, folder, *id, form));
            tag->file = TRC_NO_ID;
        }
        if (tag->track->form == form)
            return TRC_OK;
        trc_prose other = {0};
        trc_prose_add(&other, "%s (%s)", name, kinds[form]);
        const trc_status status =
            other.failed ? TRC_NO_MEMORY
                         : TRC_NAMES_ADD_WITH_ITEM(&folder->names, &folder->tags, trc_prose_text(&other), id);
        free(other.bytes.items);
        TRC_TRY(status);
    }
}

/* For a tag's points in a new file, until they show where it starts. `goes_on` is of the first. */
static trc_status weigh(trc_log_origin origin, uint32_t id, int64_t step, bool goes_on) {
    trc_log_start *start = &tag_of(origin, id)->start;
    const bool is_first = start->seen == 0;
    start->is_found = trc_log_start_take(start, step) ||
                      (folder_of(origin)->mode == TRC_TRAIN && strcmp(name_of(origin, id), KERAS_LOSS) == 0);
    start->is_sought = !start->is_found;
    if (file_of(origin)->restart == 0)
        return start->is_found || goes_on ? resume(origin, id) : TRC_OK;
    if (start->is_found || is_first)
        replace_after_restart(origin, id);
    return TRC_OK;
}

trc_status trc_attempts_add(trc_log_origin origin, uint32_t id, trc_point_form form, trc_dtype dtype,
                            trc_track_point point, const trc_point_detail *detail) {
    trc_trial *trial = origin.trial;
    if (!trc_point_step_fits(&point.step))
        return trc_metadata_note_unshown(&trial->metadata, "steps beyond 2^61", name_of(origin, id));
    trc_event_file *file = file_of(origin);
    if (!file->has_points || point.wall_time > file->last_point_time)
        file->last_point_time = point.wall_time;
    if (!file->has_points && !file->has_marker)
        file->first_step = point.step;
    file->has_points = true;
    if (!trc_attempts_are_shown(origin))
        return TRC_OK;
    TRC_TRY(find_track(origin, form, &id));
    trc_log_tag *tag = tag_of(origin, id);
    trc_point_track *track = tag->track;
    if (tag->start.seen == 0) {
        trial->is_stale |= trc_log_start_was_given_up(&tag->start);
        end_wait(origin, id, &point.step);
    }
    const trc_track_point *last =
        track->points.count > 0 ? &track->points.items[track->points.count - 1] : NULL;
    const bool advances = last != NULL && point.step > last->step;
    const bool is_first = tag->file != origin.file;
    if (is_first) {
        trial->is_stale |= is_out_of_turn(origin, tag);
        tag->file = origin.file;
        tag->start = trc_log_start_after(track);
        file->has_loss |= is_training_loss(origin, name_of(origin, id));
        folder_of(origin)->has_loss |= file->has_loss;
    }
    if (is_first || point.step > tag->highest_step)
        tag->highest_step = point.step;
    else
        track->has_laps |= advances;
    trial->catalog.is_settled = false;
    track->dtype = form == TRC_POINT_NUMBER && track->dtype == TRC_FLOAT64 ? TRC_FLOAT64 : dtype;
    TRC_TRY(trc_point_track_add(track, point, detail, origin.file, folder_of(origin)->attempt));
    if (!tag->start.is_sought || folder_of(origin)->kind == TRC_RESULTS_FOLDER)
        return TRC_OK;
    return weigh(origin, id, point.step, is_first && advances && !file->has_ended_session);
}

bool trc_attempts_may_go_on(const trc_log_origin *origin) {
    const bool may_follow_restart = origin->folder != TRC_LEADING_FOLDER &&
                                    origin->log->folders.items[TRC_LEADING_FOLDER].restarts.count > 0;
    return !may_follow_restart && origin->trial->attempts_shown == 0;
}

void trc_attempts_note_going_on(const trc_log_origin *origin, double latest_time) {
    trc_event_file *file = file_of(*origin);
    if (latest_time > file->last_point_time)
        file->last_point_time = latest_time;
    origin->trial->catalog.is_settled = false;
}
