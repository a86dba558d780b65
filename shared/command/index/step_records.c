#include "command/index/step_records.h"

#include "base/endian.h"
#include "indexing/step_digest.h"

#include <stdlib.h>

/* Enough to keep the threads busy while this one seals a segment. */
enum { STEPS_AHEAD_PER_THREAD = 64 };

typedef struct {
    const char *worker;
    int64_t step, attempt_start;
    uint32_t attempt;
} job;

static job begin_job(trc_step_records *self) {
    const trc_digest_update *update = self->update;
    const int64_t step = update->steps.items[self->begun++];
    const uint32_t attempt = trc_manifest_attempt_at(&update->manifest, step);
    return (job){update->worker, step, trc_manifest_attempt_start(&update->manifest, attempt), attempt};
}

static bool has_room(const trc_step_records *self, size_t most_ahead) {
    return self->begun < self->update->steps.count && self->begun - self->given < most_ahead;
}

/* "runJobs" queues some calls, waits for the oldest, and gives at most so many outcomes that are next and
 * ready. Each is two little-endian u32s, whether it failed and a size, and then the answer's bytes or a
 * message and a NUL. */
static trc_status run_jobs(trc_step_records *self) {
    trc_command *command = self->reader->command;
    TRC_SCOPED(trc_json) json = trc_json_begin();
    cJSON *calls = trc_json_add_array(&json, json.root, "calls");
    const size_t most_ahead = STEPS_AHEAD_PER_THREAD * self->threads;
    const size_t most_taken = most_ahead / 2; /* so that the threads always have some to go on with */
    while (has_room(self, most_ahead)) {
        const job next = begin_job(self);
        cJSON *call = trc_json_add_object(&json, calls, NULL);
        trc_json_add_text(&json, call, "method", "indexStep");
        trc_json_add_text(&json, call, "workerName", next.worker);
        trc_json_add_integer(&json, call, "step", next.step);
        trc_json_add_integer(&json, call, "attempt", next.attempt);
        trc_json_add_integer(&json, call, "attemptStart", next.attempt_start);
    }
    self->replies_taken = 0;
    return json.failed ? TRC_NO_MEMORY
                       : TRC_ACT(command->host, &self->replies, &command->error, "runJobs",
                                 {"calls", .json = calls}, {"most", TRC_NUMBER(most_taken)});
}

static trc_status next_from_threads(trc_step_records *self, trc_step_outcome *outcome) {
    if (self->replies_taken == self->replies.count)
        TRC_TRY(run_jobs(self));
    const uint8_t *reply = self->replies.items + self->replies_taken;
    const trc_span content = {reply + 8, trc_load_u32(reply + 4)};
    *outcome = trc_load_u32(reply) ? (trc_step_outcome){.failure = (const char *)content.bytes}
                                   : (trc_step_outcome){.record = content};
    self->replies_taken += 8 + content.size;
    return TRC_OK;
}

/* Runs the steps' queries side by side, so that a remote trial's reads overlap. */
typedef struct {
    trc_query query;
    trc_step_records *records;
    bool is_done[TRC_STEPS_AT_ONCE];
} group_query;

static trc_status advance(trc_query *query) {
    group_query *self = (group_query *)query;
    trc_step_records *records = self->records;
    for (size_t i = 0; i < records->begun - records->given; i++) {
        if (!self->is_done[i])
            TRC_TRY(trc_query_forward(query, records->queries[i], &records->outcomes[i], &self->is_done[i]));
        if (!self->is_done[i])
            query->next_phase = advance;
    }
    return TRC_OK;
}

static trc_status run_group(trc_step_records *self) {
    trc_trial *trial = self->reader->trial;
    for (size_t i = 0; has_room(self, TRC_STEPS_AT_ONCE); i++) {
        const job next = begin_job(self);
        trc_query_free(self->queries[i]);
        self->outcomes[i] = TRC_OK;
        self->queries[i] =
            trc_step_digest_query_new(trial, next.worker, next.step, next.attempt, next.attempt_start);
        if (self->queries[i] == NULL)
            return TRC_NO_MEMORY;
    }
    group_query *group = trc_query_new(trial, sizeof *group, advance);
    if (group == NULL)
        return TRC_NO_MEMORY;
    group->records = self;
    const trc_status status = trc_reader_run(self->reader, &group->query);
    trc_query_free(&group->query);
    return status;
}

static trc_status next_from_reader(trc_step_records *self, trc_step_outcome *outcome) {
    if (self->given == self->begun)
        TRC_TRY(run_group(self));
    const trc_query *query = self->queries[self->given % TRC_STEPS_AT_ONCE];
    const trc_status status = self->outcomes[self->given % TRC_STEPS_AT_ONCE];
    *outcome = status == TRC_OK ? (trc_step_outcome){.record = trc_step_digest_query_answer(query)}
                                : (trc_step_outcome){.failure = trc_error_message(status, &query->error)};
    return TRC_OK;
}

trc_status trc_step_records_next(trc_step_records *records, trc_step_outcome *outcome) {
    TRC_TRY(records->threads > 0 ? next_from_threads(records, outcome) : next_from_reader(records, outcome));
    records->given++;
    return TRC_OK;
}

void trc_step_records_release(trc_step_records *records) {
    free(records->replies.items);
    for (size_t i = 0; i < TRC_STEPS_AT_ONCE; i++)
        trc_query_free(records->queries[i]);
}
