/* The native build of the reader, for the Node tests: a request per line in, an answer per line out.
 * A tab and a payload, in hex, may follow a request.
 *
 *     native_reader TRIAL */
#include "reader/file_host.h"

#include <stdio.h>
#include <stdlib.h>

static void print_hex(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        putchar_unlocked("0123456789abcdef"[bytes[i] >> 4]);
        putchar_unlocked("0123456789abcdef"[bytes[i] & 15]);
    }
}

static void print_failure(trc_status status, const trc_error *error) {
    trc_json json = trc_json_begin();
    trc_json_add_text(&json, json.root, "code", trc_status_code(status));
    trc_json_add_text(&json, json.root, "message", trc_error_message(status, error));
    char *text = NULL;
    if (trc_json_finish(&json, &text) != TRC_OK)
        abort();
    puts(text);
    cJSON_free(text);
}

static trc_span with_payload_decoded(char *line) {
    char *end = line;
    while (*end != '\t' && *end != '\0')
        end++;
    const char *hex = *end == '\t' ? end + 1 : end;
    for (*end++ = '\0'; hex[0] > ' ' && hex[1] > ' '; hex += 2)
        *end++ = (char)strtol((const char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return (trc_span){(const uint8_t *)line, (size_t)(end - line)};
}

int main(int argc, char **argv) {
    trc_trial *trial = argc == 2 ? trc_file_host_trial_new(argv[1]) : NULL;
    if (trial == NULL)
        return 2;
    char *request = NULL;
    size_t capacity = 0;
    while (getline(&request, &capacity, stdin) > 0) {
        trc_call call;
        const trc_status status = trc_file_host_call(trial, with_payload_decoded(request), &call);
        if (status == TRC_OK) {
            printf("{\"json\":%s,\"hex\":\"", call.answer_json);
            print_hex(call.answer_bytes, call.answer_size);
            puts("\"}");
        } else {
            print_failure(status, &call.error);
        }
        fflush(stdout);
        trc_call_release(&call);
    }
    free(request);
    trc_trial_free(trial);
    return 0;
}
