#include "command/pack/selection.h"

#include "base/text.h"
#include "command/framework/numbers.h"
#include "command/framework/reader.h"
#include "format/paths.h"

#include <stdlib.h>
#include <string.h>

/* Each miss costs a read of up to the whole budget. */
enum { MOST_MISSES = 3 };

/* What a question is about. Each part may be NULL. */
typedef struct {
    const char *tensor, *worker;
    const cJSON *step;
} subject;

typedef TRC_ARRAY(subject) subjects;

typedef struct {
    trc_command *command;
    trc_reply_recorder *recorder;
    trc_reader reader; /* closed after each miss */
    trc_status status; /* the first failure other than a miss, after which nothing is asked */
    trc_json info, listed, traced;
    subjects findings, traced_steps, curves, tensors, of_each_worker, beside_findings;
    size_t first_findings; /* how many of the findings are a rule's first */
    trc_names seen;        /* the names of the tensors */
} selector;

static void selector_release(selector *self) {
    trc_reader_release(&self->reader);
    trc_json_release(&self->info);
    trc_json_release(&self->listed);
    trc_json_release(&self->traced);
    subjects *lists[] = {&self->findings, &self->traced_steps,   &self->curves,
                         &self->tensors,  &self->of_each_worker, &self->beside_findings};
    for (size_t i = 0; i < TRC_COUNT_OF(lists); i++)
        free(lists[i]->items);
    trc_names_release(&self->seen);
}

/* Questions */

typedef trc_status question(trc_reader *reader, subject about);

/* The page will get the same answer, from the same bytes. */
static trc_status tolerated(trc_status status) {
    return status == TRC_NOT_FOUND || status == TRC_DAMAGED ? TRC_OK : status;
}

static trc_status ask_about(trc_reader *reader, const char *method, subject about) {
    return tolerated(TRC_ASK(reader, NULL, method, {"name", .text = about.tensor},
                             {"step", .json = about.step}, {"worker", .text = about.worker}));
}

static trc_status series_of(trc_reader *reader, subject about) {
    about.step = NULL;
    TRC_TRY(ask_about(reader, "tensorInfo", about));
    return ask_about(reader, "series", about);
}

static trc_status value_of(trc_reader *reader, subject about) {
    return about.tensor != NULL ? ask_about(reader, "value", about) : TRC_OK;
}

static trc_status ops_of(trc_reader *reader, subject about) {
    return ask_about(reader, "ops", (subject){NULL, about.worker, about.step});
}

static trc_status named_series_of(trc_reader *reader, subject about) {
    return about.tensor != NULL ? series_of(reader, about) : TRC_OK;
}

static trc_status evidence_for(trc_reader *reader, subject about) {
    TRC_TRY(ask_about(reader, "trace", (subject){NULL, about.worker, about.step}));
    return named_series_of(reader, about);
}

static trc_status histograms_of(trc_reader *reader, subject about) {
    const cJSON none = {.type = cJSON_Array};
    return tolerated(
        TRC_ASK(reader, NULL, "histograms", {"name", .text = about.tensor}, {"quantiles", .json = &none}));
}

static trc_status overview_of(trc_reader *reader, subject about) {
    (void)about;
    TRC_SCOPED(trc_json) list = {.root = cJSON_Parse("[\"l2\"]")};
    return list.root != NULL ? tolerated(TRC_ASK(reader, NULL, "overview", {"statistics", .json = list.root}))
                             : TRC_NO_MEMORY;
}

/* Keeps all that a question reads, or none of it if that does not fit. Gives how many were left out. */
static size_t ask_each(selector *self, question *ask, const subject *items, size_t count) {
    size_t kept = 0;
    for (size_t tried = 0; self->status == TRC_OK && tried < count && tried - kept < MOST_MISSES; tried++) {
        const trc_recorder_mark mark = trc_reply_recorder_mark(self->recorder);
        if (self->reader.trial == NULL)
            self->status = trc_reader_open(self->command, &self->recorder->source, &self->reader);
        if (self->status == TRC_OK)
            self->status = ask(&self->reader, items[tried]);
        if (!self->recorder->is_full) {
            kept++;
            continue;
        }
        self->status = TRC_OK;
        trc_reply_recorder_rewind(self->recorder, mark);
        /* It may have cached what was then dropped, and so would not ask for that again. */
        trc_reader_release(&self->reader);
    }
    return count - kept;
}

static size_t ask_all(selector *self, question *ask, const subjects *all) {
    return ask_each(self, ask, all->items, all->count);
}

/* Subjects */

/* Each rule's first finding comes before any rule's second. */
static trc_status list_findings(selector *self, const cJSON *report) {
    bool has_more = true;
    for (int rank = 0; has_more; rank++) {
        has_more = false;
        for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next) {
            const cJSON *finding = cJSON_GetArrayItem(trc_json_member(result, "findings"), rank);
            const subject about = {trc_json_member_text(finding, "tensor"),
                                   trc_json_member_text(finding, "worker"), trc_json_member(finding, "step")};
            has_more |= finding != NULL;
            self->first_findings += finding != NULL && rank == 0;
            if (cJSON_IsNumber(about.step))
                TRC_TRY(TRC_ARRAY_ADD(&self->findings, about));
        }
    }
    if (self->first_findings > self->findings.count)
        self->first_findings = self->findings.count;
    return TRC_OK;
}

static trc_status list_traced_steps(selector *self) {
    for (const cJSON *step = trc_json_first(self->traced.root, "steps"); step != NULL; step = step->next)
        TRC_TRY(TRC_ARRAY_ADD(&self->traced_steps, (subject){NULL, trc_json_member_text(step, "worker"),
                                                             trc_json_member(step, "globalStep")}));
    return TRC_OK;
}

static bool is_curve(const char *kind) {
    static const char *const others[] = {
        "weight",  "bias",  "input", "activation", "gradient",        "update_ratio", "dead_units",
        "dropped", "other", "image", "text",       "output_gradient", "buffer",       "optimizer_state"};
    for (size_t i = 0; i < TRC_COUNT_OF(others); i++)
        if (strcmp(kind, others[i]) == 0)
            return false;
    return true;
}

static trc_status add_tensor(selector *self, const char *name) {
    if (name == NULL || trc_names_find(&self->seen, name) != TRC_NO_ID)
        return TRC_OK;
    TRC_TRY(trc_names_add(&self->seen, name, NULL));
    return TRC_ARRAY_ADD(&self->tensors, (subject){.tensor = name});
}

static trc_status add_each_tensor(selector *self, subject about, subjects *list) {
    for (size_t i = 0; i < self->tensors.count; i++)
        TRC_TRY(TRC_ARRAY_ADD(list, (subject){self->tensors.items[i].tensor, about.worker, about.step}));
    return TRC_OK;
}

/* Those that findings name, then the curves, then the rest. */
static trc_status list_tensors(selector *self) {
    const cJSON *listed = trc_json_first(self->listed.root, "tensors");
    for (size_t i = 0; i < self->findings.count; i++)
        TRC_TRY(add_tensor(self, self->findings.items[i].tensor));
    for (const cJSON *tensor = listed; tensor != NULL; tensor = tensor->next) {
        const char *name = trc_json_member_text(tensor, "name");
        if (!is_curve(trc_json_member_text(tensor, "kind")))
            continue;
        TRC_TRY(TRC_ARRAY_ADD(&self->curves, (subject){.tensor = name}));
        TRC_TRY(add_tensor(self, name));
    }
    for (const cJSON *tensor = listed; tensor != NULL; tensor = tensor->next)
        TRC_TRY(add_tensor(self, trc_json_member_text(tensor, "name")));
    const cJSON *workers = trc_json_first(self->info.root, "workers");
    for (const cJSON *worker = workers; worker != NULL && workers->next != NULL; worker = worker->next)
        TRC_TRY(add_each_tensor(self, (subject){.worker = worker->valuestring}, &self->of_each_worker));
    for (size_t i = 0; i < self->first_findings; i++)
        TRC_TRY(add_each_tensor(self, self->findings.items[i], &self->beside_findings));
    return TRC_OK;
}

/* The choice */

static trc_prose *next_item(trc_prose *list) {
    trc_prose_add(list, "%s", list->bytes.count > 0 ? "; " : "");
    return list;
}

static void note_share(trc_prose *left_out, const char *what, size_t count, const subjects *all,
                       const char *noun) {
    if (count > 0)
        trc_prose_add(next_item(left_out), "%s %s of %s", what, trc_number_counted(count, NULL).text,
                      trc_number_counted(all->count, noun).text);
}

/* Both give whether it all fits. */
static bool select_series(selector *self) {
    return ask_each(self, named_series_of, self->findings.items, self->first_findings) == 0 &&
           ask_all(self, series_of, &self->curves) == 0;
}

static bool select_evidence(selector *self) {
    const size_t lacking = ask_each(self, evidence_for, self->findings.items, self->first_findings);
    return lacking + ask_each(self, ops_of, self->findings.items, self->first_findings) == 0;
}

static trc_status select_parts(selector *self, trc_prose *left_out) {
    /* What is asked for twice costs nothing the second time, when it is counted. */
    select_series(self);
    select_evidence(self);
    ask_each(self, value_of, self->findings.items, self->first_findings);
    const bool lacks_overview = ask_each(self, overview_of, &(subject){0}, 1) > 0;
    note_share(left_out, "the evidence for", ask_all(self, evidence_for, &self->findings), &self->findings,
               "finding");
    note_share(left_out, "the ops of", ask_all(self, ops_of, &self->traced_steps), &self->traced_steps,
               "traced step");
    if (lacks_overview)
        trc_prose_add(next_item(left_out), "the overview");
    note_share(left_out, "the series of", ask_all(self, series_of, &self->tensors), &self->tensors, "tensor");
    const bool has_named_values = ask_all(self, value_of, &self->findings) == 0 && self->findings.count > 0;
    if (ask_all(self, series_of, &self->of_each_worker) > 0)
        trc_prose_add(next_item(left_out), "series of workers after the first");
    ask_all(self, value_of, &self->beside_findings);
    note_share(left_out, "the histograms of", ask_all(self, histograms_of, &self->tensors), &self->tensors,
               "tensor");
    if (!trc_json_member_is_true(self->info.root, "valuesLeftOut"))
        trc_prose_add(next_item(left_out), "stored values%s",
                      has_named_values ? " other than those that findings name" : "");
    return left_out->failed ? TRC_NO_MEMORY : self->status;
}

static trc_status refresh_and_ask(selector *self, const char *method, trc_json *kept) {
    TRC_SCOPED(trc_answer) answer = {0};
    TRC_TRY(TRC_ASK(&self->reader, NULL, "refresh", {0}));
    TRC_TRY(TRC_ASK(&self->reader, &answer, method, {"checkFiles", .flag = true}));
    kept->root = answer.json;
    answer.json = NULL;
    return TRC_OK;
}

static trc_status keep_file(void *recorder, const char *path, uint64_t size) {
    if (trc_text_ends_with(path, TRC_REPLAY_SUFFIX)) /* a page has no use for it */
        return TRC_OK;
    TRC_TRY(trc_reply_recorder_expect(recorder, size));
    TRC_SCOPED(trc_bytes) bytes = {0};
    trc_reply_outcome outcome = TRC_REPLY_OK;
    TRC_TRY(trc_source_fetch(recorder, (trc_request){TRC_REQUEST_READ, path, 0, TRC_TO_THE_END}, &outcome,
                             &bytes));
    return outcome == TRC_REPLY_OK || outcome == TRC_REPLY_MISSING ? TRC_OK : TRC_IO_ERROR;
}

static trc_status open_run(selector *self, const cJSON *report) {
    /* The page refreshes too, and a second load asks for other things than the first. */
    TRC_TRY(trc_reader_open(self->command, &self->recorder->source, &self->reader));
    TRC_TRY(refresh_and_ask(self, "info", &self->info));
    TRC_TRY(refresh_and_ask(self, "tensors", &self->listed));
    TRC_TRY(refresh_and_ask(self, "tracedSteps", &self->traced));
    TRC_TRY(list_traced_steps(self));
    TRC_TRY(list_findings(self, report));
    return list_tensors(self);
}

trc_status trc_pack_select(trc_command *command, trc_reply_recorder *recorder, const cJSON *report,
                           trc_prose *left_out) {
    TRC_SCOPED(selector) self = {.command = command, .recorder = recorder};
    TRC_TRY(open_run(&self, report));

    /* All of it, if that fits and the host lists folders. */
    const trc_recorder_mark opened = trc_reply_recorder_mark(recorder);
    const trc_status status = trc_files_walk((trc_files){command, &recorder->source}, keep_file, recorder);
    if (status == TRC_OK || status == TRC_NO_MEMORY)
        return status;
    trc_reply_recorder_rewind(recorder, opened);
    return select_parts(&self, left_out);
}

static trc_status add_size(void *total, const char *path, uint64_t size) {
    *(double *)total += trc_text_ends_with(path, TRC_REPLAY_SUFFIX) ? 0 : (double)(size + strlen(path));
    return TRC_OK;
}

trc_status trc_pack_measure(trc_files files, const cJSON *report, double most, trc_file_sizes *sizes) {
    TRC_SCOPED(trc_reply_recorder) recorder = trc_reply_recorder_of(files.source, most);
    TRC_SCOPED(selector) self = {.command = files.command, .recorder = &recorder};
    *sizes = TRC_NO_FILES;
    const trc_status status = open_run(&self, report);
    if (status != TRC_OK)
        return recorder.is_full ? TRC_OK : status;
    if (!select_series(&self))
        return self.status;
    sizes->least = trc_reply_recorder_size(&recorder);
    select_evidence(&self);
    sizes->with_evidence = trc_reply_recorder_size(&recorder);
    double total = 0;
    if (trc_files_walk(files, add_size, &total) == TRC_OK)
        sizes->whole = sizes->with_evidence + total;
    return self.status;
}
