#include "command/framework/reader.h"

#include <stdlib.h>
#include <string.h>

trc_status trc_reader_new(trc_command *command, trc_source *source, trc_reader *reader) {
    *reader =
        (trc_reader){command, source, command->host->new_trial(source != NULL ? source->name : ""), NULL};
    return reader->trial != NULL ? TRC_OK : TRC_NO_MEMORY;
}

trc_status trc_reader_open(trc_command *command, trc_source *source, trc_reader *reader) {
    TRC_TRY(trc_reader_new(command, source, reader));
    return TRC_ASK(reader, NULL, "refresh", {"attempt", .json = trc_given(command, "attempt")});
}

void trc_reader_release(trc_reader *reader) {
    trc_trial_free(reader->trial);
    reader->trial = NULL;
}

/* A batch of `query`, which belongs to `call` unless that is NULL. */
typedef struct {
    trc_reader *reader;
    trc_call *call;
    trc_query *query;
} batch;

static trc_status told(trc_reader *reader, trc_status status, const trc_error *error) {
    if (status != TRC_OK)
        reader->command->error = *error;
    return status;
}

static trc_status supply(void *context, size_t index, const trc_reply *reply) {
    const batch *served = context;
    trc_reader *reader = served->reader;
    if (reader->progress != NULL && index % 16 == 0)
        trc_progress_update(reader->progress, served->query->requests_served, served->query->requests_made);
    return served->call != NULL
               ? told(reader, trc_call_supply(served->call, index, reply), &served->call->error)
               : told(reader, trc_query_supply(served->query, index, reply), &served->query->error);
}

static trc_status serve(batch *served) {
    const size_t count = served->query->batch.count;
    trc_request *requests = malloc(count * sizeof *requests);
    if (requests == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        requests[i] = served->query->batch.items[i]->request;
    trc_source *source = served->reader->source;
    const trc_status status = source->serve(source, requests, count, supply, served);
    free(requests);
    return status;
}

trc_status trc_reader_run(trc_reader *reader, trc_query *query) {
    for (;;) {
        TRC_TRY(told(reader, trc_query_step(query), &query->error));
        if (query->batch.count == 0)
            return TRC_OK;
        TRC_TRY(serve(&(batch){reader, NULL, query}));
    }
}

static trc_status encode(const trc_argument *arguments, trc_bytes *request) {
    char *json = NULL;
    trc_span payload;
    TRC_TRY(trc_arguments_encode(arguments, &json, &payload));
    const trc_status status = trc_bytes_append(request, json, strlen(json) + 1);
    cJSON_free(json);
    return status != TRC_OK ? status : trc_bytes_append(request, payload.bytes, payload.size);
}

static trc_status finish_call(trc_reader *reader, trc_status started, trc_call *call) {
    TRC_TRY(told(reader, started, &call->error));
    for (;;) {
        size_t count = 0;
        TRC_TRY(told(reader, trc_call_step(call, &count), &call->error));
        if (count == 0)
            return TRC_OK;
        TRC_TRY(serve(&(batch){reader, call, call->query}));
    }
}

trc_status trc_reader_call(trc_reader *reader, const trc_method *method) {
    TRC_SCOPED(trc_call) call = {0};
    return finish_call(reader, trc_call_start_own(&call, reader->trial, method), &call);
}

trc_status trc_reader_ask(trc_reader *reader, const trc_argument *arguments, trc_answer *answer) {
    TRC_TRY(reader->command->out.status); /* nobody would hear the answer */
    TRC_SCOPED(trc_answer) unwanted = {0};
    TRC_SCOPED(trc_bytes) request = {0};
    TRC_TRY(encode(arguments, &request)); /* first, since they may point into the last answer */
    answer = answer != NULL ? answer : &unwanted;
    trc_answer_release(answer);
    const trc_status status = finish_call(
        reader, trc_call_start(&answer->call, reader->trial, request.items, request.count), &answer->call);
    if (status != TRC_OK) {
        trc_answer_release(answer);
        return status;
    }
    answer->bytes = (trc_span){answer->call.answer_bytes, answer->call.answer_size};
    answer->json = cJSON_Parse(answer->call.answer_json);
    return answer->json != NULL ? TRC_OK : TRC_NO_MEMORY;
}

void trc_answer_release(trc_answer *answer) {
    cJSON_Delete(answer->json);
    trc_call_release(&answer->call);
    *answer = (trc_answer){0};
}

trc_answer_column trc_answer_column_of(const trc_answer *answer, const char *name) {
    static const double none[1];
    const cJSON *names = trc_json_member(answer->json, "columns");
    const cJSON *length = trc_json_first(answer->json, "lengths");
    const double *cells = answer->bytes.size > 0 ? (const double *)answer->call.answer_bytes : none;
    for (const cJSON *each = names != NULL ? names->child : NULL; each != NULL; each = each->next) {
        const size_t count = length != NULL
                                 ? (size_t)length->valuedouble
                                 : answer->bytes.size / sizeof *cells / (size_t)cJSON_GetArraySize(names);
        if (strcmp(each->valuestring, name) == 0)
            return (trc_answer_column){cells, count};
        cells += count;
        length = length != NULL ? length->next : NULL;
    }
    return (trc_answer_column){0};
}
