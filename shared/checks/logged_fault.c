/* The part of fault.h that is about TensorBoard logs. */
#include "checks/fault.h"

typedef struct {
    uint32_t tensor;
    trc_mode mode;
    trc_logged logged; /* none, if it is finite throughout */
} onset;

static bool is_within(trc_scope scope, const trc_log_point *point) {
    return point->step >= scope.first_step && point->step <= scope.last_step;
}

static bool is_symptom(trc_role role, trc_logged logged) {
    const trc_suspect suspect = {.role = role, .flags = trc_logged_flags(logged)};
    return suspect.flags != 0 && (role > TRC_ROLE_GRADIENT_NORM || trc_suspect_is_symptom(&suspect, true));
}

static bool comes_before(trc_logged logged, trc_logged other) {
    return other.point != NULL && trc_logged_compare(logged, other) < 0;
}

/* A loss scaler makes gradients overflow on purpose, and NaN in a metric may mean "missing". So they count
 * only if they never recover, and a metric only if it had been finite. */
static trc_logged find_onset(const trc_job *job, trc_scope scope, const trc_log_track *track) {
    const trc_role role = trc_role_of(job, scope.tensor);
    size_t streak = 0;
    trc_logged first = {0};
    trc_logged last_finite = {0};
    for (size_t i = 0; role > TRC_ROLE_LOSS && i < track->points.count; i++) {
        const trc_logged logged = trc_log_track_at(track, i);
        if (is_within(scope, logged.point) && !is_symptom(role, logged) && !comes_before(logged, last_finite))
            last_finite = logged;
    }
    for (size_t i = 0; i < track->points.count; i++) {
        const trc_logged logged = trc_log_track_at(track, i);
        if (!is_within(scope, logged.point) || !is_symptom(role, logged) || comes_before(logged, last_finite))
            continue;
        first = streak++ == 0 || comes_before(logged, first) ? logged : first;
    }
    const bool counts =
        role <= TRC_ROLE_LOSS || (streak > 1 && (last_finite.point != NULL || trc_role_is_backward(role)));
    return counts ? first : (trc_logged){0};
}

static bool is_earlier(const trc_log_point *a, const trc_log_point *b) {
    return b == NULL || (a->wall_time != b->wall_time ? a->wall_time < b->wall_time : a->step < b->step);
}

/* Among the metrics, or else among the rest. Gives how many have one. */
static size_t find_first_onset(const trc_job *job, trc_scope scope, bool of_metrics, onset *first) {
    size_t faulty_tensors = 0;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        if ((trc_role_of(job, scope.tensor) > TRC_ROLE_GRADIENT_NORM) != of_metrics ||
            !trc_is_selected(job, scope.tensor))
            continue;
        bool is_faulty = false;
        for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++) {
            const trc_log_track *track = trc_catalog_track(&job->trial->catalog, scope.tensor, mode);
            if (track == NULL || !trc_step_is_in((trc_step){.mode = mode}, scope.mode))
                continue;
            const trc_logged logged = find_onset(job, scope, track);
            is_faulty |= logged.point != NULL;
            if (logged.point != NULL && is_earlier(logged.point, first->logged.point))
                *first = (onset){scope.tensor, mode, logged};
        }
        faulty_tensors += is_faulty;
    }
    return faulty_tensors;
}

trc_status trc_find_logged_fault(trc_job *job, trc_scope scope, trc_fault *fault) {
    const trc_catalog *catalog = &job->trial->catalog;
    onset first = {0};
    size_t faulty_tensors = find_first_onset(job, scope, false, &first);
    if (faulty_tensors > 0 && first.logged.point != NULL) {
        job->check->last_sound_time = first.logged.point->wall_time;
    } else {
        faulty_tensors = find_first_onset(job, scope, true, &first);
        job->outcome.is_uncertain = faulty_tensors > 0;
    }
    if (first.logged.point == NULL)
        return TRC_OK;
    *fault = (trc_fault){.part = trc_catalog_part_of(catalog, first.logged, first.mode),
                         .suspects = trc_job_allocate(job, 1, sizeof(trc_suspect)),
                         .tensors = trc_job_allocate(job, 1, sizeof(uint32_t)),
                         .count = 1,
                         .later_tensors = faulty_tensors - 1};
    if (fault->suspects == NULL || fault->tensors == NULL)
        return TRC_NO_MEMORY;
    fault->suspects[0] =
        (trc_suspect){.role = trc_role_of(job, first.tensor), .flags = trc_logged_flags(first.logged)};
    fault->tensors[0] = first.tensor;
    return TRC_OK;
}
