#include "host.h"

#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { MOST_TURNS = 40 };

static trc_status serve(const fuzz_host *host, trc_call *call) {
    for (size_t count = 1; count > 0;) {
        TRC_TRY(trc_call_step(call, &count));
        for (size_t i = 0; i < count; i++) {
            const trc_reply reply = fuzz_folder_serve(host->folder, &call->query->batch.items[i]->request);
            const trc_status status = trc_call_supply(call, i, &reply);
            free((void *)reply.bytes);
            TRC_TRY(status);
        }
    }
    return TRC_OK;
}

trc_status fuzz_run(const fuzz_host *host, trc_query *query) {
    for (;;) {
        TRC_TRY(trc_query_step(query));
        if (query->batch.count == 0)
            return TRC_OK;
        for (size_t i = 0; i < query->batch.count; i++) {
            const trc_reply reply = fuzz_folder_serve(host->folder, &query->batch.items[i]->request);
            const trc_status status = trc_query_supply(query, i, &reply);
            free((void *)reply.bytes);
            TRC_TRY(status);
        }
    }
}

cJSON *fuzz_call(fuzz_host *host, trc_span request) {
    trc_call call;
    trc_status status = trc_call_start(&call, host->trial, request.bytes, request.size);
    if (status == TRC_OK)
        status = serve(host, &call);
    cJSON_Delete(fuzz_take_answer(host));
    host->bytes.count = 0;
    if (status == TRC_OK) {
        host->answer = cJSON_Parse(call.answer_json);
        REQUIRE(host->answer != NULL);
        REQUIRE(trc_bytes_append(&host->bytes, call.answer_bytes, call.answer_size) == TRC_OK);
    } else {
        /* No input of the fuzzer's is large enough to need all memory. */
        REQUIRE(status != TRC_NO_MEMORY && status != TRC_PENDING && call.error.message[0] != '\0');
    }
    trc_call_release(&call);
    return host->answer;
}

static void call_with(fuzz_host *host, const cJSON *arguments, trc_span payload) {
    char *text = cJSON_PrintUnformatted(arguments);
    trc_bytes request = {0};
    REQUIRE(trc_bytes_append(&request, text, strlen(text) + 1) == TRC_OK);
    REQUIRE(trc_bytes_append(&request, payload.bytes, payload.size) == TRC_OK);
    fuzz_call(host, trc_span_of(&request));
    free(request.items);
    cJSON_free(text);
}

static void put(cJSON *object, const char *key, cJSON *item) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    cJSON_AddItemToObject(object, key, item);
}

cJSON *fuzz_ask_with(fuzz_host *host, const char *method, cJSON *arguments, trc_span payload) {
    put(arguments, "method", cJSON_CreateString(method));
    call_with(host, arguments, payload);
    return host->answer;
}

cJSON *fuzz_ask(fuzz_host *host, const char *method, const char *members, ...) {
    char text[4096] = "{";
    va_list values;
    va_start(values, members);
    const size_t size = 1 + (size_t)vsnprintf(text + 1, sizeof text - 2, members, values);
    va_end(values);
    if (size >= sizeof text - 2)
        return NULL;
    text[size] = '}';
    cJSON *arguments = cJSON_Parse(text);
    REQUIRE(arguments != NULL);
    fuzz_ask_with(host, method, arguments, (trc_span){0});
    cJSON_Delete(arguments);
    return host->answer;
}

cJSON *fuzz_take_answer(fuzz_host *host) {
    cJSON *answer = host->answer;
    host->answer = NULL;
    return answer;
}

double fuzz_cell(const fuzz_host *host, size_t index) {
    double cell = NAN;
    if (index < host->bytes.count / sizeof cell)
        memcpy(&cell, host->bytes.items + index * sizeof cell, sizeof cell);
    return cell;
}

/* With no regular expressions here, each pattern matches every tensor. */
static cJSON *matches_of(const cJSON *need) {
    cJSON *matches = cJSON_CreateArray();
    for (const cJSON *pattern = trc_json_first(need, "patterns"); pattern != NULL; pattern = pattern->next) {
        cJSON *match = cJSON_CreateObject();
        put(match, "pattern", cJSON_Duplicate(pattern, true));
        put(match, "names", cJSON_Duplicate(trc_json_member(need, "names"), true));
        cJSON_AddItemToArray(matches, match);
    }
    return matches;
}

static void render(fuzz_host *host, const cJSON *report) {
    static const char *const formats[] = {"text", "junit", "markdown"};
    cJSON *request = cJSON_CreateObject();
    put(request, "report", cJSON_Duplicate(report, true));
    for (size_t i = 0; i < TRC_COUNT_OF(formats); i++) {
        put(request, "format", cJSON_CreateString(formats[i]));
        REQUIRE(fuzz_ask_with(host, "render", request, (trc_span){0}) != NULL);
        for (size_t at = 0; at < host->bytes.count; at++)
            REQUIRE(host->bytes.items[at] >= ' ' || host->bytes.items[at] == '\n');
    }
    cJSON_Delete(request);
}

/* Any baseline is the trial itself. The bytes of its answer are left in the host. */
static cJSON *reply_to(fuzz_host *host, const cJSON *need) {
    cJSON *request = cJSON_GetObjectItemCaseSensitive(need, "request");
    if (request == NULL)
        return matches_of(need);
    call_with(host, request, (trc_span){0});
    return fuzz_take_answer(host);
}

void fuzz_finish_check(fuzz_host *host, cJSON *request) {
    for (int i = 0; i < MOST_TURNS && trc_json_member(host->answer, "need") != NULL; i++) {
        cJSON *turn = fuzz_take_answer(host);
        put(request, "state", cJSON_DetachItemFromObjectCaseSensitive(turn, "state"));
        put(request, "reply", reply_to(host, trc_json_member(turn, "need")));
        put(request, "now", cJSON_CreateNumber(2e9));
        call_with(host, request, trc_span_of(&host->bytes));
        cJSON_Delete(turn);
        if (trc_json_member(host->answer, "report") != NULL) {
            turn = fuzz_take_answer(host);
            render(host, trc_json_member(turn, "report"));
            cJSON_Delete(turn);
        }
    }
}

bool fuzz_open(fuzz_host *host, fuzz_folder *folder) {
    *host = (fuzz_host){.folder = folder, .trial = trc_trial_new("fuzzed")};
    host->trial->crc.advance = fuzz_crc()->advance;
    return fuzz_call(host, trc_span_of_text("{\"method\":\"refresh\"}")) != NULL;
}

void fuzz_close(fuzz_host *host) {
    cJSON_Delete(host->answer);
    free(host->bytes.items);
    trc_trial_free(host->trial);
}
