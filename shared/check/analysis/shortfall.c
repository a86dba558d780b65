#include "check/analysis/shortfall.h"

#include <inttypes.h>
#include <stdlib.h>

uint32_t trc_compared_worker(const trc_job *job) {
    const char *name = trc_json_member_text(job->check->baseline, "worker");
    const uint32_t namesake = name != NULL ? trc_names_find(&job->trial->catalog.workers, name) : TRC_NO_ID;
    return namesake != TRC_NO_ID ? namesake : job->scope.worker;
}

static bool is_in_range(const trc_job *job, const trc_baseline_row *row) {
    const bool is_in_mode =
        !trc_is_given(job, "mode") || job->scope.mode == TRC_GLOBAL || row->mode == (double)job->scope.mode;
    return is_in_mode && row->step >= (double)job->scope.first_step &&
           row->step <= (double)job->scope.last_step;
}

/* The runs' global steps may differ, and the row's partner then lie outside the rule's range. */
static bool has_partner_elsewhere(const trc_job *job, uint32_t tensor, const trc_baseline_row *row) {
    if (!trc_is_given(job, "start_step") && !trc_is_given(job, "end_step"))
        return false;
    const trc_filter filter = {(trc_mode)row->mode, (int64_t)row->mode_step, TRC_NO_ID, 0};
    return trc_lookup_first_worker(job->trial, tensor, filter) != TRC_NO_ID;
}

void trc_shortfall_add(const trc_job *job, trc_shortfall *shortfall, uint32_t tensor,
                       const trc_baseline_row *row) {
    if (!trc_baseline_row_is_sound(row) || !is_in_range(job, row))
        return;
    if (tensor >= trc_tensor_count(job)) {
        if (shortfall->absent_count == 0)
            shortfall->first_absent = tensor;
        shortfall->absent_count += shortfall->absent_count == 0 || shortfall->last_absent != tensor;
        shortfall->last_absent = tensor;
    } else if ((shortfall->gap == NULL || row->step < shortfall->gap->step) &&
               !has_partner_elsewhere(job, tensor, row)) {
        shortfall->gap = row;
        shortfall->gap_tensor = tensor;
    }
}

/* Of the compared worker's parts in a mode: the last of all, and the last that is not after a step. */
typedef struct {
    const trc_step_part *last, *nearest;
} landmarks;

static landmarks find_landmarks(const trc_job *job, trc_mode mode, int64_t step) {
    const trc_catalog *catalog = &job->trial->catalog;
    const uint32_t worker = trc_compared_worker(job);
    landmarks found = {0};
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const trc_step_part *part = &catalog->parts.items[i];
        if (part->worker != worker || part->step.mode != mode)
            continue;
        found.last = part;
        found.nearest = trc_step_number(part->step, mode) <= step ? part : found.nearest;
    }
    return found;
}

static const trc_step_part *describe_gap(const trc_job *job, const trc_shortfall *shortfall, trc_prose *out) {
    const trc_mode mode = (trc_mode)shortfall->gap->mode;
    const int64_t step = (int64_t)shortfall->gap->mode_step;
    const landmarks own = find_landmarks(job, mode, step);
    const char *label = mode == TRC_GLOBAL ? "" : trc_mode_name(mode);
    const char *space = mode == TRC_GLOBAL ? "" : " ";
    const cJSON *ends = trc_json_member(job->check->baseline, "lastSteps");
    const double end = trc_json_member_number(ends, trc_mode_name(mode));
    if (own.last == NULL)
        trc_prose_add(out, "This run has no %s steps, and the baseline has.", trc_mode_name(mode));
    else if (trc_step_number(own.last->step, mode) < step)
        trc_prose_add(out, "This run stops at %s, and the baseline goes on to step %s.",
                      trc_when(job, own.last).text, trc_shown_to(end, 17).text);
    else
        trc_prose_add(out, "This run lacks a record of %s at %s%sstep %" PRId64 " that the baseline has.",
                      trc_name(job, shortfall->gap_tensor), label, space, step);
    return own.nearest;
}

static void tell(trc_job *job, bool is_detail, const trc_step_part *part, trc_prose *sentence) {
    if (is_detail)
        trc_detail(job, "%s", trc_prose_text(sentence));
    else
        trc_fire(job, TRC_FINDING(TRC_NO_ID, part, TRC_UNSET, TRC_UNSET), "%s", trc_prose_text(sentence));
    job->outcome.lacks_memory |= sentence->failed;
    free(sentence->bytes.items);
    *sentence = (trc_prose){0};
}

/* Only one worker's statistics are compared, so the others are held to their number of steps. */
static void describe_workers(const trc_job *job, bool has_gap, trc_prose *out) {
    const trc_catalog *catalog = &job->trial->catalog;
    const cJSON *workers = trc_json_member(job->check->baseline, "workers");
    if (catalog->workers.texts.count < (size_t)cJSON_GetArraySize(workers)) {
        trc_prose_add(out, "This run has %s, and the baseline has %d.",
                      trc_counted(catalog->workers.texts.count, "worker").text, cJSON_GetArraySize(workers));
        return;
    }
    if (has_gap || trc_is_given(job, "mode") || trc_is_given(job, "start_step") ||
        trc_is_given(job, "end_step"))
        return;
    const uint32_t compared = trc_compared_worker(job);
    for (const cJSON *each = trc_json_first(job->check->baseline, "workers"); each != NULL;
         each = each->next) {
        const char *name = trc_json_member_text(each, "name");
        const uint32_t worker = name != NULL ? trc_names_find(&catalog->workers, name) : TRC_NO_ID;
        int64_t due = 0;
        (void)trc_json_read_integer(trc_json_member(each, "steps"), &due);
        const size_t count = trc_worker_step_count(catalog, worker);
        if (worker != TRC_NO_ID && worker != compared && (int64_t)count < due) {
            trc_prose_add(out, "%s has %s in this run, and %" PRId64 " in the baseline.", name,
                          trc_counted(count, "step").text, due);
            return;
        }
    }
}

void trc_shortfall_report(trc_job *job, const trc_shortfall *shortfall) {
    const bool is_detail = job->outcome.findings.count > 0;
    trc_prose sentence = {0};
    if (!trc_is_given(job, "worker") && trc_json_member(job->check->baseline, "next") == NULL)
        describe_workers(job, shortfall->gap != NULL, &sentence);
    if (sentence.bytes.count > 0 || sentence.failed)
        tell(job, is_detail, NULL, &sentence);
    if (shortfall->absent_count > 0) {
        trc_prose_add(&sentence, "This run lacks %s that the baseline has%s %s.",
                      trc_counted(shortfall->absent_count, "tensor").text,
                      shortfall->absent_count > 1 ? ", such as" : ":",
                      trc_name(job, shortfall->first_absent));
        tell(job, is_detail, NULL, &sentence);
    }
    if (shortfall->gap != NULL) {
        const trc_step_part *part = describe_gap(job, shortfall, &sentence);
        tell(job, is_detail, part, &sentence);
    }
}
