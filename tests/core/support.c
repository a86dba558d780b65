#include "support.h"

#include "reader/file_host.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_RELOADS = 50 };

int make_folder(void **state) {
    const char *base = getenv("TMPDIR");
    char *path = strdup(path_in(base != NULL ? base : "/tmp", "trialscope-XXXXXX").text);
    *state = path;
    return path != NULL && mkdtemp(path) != NULL ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

void remove_tree(const char *path) {
    assert_true(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT);
}

int remove_folder(void **state) {
    remove_tree(*state);
    free(*state);
    return 0;
}

full_path path_in(const char *folder, const char *path) {
    full_path joined;
    assert_true((size_t)snprintf(joined.text, sizeof joined.text, "%s/%s", folder, path) <
                sizeof joined.text);
    return joined;
}

bool exists(const char *folder, const char *path) {
    return access(path_in(folder, path).text, F_OK) == 0;
}

static FILE *must_open(const char *folder, const char *path, const char *mode) {
    FILE *file = fopen(path_in(folder, path).text, mode);
    if (file == NULL) {
        perror(path);
        abort();
    }
    return file;
}

trc_bytes read_file(const char *folder, const char *path) {
    FILE *file = must_open(folder, path, "rb");
    trc_bytes bytes = {0};
    while (!feof(file) && !ferror(file)) {
        uint8_t piece[1 << 16];
        assert_ok(trc_bytes_append(&bytes, piece, fread(piece, 1, sizeof piece, file)));
    }
    fclose(file);
    return bytes;
}

void write_file(const char *folder, const char *path, const uint8_t *bytes, size_t size) {
    FILE *file = must_open(folder, path, "wb");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_ok(fclose(file));
}

uint64_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 33;
}

void assert_answer(trc_trial *trial, const char *request, const char *expected_json) {
    trc_call call;
    if (trc_file_host_call(trial, trc_span_of_text(request), &call) != TRC_OK)
        fail_msg("%s", call.error.message);
    assert_string_equal(call.answer_json, expected_json);
    trc_call_release(&call);
}

void ask(trc_trial *trial, const char *arguments, trc_call *call) {
    char request[256];
    snprintf(request, sizeof request, "{%s,\"reloads\":0}", arguments);
    trc_status status = trc_file_host_call(trial, trc_span_of_text(request), call);
    for (int reloads = 0; status == TRC_OUTDATED && reloads < MOST_RELOADS; reloads++) {
        trc_call_release(call);
        assert_answer(trial, "{\"method\":\"reload\"}", "{}");
        status = trc_file_host_call(trial, trc_span_of_text(request), call);
    }
    if (status != TRC_OK)
        fail_msg("%s: %s", request, trc_error_message(status, &call->error));
}

trc_trial *open_trial(const char *folder) {
    trc_trial *trial = trc_file_host_trial_new(folder);
    assert_answer(trial, "{\"method\":\"refresh\"}", "{}");
    return trial;
}

size_t count_steps(const char *folder) {
    trc_trial *trial = open_trial(folder);
    trc_call call;
    assert_ok(trc_file_host_call(trial, trc_span_of_text("{\"method\":\"steps\"}"), &call));
    const size_t count = call.answer_size / sizeof(double);
    trc_call_release(&call);
    trc_trial_free(trial);
    return count;
}
