#include "fetch/query.h"

#include <stdlib.h>
#include <string.h>

/* A host may hold a whole batch in memory. */
enum { MAX_BATCH_REQUESTS = 512, MAX_BATCH_BYTES = 32 << 20 };

void *trc_query_new(trc_trial *trial, size_t size, trc_query_phase *first_phase) {
    trc_query *query = calloc(1, size);
    if (query != NULL) {
        query->trial = trial;
        query->next_phase = first_phase;
    }
    return query;
}

static void enqueue(trc_task *task) {
    trc_query *query = task->query;
    task->next = NULL;
    if (query->first_waiting == NULL)
        query->first_waiting = task;
    else
        query->last_waiting->next = task;
    query->last_waiting = task;
    query->requests_made++;
}

void *trc_task_new(trc_query *query, size_t size, trc_request request, trc_task_receiver *receive) {
    const size_t path_size = strlen(request.path) + 1;
    trc_task *task = calloc(1, size + path_size);
    if (task == NULL)
        return NULL;
    task->request = request;
    task->request.path = memcpy((char *)task + size, request.path, path_size);
    task->query = query;
    task->receive = receive;
    enqueue(task);
    return task;
}

trc_status trc_query_request(trc_query *query, trc_request_kind kind, const char *path,
                             trc_task_receiver *receive, void *context) {
    const trc_request request = {.kind = kind, .path = path, .size = TRC_TO_THE_END};
    trc_task *task = trc_task_new(query, sizeof *task, request, receive);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->context = context;
    return TRC_OK;
}

void trc_task_read_more(trc_task *task, uint64_t offset, uint64_t size) {
    task->request.offset = offset;
    task->request.size = size;
    task->repeats = true;
}

static void free_task(trc_task *task) {
    if (task != NULL && task->release != NULL)
        task->release(task);
    free(task);
}

trc_status trc_query_step(trc_query *query) {
    for (size_t i = 0; i < query->batch.count; i++)
        if (query->batch.items[i] != NULL)
            return TRC_FAIL(&query->error, TRC_BAD_ARGUMENT,
                            "Request %zu of the last batch has had no reply.", i);
    query->batch.count = 0;

    while (query->first_waiting == NULL && query->next_phase != NULL) {
        trc_query_phase *phase = query->next_phase;
        query->next_phase = NULL;
        TRC_TRY(phase(query));
    }
    uint64_t bytes = 0;
    while (query->first_waiting != NULL && query->batch.count < MAX_BATCH_REQUESTS &&
           bytes < MAX_BATCH_BYTES) {
        trc_task **slot = TRC_ARRAY_PUSH(&query->batch);
        if (slot == NULL)
            return TRC_NO_MEMORY;
        *slot = query->first_waiting;
        query->first_waiting = (*slot)->next;
        bytes += (*slot)->request.size;
    }
    return TRC_OK;
}

trc_status trc_query_supply(trc_query *query, size_t batch_index, const trc_reply *reply) {
    trc_task *task = batch_index < query->batch.count ? query->batch.items[batch_index] : NULL;
    if (task == NULL)
        return TRC_FAIL(&query->error, TRC_BAD_ARGUMENT, "No request %zu is waiting for a reply.",
                        batch_index);
    query->batch.items[batch_index] = NULL;
    query->requests_served++;
    query->requests_refused += reply->outcome == TRC_REPLY_REFUSED;

    /* Receivers rely on getting no more than they asked for. */
    trc_reply bounded = *reply;
    if (reply->outcome == TRC_REPLY_OK && task->request.size != TRC_TO_THE_END &&
        reply->size > task->request.size)
        bounded.size = (size_t)task->request.size;
    if (reply->outcome == TRC_REPLY_OK && task->request.kind == TRC_REQUEST_READ &&
        task->request.size == TRC_TO_THE_END && reply->size > TRC_MAX_WHOLE_FILE_SIZE)
        bounded = (trc_reply){.outcome = TRC_REPLY_TOO_LARGE};

    task->repeats = false;
    const trc_status status = task->receive(task, &bounded);
    if (status == TRC_OK && task->repeats)
        enqueue(task);
    else
        free_task(task);
    return status;
}

typedef struct {
    trc_task task;
    trc_query *inner;
    size_t batch_index;
} forwarded_task;

static trc_status receive_forwarded(trc_task *task, const trc_reply *reply) {
    const forwarded_task *self = (forwarded_task *)task;
    trc_status *outcome = task->context;
    if (*outcome == TRC_OK)
        *outcome = trc_query_supply(self->inner, self->batch_index, reply);
    task->query->wants_reload |= self->inner->wants_reload;
    return TRC_OK;
}

trc_status trc_query_forward(trc_query *query, trc_query *inner, trc_status *outcome, bool *is_done) {
    if (*outcome == TRC_OK)
        *outcome = trc_query_step(inner);
    query->wants_reload |= inner->wants_reload;
    *is_done = *outcome != TRC_OK || inner->batch.count == 0;
    for (size_t i = 0; !*is_done && i < inner->batch.count; i++) {
        forwarded_task *task =
            trc_task_new(query, sizeof *task, inner->batch.items[i]->request, receive_forwarded);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->task.context = outcome;
        task->inner = inner;
        task->batch_index = i;
    }
    return *outcome == TRC_NO_MEMORY ? TRC_NO_MEMORY : TRC_OK;
}

static void free_query(trc_query *query) {
    for (size_t i = 0; i < query->batch.count; i++)
        free_task(query->batch.items[i]);
    while (query->first_waiting != NULL) {
        trc_task *task = query->first_waiting;
        query->first_waiting = task->next;
        free_task(task);
    }
    if (query->release != NULL)
        query->release(query);
    free(query->batch.items);
    free(query);
}

void trc_query_free(trc_query *query) {
    while (query != NULL) {
        trc_query *successor = query->successor;
        free_query(query);
        query = successor;
    }
}

trc_span trc_reply_span(const trc_reply *reply) {
    return (trc_span){reply->bytes, reply->outcome == TRC_REPLY_OK ? reply->size : 0};
}

const char *trc_reply_next_name(const trc_reply *reply, size_t *cursor) {
    if (reply->outcome != TRC_REPLY_OK || *cursor >= reply->size)
        return NULL;
    const uint8_t *name = reply->bytes + *cursor;
    const uint8_t *end = memchr(name, '\0', reply->size - *cursor);
    if (end == NULL)
        return NULL;
    *cursor += (size_t)(end - name) + 1;
    return (const char *)name;
}

const char *trc_reply_explain(const trc_reply *reply, trc_error *cause) {
    if (reply->outcome == TRC_REPLY_MISSING) {
        trc_error_set(cause, "the file is missing");
        return TRC_REMEDY_COPY_AGAIN;
    }
    if (reply->outcome == TRC_REPLY_TOO_LARGE) {
        trc_error_set(cause, "the file is over the limit of %d MiB", TRC_MAX_WHOLE_FILE_SIZE >> 20);
        return TRC_REMEDY_COPY_AGAIN " If it is as large there, record fewer tensors.";
    }
    trc_error_set(cause, "it cannot be read (%.*s)", (int)reply->size,
                  reply->size > 0 ? (const char *)reply->bytes : "");
    return TRC_REMEDY_REFUSED;
}

trc_status trc_task_note_failure(trc_task *task, const trc_reply *reply) {
    trc_error cause;
    const char *remedy = trc_reply_explain(reply, &cause);
    return trc_problems_note(&task->query->trial->problems, task->request.path, TRC_WHOLE_FILE, cause.message,
                             remedy);
}

trc_status trc_task_note_if_damaged(trc_task *task, trc_status status, const trc_error *cause,
                                    const char *remedy) {
    if (status != TRC_DAMAGED)
        return status;
    return trc_problems_note(&task->query->trial->problems, task->request.path, TRC_WHOLE_FILE,
                             cause->message, remedy);
}

trc_status trc_query_fail_at_first_problem(trc_query *query) {
    const trc_problem *first = trc_problems_first(&query->trial->problems);
    if (first == NULL)
        return TRC_OK;
    return TRC_FAIL(&query->error, TRC_IO_ERROR, "%s/%s: %s. %s", query->trial->location, first->file,
                    first->cause, first->remedy);
}
