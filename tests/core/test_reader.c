/* What needs C's speed or the query's insides. The Node tests cover the rest, for this build too. */
#include "support.h"

#include "query/series.h"
#include "reader/file_host.h"

#include <trialscope.h>

#include <stdio.h>
#include <stdlib.h>

#define EVENTS "events/000000000000/000000000000_worker_0.tfevents"
#define INDEX "index/000000000/000000000000_worker_0.json"

static void record_trial(const char *folder, uint64_t flags) {
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.flags = flags;
    trs_writer *writer = NULL;
    assert_ok(trs_writer_open(folder, &options, &writer, NULL));
    assert_ok(trs_writer_begin_step(writer, 0, TRS_TRAIN, 0, NULL));
    assert_ok(trs_writer_write_scalar(writer, "a", 1.25, NULL, NULL));
    assert_ok(trs_writer_write_scalar(writer, "b", 2.5, NULL, NULL));
    assert_ok(trs_writer_close(writer, NULL));
}

static void record_checked_trial(const char *folder) {
    record_trial(folder, TRS_WRITE_CHECKSUMS | TRS_NO_DIGEST);
}

/* 1 if the value is there and right, 0 if it is refused. A wrong value fails the test. */
static size_t read_value(trc_trial *trial, const char *request, double expected) {
    trc_call call;
    const trc_status status = trc_file_host_call(trial, trc_span_of_text(request), &call);
    if (status == TRC_OK) {
        assert_int_equal(call.answer_size, sizeof expected);
        assert_memory_equal(call.answer_bytes, &expected, sizeof expected);
    }
    trc_call_release(&call);
    return status == TRC_OK;
}

static size_t count_readable(const char *folder, bool must_report) {
    trc_trial *trial = open_trial(folder);
    const size_t readable = read_value(trial, "{\"method\":\"value\",\"name\":\"a\",\"step\":0}", 1.25) +
                            read_value(trial, "{\"method\":\"value\",\"name\":\"b\",\"step\":0}", 2.5);
    if (must_report)
        assert_true(trial->problems.list.count > 0);
    trc_trial_free(trial);
    return readable;
}

static void damage_every_byte(const char *folder, bool indexed) {
    trc_bytes events = read_file(folder, EVENTS);
    const size_t record_size = events.count / 2;
    for (size_t at = 0; at < events.count; at++) {
        events.items[at] ^= 0x10;
        write_file(folder, EVENTS, events.items, events.count);
        assert_int_equal(count_readable(folder, true), 1);
        events.items[at] ^= 0x10;

        /* With no index, a cut between records leaves no sign. */
        write_file(folder, EVENTS, events.items, at);
        assert_int_equal(count_readable(folder, indexed || at != record_size), at >= record_size);
    }
    free(events.items);
}

static void a_flipped_or_cut_record_is_reported_and_its_neighbour_survives(void **state) {
    record_checked_trial(*state);
    damage_every_byte(*state, true);
}

static void the_same_holds_with_no_index(void **state) {
    record_checked_trial(*state);
    assert_ok(remove(path_in(*state, INDEX).text));
    damage_every_byte(*state, false);
}

static void the_digest_has_the_checksums_that_records_lack(void **state) {
    record_trial(*state, 0);
    trc_bytes events = read_file(*state, EVENTS);
    for (size_t at = TRC_MARKED_SIZE; at < events.count;
         at++) { /* a change before that makes the digest stale */
        events.items[at] ^= 0x10;
        write_file(*state, EVENTS, events.items, events.count);
        assert_int_equal(count_readable(*state, true), 1);
        events.items[at] ^= 0x10;
    }
    free(events.items);
}

static void an_index_cut_at_any_byte_gives_way_to_the_events(void **state) {
    record_checked_trial(*state);
    trc_bytes index = read_file(*state, INDEX);
    for (size_t size = 0; size < index.count; size++) {
        write_file(*state, INDEX, index.items, size);
        assert_int_equal(count_readable(*state, true), 2);
    }
    free(index.items);
}

static void a_query_insists_on_one_reply_per_request_and_can_be_dropped(void **state) {
    record_checked_trial(*state);
    trc_trial *trial = open_trial(*state);
    trc_query *query = trc_series_query_new(trial, 0, (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, TRC_NO_ID, 0},
                                            TRC_WHOLE_SERIES, 0);
    assert_ok(trc_query_step(query));
    assert_int_equal(query->batch.count, 1);
    assert_string_equal(query->batch.items[0]->request.path, EVENTS);
    assert_int_equal(trc_query_supply(query, 1, &(trc_reply){0}), TRC_BAD_ARGUMENT);
    assert_int_equal(trc_query_step(query), TRC_BAD_ARGUMENT);
    trc_query_free(query);
    trc_trial_free(trial);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(a_flipped_or_cut_record_is_reported_and_its_neighbour_survives),
        test_in_folder(the_same_holds_with_no_index),
        test_in_folder(the_digest_has_the_checksums_that_records_lack),
        test_in_folder(an_index_cut_at_any_byte_gives_way_to_the_events),
        test_in_folder(a_query_insists_on_one_reply_per_request_and_can_be_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
