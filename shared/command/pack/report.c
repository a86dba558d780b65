#include "command/pack/report.h"

#include "base/json_text.h"
#include "command/framework/numbers.h"
#include "command/framework/save.h"
#include "command/pack/member.h"
#include "command/pack/page.h"
#include "format/deflate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double BYTES_PER_CHARACTER = 3.0 / 4;
/* Sizes are estimated, so a page is made again if it is too large, or is trimmed and less than so full. */
static const double FULL_ENOUGH = 0.9, AIM = 0.97, MOST_GROWTH = 4;
enum { MOST_TRIES = 4, NOTICE_SIZE = 1000, RUN_SIZE = 40 };

typedef struct {
    trc_report_form of_wrong, of_others;
    double share; /* of the room, that they may take with the rows */
} report_forms;

typedef struct {
    trc_picked *picked;
    trc_packed *packed;
    double max_size;
    size_t count;
    trc_member *members;
    trc_claim *claims;
    trc_holdings holdings;
    trc_page_frame frame;
    report_forms forms;
    trc_prose head; /* the start of the data, with the rows and the findings */
} reporter;

static void reporter_release(reporter *self) {
    for (size_t i = 0; self->members != NULL && self->claims != NULL && i < self->count; i++) {
        trc_member_release(&self->members[i]);
        trc_claim_release(&self->claims[i]);
    }
    free(self->members);
    free(self->claims);
    trc_page_frame_release(&self->frame);
    trc_prose_release(&self->head);
}

static trc_status review_runs(reporter *self) {
    trc_command *command = self->picked->command;
    const bool is_single = self->count == 1;
    TRC_SCOPED(trc_check_options) options = {0};
    TRC_TRY(trc_check_options_read(command, &options));
    TRC_SCOPED(trc_progress) progress = trc_progress_begin(command, "Checking", is_single ? NULL : "runs");
    const trc_review review = {&options, self->max_size, is_single ? &progress : NULL};
    for (size_t i = 0; i < self->count; i++) {
        trc_member *member = &self->members[i];
        trc_picked_run *run = &self->picked->runs.items[i];
        trc_progress_update(&progress, i, self->count);
        const trc_status status = trc_member_review(member, run, review, &self->claims[i]);
        TRC_TRY(trc_pack_pass_over(self->picked, status));
        if (!is_single)
            trc_member_close(member);
        if (status == TRC_OK) {
            trc_holdings_add(&self->holdings, &member->copy);
            continue;
        }
        self->holdings.unreadable++;
        trc_claim_release(&self->claims[i]);
        self->claims[i] = (trc_claim){.file_sizes = TRC_NO_FILES};
        TRC_TRY(trc_member_note_failure(member, run, trc_failure_message(command, status)));
    }
    return trc_holdings_require_run(&self->holdings, self->picked);
}

/* The data is JSON, a NUL, and the bytes that the JSON counts; gzipped. wasm/src/sources/report-data.ts reads
 * it. What is alike lies together, for gzip's sake. */

static trc_report_form form_of(const reporter *self, size_t run) {
    return self->claims[run].went_wrong ? self->forms.of_wrong : self->forms.of_others;
}

static trc_status make_head(reporter *self, double *gzipped_size) {
    trc_prose *head = &self->head;
    head->bytes.count = 0;
    trc_prose_add(head, "{\"rows\":[");
    for (size_t i = 0; i < self->count; i++)
        trc_prose_add(head, "%s%s", i > 0 ? "," : "", trc_prose_text(&self->members[i].row));
    trc_prose_add(head, "],\"reports\":[");
    for (size_t i = 0; i < self->count; i++)
        trc_prose_add(head, "%s%s", i > 0 ? "," : "",
                      self->members[i].is_readable
                          ? trc_prose_text(&self->members[i].reports[form_of(self, i)])
                          : "null");
    trc_prose_add(head, "],\"contents\":[");
    TRC_SCOPED(trc_bytes) gzipped = {0};
    const trc_span text = trc_span_of(&head->bytes);
    TRC_TRY(head->failed ? TRC_NO_MEMORY : trc_gzip(&text, 1, Z_DEFAULT_COMPRESSION, &gzipped));
    *gzipped_size = (double)gzipped.count;
    return TRC_OK;
}

static trc_status refuse(const reporter *self, double needed) {
    const trc_picked *picked = self->picked;
    const trc_phrase limit = trc_megabytes(self->max_size);
    const double megabytes = ceil(needed / 1e5 + 1) / 10;
    if (picked->single != NULL)
        return TRC_FAIL(
            &picked->command->error, TRC_BAD_ARGUMENT,
            "%s: %s cannot hold the viewer and the verdict. Raise --max-size to %s or more, or pack a "
            ".zip.",
            picked->single->location.name, limit.text, trc_number_exact(megabytes).text);
    return TRC_FAIL(
        &picked->command->error, TRC_BAD_ARGUMENT,
        "%s: %s cannot hold the viewer and the table of %s. Raise --max-size to %s or more, pick fewer "
        "with --run, or pack a .zip.",
        self->packed->name, limit.text, trc_number_counted(self->count, "run").text,
        trc_number_exact(megabytes).text);
}

/* Gives the room that the rows and the findings leave for the runs' data. */
static trc_status choose_forms(reporter *self, double *room) {
    static const report_forms choices[] = {{TRC_WHOLE_REPORT, TRC_WHOLE_REPORT, 0.5},
                                           {TRC_WHOLE_REPORT, TRC_BRIEF_REPORT, 0.7},
                                           {TRC_BRIEF_REPORT, TRC_BRIEF_REPORT, 1}};
    TRC_SCOPED(trc_prose) page = {0};
    TRC_TRY(trc_page_render(&self->frame, (trc_page_content){self->packed->name, "", "", {0}}, &page));
    const double fixed = (double)(page.bytes.count + NOTICE_SIZE + RUN_SIZE * self->count);
    const double whole = (self->max_size - fixed) * BYTES_PER_CHARACTER;
    double size = 0;
    for (size_t i = 0; i < TRC_COUNT_OF(choices); i++) {
        self->forms = choices[i];
        TRC_TRY(make_head(self, &size));
        *room = whole - size;
        if (size <= whole * choices[i].share)
            return TRC_OK;
    }
    return refuse(self, fixed + size / BYTES_PER_CHARACTER);
}

/* One try */

typedef struct {
    trc_prose contents, left_out, notice, page;
    trc_bytes pieces;
    trc_losses losses;
} draft;

static void draft_release(draft *self) {
    trc_prose *texts[] = {&self->contents, &self->left_out, &self->notice, &self->page};
    for (size_t i = 0; i < TRC_COUNT_OF(texts); i++)
        trc_prose_release(texts[i]);
    trc_bytes_release(&self->pieces);
}

#define EXCERPT_REPLIES                                                                                      \
    "{\"path\":\"\",\"names\":[\"" TRC_EXCERPT_FILE "\"]},{\"path\":\"" TRC_EXCERPT_FILE                     \
    "\",\"size\":%zu},{\"path\":\"" TRC_EXCERPT_FILE "\",\"offset\":0,\"length\":%zu}"

static trc_status add_content(const reporter *self, size_t run, trc_member_data *data, draft *out) {
    const trc_member *member = &self->members[run];
    data->losses.brief_reports = form_of(self, run) == TRC_BRIEF_REPORT;
    trc_losses_add(&out->losses, &data->losses);
    trc_losses_list(&data->losses, 1, &data->left_out);
    TRC_SCOPED(trc_prose) notice = {0};
    if (self->count == 1) {
        trc_prose_add(&out->left_out, "%s", trc_prose_text(&data->left_out));
    } else if (data->left_out.bytes.count > 0) {
        trc_prose_add(&notice, "Left out of this run: %s.", trc_prose_text(&data->left_out));
    }
    if (self->count > 1 && member->copy.outcome.problems > 0 && data->is_excerpt)
        trc_prose_add(&notice, "%sIts files had %s, so some of it may be missing.",
                      notice.bytes.count > 0 ? " " : "",
                      trc_number_counted(member->copy.outcome.problems, "problem").text);
    if (data->is_excerpt)
        trc_prose_add(&data->replies, EXCERPT_REPLIES, data->pieces.count, data->pieces.count);
    trc_prose_add(&out->contents,
                  "{\"isExcerpt\":%s,\"replies\":[%s],\"notice\":", data->is_excerpt ? "true" : "false",
                  trc_prose_text(&data->replies));
    trc_prose_add_json_text(&out->contents, trc_prose_text(&notice), notice.bytes.count);
    trc_prose_add(&out->contents, "}");
    return notice.failed || data->replies.failed
               ? TRC_NO_MEMORY
               : trc_bytes_append(&out->pieces, data->pieces.items, data->pieces.count);
}

static trc_status add_run(reporter *self, size_t run, draft *out) {
    trc_member *member = &self->members[run];
    trc_prose_add(&out->contents, "%s%s", run > 0 ? "," : "", member->is_readable ? "" : "null");
    if (!member->is_readable)
        return TRC_OK;
    TRC_SCOPED(trc_member_data) data = {0};
    const trc_status status = trc_member_cut(member, &self->claims[run], &data);
    TRC_TRY(trc_pack_pass_over(self->picked, status));
    if (self->count > 1)
        trc_member_close(member);
    if (status == TRC_OK)
        return add_content(self, run, &data, out);
    member->is_readable = false; /* it has gone since its review, and keeps its row */
    self->holdings.runs--;
    self->holdings.unreadable++;
    trc_prose_add(&out->contents, "null");
    return TRC_OK;
}

static trc_status render(const reporter *self, draft *out) {
    TRC_SCOPED(trc_bytes) data = {0};
    const trc_span parts[] = {trc_span_of(&self->head.bytes),
                              trc_span_of(&out->contents.bytes),
                              {(const uint8_t *)"]}", sizeof "]}"},
                              trc_span_of(&out->pieces)};
    TRC_TRY(out->contents.failed || out->notice.failed
                ? TRC_NO_MEMORY
                : trc_gzip(parts, TRC_COUNT_OF(parts), Z_DEFAULT_COMPRESSION, &data));
    trc_bytes_release(&out->pieces);
    TRC_SCOPED(trc_json)
    verdict = {.root = cJSON_Parse(trc_prose_text(&self->members[0].reports[TRC_BRIEF_REPORT]))};
    const char *summary = self->count == 1 ? trc_json_member_text(verdict.root, "summary") : NULL;
    return trc_page_render(&self->frame,
                           (trc_page_content){self->packed->name, trc_prose_text(&out->notice),
                                              summary != NULL ? summary : "This is a report of several runs.",
                                              trc_span_of(&data)},
                           &out->page);
}

static trc_status make_draft(reporter *self, double room, draft *out) {
    TRC_TRY(trc_plan(self->claims, self->count, room));
    TRC_SCOPED(trc_progress) progress = trc_progress_begin(self->picked->command, "Packing", "runs");
    for (size_t i = 0; i < self->count; i++) {
        trc_progress_update(&progress, i, self->count);
        TRC_TRY(add_run(self, i, out));
    }
    if (self->count > 1)
        trc_losses_list(&out->losses, self->count, &out->left_out);
    self->holdings.is_trimmed = out->left_out.bytes.count > 0;
    trc_notice_add_holdings(&out->notice, &self->holdings);
    trc_notice_add_losses(&out->notice, &out->left_out, &out->losses, self->max_size);
    if (self->count > 1 && out->left_out.bytes.count > 0)
        trc_prose_add(&out->notice, " The table and the verdicts are from all the data.");
    return render(self, out);
}

/* The largest that fits, of a few tries. */
static trc_status find_draft(reporter *self, const double first_room, draft *best) {
    const double empty_size = self->max_size - first_room / BYTES_PER_CHARACTER;
    double room = first_room, fitting = 0, too_much = HUGE_VAL;
    for (int tries = 1;; tries++) {
        TRC_SCOPED(draft) tried = {0};
        TRC_TRY(make_draft(self, room, &tried));
        const double size = (double)tried.page.bytes.count;
        if (size <= self->max_size) {
            const bool is_done = tried.left_out.bytes.count == 0 || size == (double)best->page.bytes.count ||
                                 size - empty_size >= FULL_ENOUGH * (self->max_size - empty_size);
            draft_release(best);
            *best = tried;
            tried = (draft){0};
            fitting = room;
            if (is_done)
                return TRC_OK;
        } else if (room == 0) {
            return refuse(self, size);
        } else {
            too_much = room;
        }
        if (tries >= MOST_TRIES && best->page.bytes.count > 0)
            return TRC_OK;
        room *= fmin(AIM * (self->max_size - empty_size) / fmax(size - empty_size, 1), MOST_GROWTH);
        if (room <= fitting || room >= too_much || tries >= MOST_TRIES)
            room = tries >= 2 * MOST_TRIES ? 0 : (fitting + fmin(too_much, 2 * fitting + first_room)) / 2;
    }
}

trc_status trc_pack_report(trc_picked *picked, double max_size, trc_packed *packed) {
    const size_t count = picked->runs.count;
    TRC_SCOPED(reporter)
    self = {picked,
            packed,
            max_size,
            count,
            .members = calloc(count, sizeof(trc_member)),
            .claims = calloc(count, sizeof(trc_claim))};
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see what TRC_SCOPED releases */
    TRC_TRY(self.members != NULL && self.claims != NULL ? trc_page_frame_read(picked->command, &self.frame)
                                                        : TRC_NO_MEMORY);
    TRC_TRY(review_runs(&self));
    double room = 0;
    TRC_TRY(choose_forms(&self, &room));
    TRC_SCOPED(draft) best = {0};
    TRC_TRY(find_draft(&self, room, &best));
    packed->size = best.page.bytes.count;
    trc_prose_add(&packed->notice, "%s", trc_prose_text(&best.notice));
    return trc_save_bytes(picked->command, packed->output, trc_span_of(&best.page.bytes));
}
