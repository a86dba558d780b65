/* Finds the events in point tracks, and orders them by the clock. */
#include "check/engine/loss_kinds.h"
#include "check/non_finite/fault.h"

#include <math.h>
#include <stdlib.h>

/* Points of one track that were written in a row, and each show a fault. */
typedef struct {
    uint32_t tensor;
    trc_mode mode;
    trc_point_ref first, last;
    trc_point_ref next; /* which is finite; none if the streak lasts */
    size_t count;
} streak;

typedef struct {
    TRC_ARRAY(streak) streaks; /* the earliest of each track, and any that lasts */
    size_t most_of_track;
    bool has_more;
    trc_point_ref last_sound; /* the latest finite training loss */
    trc_mode last_sound_mode;
} survey;

static bool is_within(trc_scope scope, const trc_track_point *point) {
    return point->step >= scope.first_step && point->step <= scope.last_step;
}

static bool is_metric(trc_role role) {
    return role > TRC_ROLE_GRADIENT_NORM;
}

static bool is_symptom(trc_role role, trc_point_ref ref) {
    const trc_suspect suspect = {.role = role, .flags = trc_point_flags(ref)};
    return suspect.flags != 0 && (is_metric(role) || trc_suspect_is_symptom(&suspect, true));
}

static bool is_earlier(const trc_track_point *a, const trc_track_point *b) {
    return a->wall_time != b->wall_time ? a->wall_time < b->wall_time : a->step < b->step;
}

static int compare_as_written(const void *a, const void *b) {
    return trc_point_compare(*(const trc_point_ref *)a, *(const trc_point_ref *)b);
}

/* A total order, since qsort is not stable. */
static int compare_streaks(const void *left, const void *right) {
    const streak *a = left;
    const streak *b = right;
    if (is_earlier(a->first.point, b->first.point) || is_earlier(b->first.point, a->first.point))
        return is_earlier(a->first.point, b->first.point) ? -1 : 1;
    if (a->tensor != b->tensor || a->mode != b->mode)
        return a->tensor != b->tensor ? (a->tensor < b->tensor ? -1 : 1) : (int)a->mode - (int)b->mode;
    return trc_point_compare(a->first, b->first);
}

/* *sorted is NULL if the track's own order is that of writing, or if it has no fault for the order to matter.
 */
static trc_status sort_as_written(trc_job *job, trc_role role, const trc_point_track *track,
                                  trc_point_ref **sorted) {
    size_t at = track->is_shared ? 0 : track->points.count;
    while (at < track->points.count && !is_symptom(role, trc_point_track_at(track, at)))
        at++;
    *sorted = NULL;
    if (at == track->points.count)
        return TRC_OK;
    *sorted = trc_job_allocate(job, track->points.count, sizeof(trc_point_ref));
    if (*sorted == NULL)
        return TRC_NO_MEMORY;
    for (at = 0; at < track->points.count; at++)
        (*sorted)[at] = trc_point_track_at(track, at);
    qsort(*sorted, track->points.count, sizeof(trc_point_ref), compare_as_written);
    return TRC_OK;
}

/* A script may give add_hparams a value for the curve's own tag before training, to reserve its column. */
static bool starts_with_placeholder(const trc_job *job, const trc_point_track *track,
                                    const trc_point_ref *sorted, bool is_training_loss) {
    if (job->is_chosen || job->trial->metadata.hyperparameters.root == NULL ||
        track->form != TRC_POINT_NUMBER || track->points.count < 2)
        return false;
    const trc_track_point *first = sorted != NULL ? sorted[0].point : &track->points.items[0];
    const trc_track_point *second = sorted != NULL ? sorted[1].point : &track->points.items[1];
    return first->step == 0 && !isfinite(first->number) && isfinite(second->number) &&
           (second->step == 0 || (!is_training_loss && isinf(first->number)));
}

static bool is_curve_of_training(const trc_job *job, uint32_t tensor, trc_mode mode) {
    return (mode == TRC_TRAIN || mode == TRC_GLOBAL) && !trc_has_trait(job, tensor, TRC_OF_EVALUATION) &&
           !trc_is_logged_once(&job->trial->catalog, tensor);
}

/* A final result under the curve's own tag, such as the best loss, is no recovery. */
static bool is_result_after(const streak *faults, trc_point_ref last) {
    return last.point->step == 0 && faults->count > 0 && faults->last.point->step > 0;
}

/* A loss scaler makes gradients overflow on purpose, and NaN in a metric may mean "missing". So they count
 * only if they never recover, and a metric only if it had been finite. */
static trc_status survey_track(trc_job *job, trc_scope scope, trc_mode mode, survey *found) {
    const trc_point_track *track = trc_catalog_point_track(&job->trial->catalog, scope.tensor, mode);
    const trc_role role = trc_role_of(job, scope.tensor);
    const bool is_training_loss = role == TRC_ROLE_LOSS && is_curve_of_training(job, scope.tensor, mode);
    trc_point_ref *sorted = NULL;
    TRC_TRY(sort_as_written(job, role, track, &sorted));
    streak current = {.tensor = scope.tensor, .mode = mode};
    size_t ended = 0;
    bool was_finite = false;
    for (size_t i = starts_with_placeholder(job, track, sorted, is_training_loss); i < track->points.count;
         i++) {
        const trc_point_ref ref = sorted != NULL ? sorted[i] : trc_point_track_at(track, i);
        if (!is_within(scope, ref.point))
            continue;
        if (is_symptom(role, ref)) {
            current.first = current.count++ == 0 ? ref : current.first;
            current.last = ref;
            continue;
        }
        if (i + 1 == track->points.count && is_result_after(&current, ref))
            continue;
        was_finite = true;
        if (is_training_loss &&
            (found->last_sound.point == NULL || is_earlier(found->last_sound.point, ref.point))) {
            found->last_sound = ref;
            found->last_sound_mode = mode;
        }
        current.next = ref;
        if (current.count > 0 && role <= TRC_ROLE_LOSS && ended++ < found->most_of_track)
            TRC_TRY(TRC_ARRAY_ADD(&found->streaks, current));
        current = (streak){.tensor = scope.tensor, .mode = mode};
    }
    found->has_more |= ended > found->most_of_track;
    const bool counts = role <= TRC_ROLE_LOSS
                            ? current.count > 0
                            : current.count > 1 && (was_finite || trc_role_is_backward(role));
    return counts ? TRC_ARRAY_ADD(&found->streaks, current) : TRC_OK;
}

/* Another loss that was logged with the streak's first point says nothing of what followed. */
static bool did_training_go_on(const survey *found, const streak *each) {
    const trc_track_point *sound = found->last_sound.point;
    return sound != NULL && is_earlier(each->first.point, sound) && sound->step != each->first.point->step;
}

/* Keras logs each validation loss a second time, and a script may hold a result's place with NaN. */
static void leave_out_noise(const trc_job *job, survey *found) {
    bool has_loss = false;
    for (size_t i = 0; i < found->streaks.count; i++) {
        const uint32_t tensor = found->streaks.items[i].tensor;
        has_loss |= trc_role_of(job, tensor) == TRC_ROLE_LOSS && !trc_has_trait(job, tensor, TRC_BOOKKEEPING);
    }
    size_t kept = 0;
    for (size_t i = 0; i < found->streaks.count; i++) {
        const streak *each = &found->streaks.items[i];
        const bool is_placeholder = each->first.point->step == 0 && did_training_go_on(found, each) &&
                                    trc_is_logged_once(&job->trial->catalog, each->tensor);
        if (!is_placeholder && !(has_loss && trc_has_trait(job, each->tensor, TRC_BOOKKEEPING)))
            found->streaks.items[kept++] = *each;
    }
    found->streaks.count = kept;
}

static trc_status survey_tracks(trc_job *job, trc_scope scope, survey *found) {
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++)
        for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL && trc_is_selected(job, scope.tensor); mode++)
            if (trc_catalog_point_track(&job->trial->catalog, scope.tensor, mode) != NULL &&
                trc_step_is_in((trc_step){.mode = mode}, scope.mode))
                TRC_TRY(survey_track(job, scope, mode, found));
    if (!job->is_chosen)
        leave_out_noise(job, found);
    if (found->streaks.count > 1)
        qsort(found->streaks.items, found->streaks.count, sizeof(streak), compare_streaks);
    return TRC_OK;
}

static bool is_fatal(const trc_job *job, const survey *found, const streak *each) {
    const trc_role role = trc_role_of(job, each->tensor);
    return each->next.point == NULL && !is_metric(role) &&
           (trc_role_is_parameter(role) || trc_role_is_backward(role) || !did_training_go_on(found, each));
}

static trc_status describe(trc_job *job, const survey *found, const streak *each, trc_fault *fault) {
    const trc_catalog *catalog = &job->trial->catalog;
    *fault = (trc_fault){.part = trc_catalog_part_of(catalog, each->first, each->mode),
                         .suspects = trc_job_allocate(job, 1, sizeof(trc_suspect)),
                         .tensors = trc_job_allocate(job, 1, sizeof(uint32_t)),
                         .count = 1,
                         .aftermath = is_fatal(job, found, each) ? TRC_FATAL : TRC_UNKNOWN_END,
                         .indicator = each->tensor,
                         .last = trc_catalog_part_of(catalog, each->last, each->mode),
                         .step_count = each->count};
    if (fault->suspects == NULL || fault->tensors == NULL)
        return TRC_NO_MEMORY;
    fault->suspects[0] =
        (trc_suspect){.role = trc_role_of(job, each->tensor), .flags = trc_point_flags(each->first)};
    fault->tensors[0] = each->tensor;
    if (each->next.point != NULL) {
        fault->aftermath = TRC_FINITE_AGAIN;
        fault->proof = trc_catalog_part_of(catalog, each->next, each->mode);
    } else if (fault->aftermath != TRC_FATAL && did_training_go_on(found, each)) {
        fault->aftermath = TRC_FINITE_LOSS;
        fault->proof = trc_catalog_part_of(catalog, found->last_sound, found->last_sound_mode);
        fault->persists = each->count > 1;
    }
    return TRC_OK;
}

/* Whether it is another tag's view of the same event. */
static bool is_echo(const streak *each, const streak *earlier) {
    return earlier != NULL && each->tensor != earlier->tensor &&
           (each->first.point->step == earlier->first.point->step ||
            (earlier->next.point != NULL && each->next.point != NULL &&
             is_earlier(each->first.point, earlier->last.point)));
}

static size_t count_lasting_from(const trc_job *job, const streak *first, const streak *end) {
    size_t count = 0;
    for (const streak *each = first + 1; each < end; each++)
        count += each->next.point == NULL && each->tensor != first->tensor &&
                 !is_metric(trc_role_of(job, each->tensor));
    return count;
}

static trc_status add_others(trc_job *job, const survey *found, const streak *end, bool of_metrics,
                             trc_faults *faults) {
    const streak *latest = NULL;
    for (const streak *each = found->streaks.items; each < end; each++) {
        if (is_metric(trc_role_of(job, each->tensor)) != of_metrics || is_echo(each, latest))
            continue;
        latest = each;
        faults->has_more |= faults->count == faults->most;
        if (faults->count < faults->most)
            TRC_TRY(describe(job, found, each, &faults->others[faults->count++]));
    }
    return TRC_OK;
}

static trc_status choose_events(trc_job *job, const survey *found, trc_faults *faults) {
    const streak *const end = found->streaks.items + found->streaks.count;
    const streak *fatal = found->streaks.items;
    while (fatal < end && !is_fatal(job, found, fatal))
        fatal++;
    if (fatal < end) {
        TRC_TRY(describe(job, found, fatal, &faults->fatal));
        faults->fatal.later_tensors = count_lasting_from(job, fatal, end);
        job->check->last_sound_time = fatal->first.point->wall_time;
    }
    TRC_TRY(add_others(job, found, fatal, false, faults));
    /* A metric may be meant to be NaN, so it is told of only if nothing else is, and as a warning. */
    if (fatal == end && faults->count == 0) {
        TRC_TRY(add_others(job, found, end, true, faults));
        job->outcome.is_uncertain = faults->count > 0;
    }
    faults->has_more |= found->has_more;
    return TRC_OK;
}

trc_status trc_find_faults_by_clock(trc_job *job, trc_scope scope, trc_faults *faults) {
    survey found = {.most_of_track = faults->most};
    trc_status status = survey_tracks(job, scope, &found);
    if (status == TRC_OK && found.streaks.count > 0)
        status = choose_events(job, &found, faults);
    free(found.streaks.items);
    return status;
}
