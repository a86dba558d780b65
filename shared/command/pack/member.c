#include "command/pack/member.h"

#include "base/json_text.h"
#include "command/framework/survey.h"
#include "command/pack/excerpt.h"
#include "command/pack/selection.h"
#include "sweep/summary.h"
#include "sweep/verdict.h"

/* A log's own files take at least so many times the room of its excerpt. */
enum { EXCERPT_SAVES = 3 };

static trc_command *command_of(const trc_member *self) {
    return self->copy.picked->location.command;
}

/* Its row and points are taken from the original, whose data the excerpt passes over. Of any other run, only
 * the copy knows which figures may be shared. */
static bool is_plain_log(const trc_member *self) {
    return !self->copy.loader->takes_digest && !self->copy.loader->traits->traces_ops;
}

static trc_status reopen(trc_member *self, trc_source *source) {
    trc_reader_release(&self->reader);
    return trc_reader_open(command_of(self), source, &self->reader);
}

static trc_status open_for_excerpt(trc_member *self) {
    trc_source *source = is_plain_log(self) ? self->copy.original : self->copy.shared;
    return self->reader.trial != NULL && self->reader.source == source ? TRC_OK : reopen(self, source);
}

void trc_member_close(trc_member *self) {
    trc_reader_release(&self->reader);
}

/* Its row */

/* `row` has its verdict. */
static trc_status keep_row(trc_member *self, const trc_picked_run *picked, const cJSON *summary,
                           trc_json *row) {
    cJSON *kept = trc_json_add_copy(row, row->root, "summary", summary);
    trc_json_add_text(row, kept, "name", picked->name);
    trc_json_add_text(row, kept, "path", picked->path);
    /* A copy's may go by the time at which it was made, and nothing in a report changes. */
    cJSON_DeleteItemFromObjectCaseSensitive(kept, "fingerprint");
    trc_json_add_integer(row, kept, "fingerprint", 0);
    self->row.bytes.count = 0;
    trc_prose_add_json(&self->row, row->root, false);
    return row->failed || self->row.failed ? TRC_NO_MEMORY : TRC_OK;
}

/* A single run has no table to stand in, and its metrics could crowd out its curves. */
static trc_status make_row(trc_member *self, const cJSON *report, bool is_single) {
    TRC_SCOPED(trc_json) row = trc_json_begin();
    TRC_SCOPED(trc_answer) summary = {0};
    TRC_TRY(TRC_ASK(&self->reader, &summary, "summary", {0}));
    cJSON *metrics = cJSON_GetObjectItemCaseSensitive(summary.json, "metrics");
    while (is_single && metrics->child != NULL)
        cJSON_DeleteItemFromArray(metrics, 0);
    trc_verdict_add(&row, trc_json_add_object(&row, row.root, "verdict"), report);
    return keep_row(self, self->copy.picked, summary.json, &row);
}

trc_status trc_member_note_failure(trc_member *self, const trc_picked_run *picked, const char *message) {
    TRC_SCOPED(trc_prose) error = {0};
    TRC_SCOPED(trc_json) summary = trc_json_begin();
    TRC_SCOPED(trc_json) row = trc_json_begin();
    trc_prose_add_without(&error, message, picked->location.name, picked->name);
    trc_summary_add_failure(&summary, picked->format, trc_prose_text(&error));
    trc_verdict_add_lack(&row, trc_json_add_object(&row, row.root, "verdict"), trc_prose_text(&error));
    self->is_readable = false;
    return summary.failed ? TRC_NO_MEMORY : keep_row(self, picked, summary.root, &row);
}

/* It is shortened as it goes. */
static trc_status keep_reports(trc_member *self, cJSON *report) {
    for (trc_report_form form = 0; form < TRC_REPORT_FORMS; form++) {
        trc_findings_shorten(report, form);
        trc_prose_add_json(&self->reports[form], report, false);
        TRC_TRY(self->reports[form].failed ? TRC_NO_MEMORY : TRC_OK);
    }
    return TRC_OK;
}

/* Its claim */

typedef struct {
    trc_claim *claim;
    bool has_data;
} claiming;

static trc_status claim_curve(void *context, const trc_curve *curve) {
    const claiming *self = context;
    return curve->is_data && !self->has_data ? TRC_OK : trc_claim_add_curve(self->claim, curve);
}

static trc_status make_claim(trc_member *self, const cJSON *report, trc_review review, trc_claim *claim) {
    claim->file_sizes = TRC_NO_FILES;
    claim->files_hold_evidence = !is_plain_log(self);
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next)
        claim->went_wrong |= trc_json_first(result, "findings") != NULL;
    TRC_TRY(trc_named_places_find(report, &self->named));
    TRC_TRY(
        trc_curves_visit(&self->reader, &self->named, claim_curve, &(claiming){claim, self->copy.has_data}));
    if (is_plain_log(self)) {
        /* Its files add only earlier attempts, and what is said of damage, to a whole excerpt. */
        const bool are_wanted = review.reads != NULL || trc_trial_attempt_count(self->reader.trial) > 1;
        if (!are_wanted || trc_claim_excerpt_size(claim) * EXCERPT_SAVES > review.max_size)
            return TRC_OK;
        TRC_TRY(trc_run_copy_make(&self->copy, &self->reader));
    }
    return trc_pack_measure((trc_files){command_of(self), self->copy.shared}, report, review.max_size,
                            &claim->file_sizes);
}

trc_status trc_member_review(trc_member *self, trc_picked_run *picked, trc_review review, trc_claim *claim) {
    const bool is_single = review.reads != NULL;
    TRC_TRY(trc_run_copy_open(picked, &self->copy, &self->reader));
    if (!is_plain_log(self)) {
        self->reader.progress = review.reads;
        TRC_TRY(trc_run_copy_make(&self->copy, &self->reader));
        TRC_TRY(reopen(self, self->copy.original));
    }
    TRC_SCOPED(trc_json) report = trc_json_begin();
    self->reader.progress = review.reads;
    TRC_TRY(trc_findings_make(&self->copy, &self->reader, review.options, &report));
    self->reader.progress = NULL;
    TRC_TRY(trc_survey_warn_of_problems(&self->reader, is_single ? NULL : picked->name));
    TRC_TRY(open_for_excerpt(self));
    TRC_TRY(make_row(self, report.root, is_single));
    TRC_TRY(make_claim(self, report.root, review, claim));
    self->is_readable = true;
    return keep_reports(self, report.root);
}

/* Its data */

/* Sets *fits, which a job that has gone on writing may not. */
static trc_status cut_files(trc_member *self, double budget, trc_member_data *data, bool *fits) {
    TRC_SCOPED(trc_json) report = {.root = cJSON_Parse(trc_prose_text(&self->reports[TRC_WHOLE_REPORT]))};
    TRC_SCOPED(trc_reply_recorder) recorder = trc_reply_recorder_of(self->copy.shared, budget);
    const trc_status status = report.root != NULL
                                  ? trc_pack_select(command_of(self), &recorder, report.root, &data->left_out)
                                  : TRC_NO_MEMORY;
    *fits = !recorder.is_full;
    if (status != TRC_OK)
        return *fits ? status : TRC_OK;
    data->losses.partial_files = data->left_out.bytes.count > 0;
    data->replies = recorder.replies;
    data->pieces = recorder.pieces;
    recorder.replies = (trc_prose){0};
    recorder.pieces = (trc_bytes){0};
    return TRC_OK;
}

trc_status trc_member_cut(trc_member *self, const trc_claim *claim, trc_member_data *data) {
    bool fits = false;
    TRC_TRY(claim->granted_file_size > 0 ? cut_files(self, claim->granted_file_size, data, &fits) : TRC_OK);
    if (fits)
        return TRC_OK;
    data->is_excerpt = true;
    TRC_TRY(open_for_excerpt(self));
    return trc_excerpt_write((trc_excerpt_order){&self->reader, &self->named, claim, self->copy.has_data},
                             &data->pieces, &data->losses);
}

void trc_member_data_release(trc_member_data *data) {
    trc_prose_release(&data->replies);
    trc_bytes_release(&data->pieces);
    trc_prose_release(&data->left_out);
}

void trc_member_release(trc_member *self) {
    trc_member_close(self);
    trc_run_copy_release(&self->copy);
    trc_prose_release(&self->row);
    for (trc_report_form form = 0; form < TRC_REPORT_FORMS; form++)
        trc_prose_release(&self->reports[form]);
    trc_named_places_release(&self->named);
}
