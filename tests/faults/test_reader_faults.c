/* Fails the reader's allocations in turn, through the native host: on trials that it records, or, with the
 * arguments FOLDER QUESTION..., on that folder. */
#include "interposer.h"
#include "job.h"

#include "reader/file_host.h"

#include <stdlib.h>

#define REFRESH "{\"method\":\"refresh\"}"
#define INFO "{\"method\":\"info\"}"

static const char *const QUESTIONS[] = {
    REFRESH,
    INFO,
    "{\"method\":\"steps\"}",
    "{\"method\":\"timeline\"}",
    "{\"method\":\"collections\"}",
    "{\"method\":\"tensorNames\",\"step\":1}",
    "{\"method\":\"tensors\"}",
    "{\"method\":\"samples\",\"name\":\"weights\"}",
    "{\"method\":\"series\",\"name\":\"weights\"}",
    "{\"method\":\"histograms\",\"name\":\"weights\",\"quantiles\":[0.5]}",
    "{\"method\":\"value\",\"name\":\"weights\",\"step\":1}",
    "{\"method\":\"tensorInfo\",\"name\":\"weights\",\"step\":1}",
    "{\"method\":\"firstNonFinite\",\"name\":\"weights\",\"step\":1}",
    "{\"method\":\"overview\",\"statistics\":[\"max\"]}",
    "{\"method\":\"trace\",\"step\":1}",
    "{\"method\":\"verify\"}",
    "{\"method\":\"findRuns\"}",
    "{\"method\":\"checklist\"}",
    "{\"method\":\"check\"}",
};

/* The caller frees the items. */
static trc_bytes copy_of_answer(const trc_call *call) {
    trc_bytes copy = {0};
    assert_ok(trc_bytes_append(&copy, call->answer_json, strlen(call->answer_json) + 1));
    assert_ok(trc_bytes_append(&copy, call->answer_bytes, call->answer_size));
    return copy;
}

static trc_bytes answer_to(trc_trial *trial, const char *question) {
    trc_call call;
    if (trc_file_host_call(trial, trc_span_of_text(question), &call) != TRC_OK)
        fail_msg("%s: %s", question, call.error.message);
    const trc_bytes answer = copy_of_answer(&call);
    trc_call_release(&call);
    return answer;
}

static void assert_same(trc_bytes found, const trc_bytes *expected, const char *question, long call) {
    if (found.count != expected->count || memcmp(found.items, expected->items, found.count) != 0)
        fail_msg("%s, with allocation %ld failing, gave %s", question, call, (const char *)found.items);
    free(found.items);
}

/* The answer is right or it is "out of memory", and the trial then goes on as if nothing had happened. */
static bool withstands(const char *folder, const char *question, const trc_bytes *expected,
                       const trc_bytes *info, long call_number) {
    const holdings before = count_holdings();
    trc_trial *trial = strcmp(question, REFRESH) == 0 ? trc_file_host_trial_new(folder) : open_trial(folder);
    trc_call call;
    fault_arm((fault){FAULT_NO_MEMORY, IN_CALLER, call_number});
    const trc_status status = trc_file_host_call(trial, trc_span_of_text(question), &call);
    const bool has_struck = fault_disarm();
    if (status == TRC_OK)
        assert_same(copy_of_answer(&call), expected, question, call_number);
    else if (status != TRC_NO_MEMORY)
        fail_msg("%s, with allocation %ld failing: %s", question, call_number, call.error.message);
    trc_call_release(&call);
    assert_same(answer_to(trial, question), expected, question, call_number);
    assert_same(answer_to(trial, INFO), info, question, call_number);
    trc_trial_free(trial);
    const holdings after = count_holdings();
    if (after.bytes != before.bytes || after.descriptors != before.descriptors)
        fail_msg("%s, with allocation %ld failing, leaks", question, call_number);
    return has_struck;
}

static long count_faults(const char *folder, const char *const *questions, size_t question_count) {
    long count = 0;
    for (size_t i = 0; i < question_count; i++) {
        trc_trial *trial = open_trial(folder);
        trc_bytes expected = answer_to(trial, questions[i]);
        trc_bytes info = answer_to(trial, INFO);
        trc_trial_free(trial);
        for (long call = 0; withstands(folder, questions[i], &expected, &info, call); call++)
            count++;
        free(expected.items);
        free(info.items);
    }
    print_message("%ld faults\n", count);
    return count;
}

static void try_each(const char *folder) {
    assert_true(count_faults(folder, QUESTIONS, TRC_COUNT_OF(QUESTIONS)) > 500);
}

static void record(const char *folder) {
    attempt first = {0, 4, .number = 1};
    assert_ok(run_attempt(folder, &first, NULL));
}

static void with_segments_a_journal_and_two_attempts(void **state) {
    record(*state);
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.flags = TRS_RESUME;
    trs_writer *writer = NULL;
    assert_ok(trs_writer_open(*state, &options, &writer, NULL));
    assert_ok(write_job_step(writer, 3, true, 2, NULL));
    assert_ok(trs_writer_flush(writer, NULL));
    try_each(*state);
    assert_ok(trs_writer_close(writer, NULL));
}

static void with_index_files(void **state) {
    record(*state);
    remove_tree(path_in(*state, TRC_DIGEST_FOLDER).text);
    try_each(*state);
}

static void with_event_files_alone(void **state) {
    record(*state);
    remove_tree(path_in(*state, TRC_DIGEST_FOLDER).text);
    remove_tree(path_in(*state, TRC_INDEX_FOLDER).text);
    try_each(*state);
}

/* The state is the program's arguments. */
static void with_a_given_folder(void **state) {
    const char *const *arguments = *state;
    size_t count = 0;
    while (arguments[2 + count] != NULL)
        count++;
    assert_true(count_faults(arguments[1], arguments + 2, count) > 50);
}

int main(int argc, char **argv) {
    const struct CMUnitTest given[] = {cmocka_unit_test_prestate(with_a_given_folder, (void *)argv)};
    if (argc > 1)
        return cmocka_run_group_tests(given, NULL, NULL);
    const struct CMUnitTest tests[] = {test_in_folder(with_segments_a_journal_and_two_attempts),
                                       test_in_folder(with_index_files),
                                       test_in_folder(with_event_files_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
