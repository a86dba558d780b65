#include "support.h"

#include "digest/digest_writer.h"
#include "digest/journal.h"
#include "query/series.h"
#include "reader/file_host.h"
#include "system/folder_store.h"

#include <trialscope.h>

#include <stdio.h>
#include <stdlib.h>

#define JOURNAL "digest/workers/worker_0/journal"

static trc_crc32c crc;

/* A kill at any instant */

/* A store whose process dies within its nth change to the files. */
typedef struct {
    trc_store store;
    trc_folder_store real;
    long changes_left;
} mortal_store;

static trc_status read_file_of(trc_store *store, const char *path, uint64_t offset, size_t size,
                               trc_bytes *out, trc_error *error) {
    trc_store *real = &((mortal_store *)store)->real.store;
    return real->read(real, path, offset, size, out, error);
}

static trc_status append_until_killed(trc_store *store, const char *path, trc_span bytes, trc_error *error) {
    mortal_store *self = (mortal_store *)store;
    const long left = self->changes_left--;
    if (left >= 0)
        assert_ok(self->real.store.append(
            &self->real.store, path, (trc_span){bytes.bytes, left > 0 ? bytes.size : bytes.size / 2}, error));
    return left > 0 ? TRC_OK : TRC_IO_ERROR;
}

static trc_status rename_until_killed(trc_store *store, const char *from, const char *to, trc_error *error) {
    mortal_store *self = (mortal_store *)store;
    return self->changes_left-- > 0 ? self->real.store.rename(&self->real.store, from, to, error)
                                    : TRC_IO_ERROR;
}

static void remove_until_killed(trc_store *store, const char *path) {
    mortal_store *self = (mortal_store *)store;
    if (self->changes_left-- > 0)
        self->real.store.remove(&self->real.store, path);
}

/* Each restart seals the journal, so this many make the digest writer merge. */
enum { STEPS = 18 };

typedef trc_status step_adder(trc_digest_writer *digest_writer, trc_span record, trc_error *error);

static trc_status add_step(trc_digest_writer *digest_writer, step_adder *add, int64_t step, uint64_t attempt,
                           const char *module) {
    trc_step_draft draft = {.step = {.global = step, .mode = TRC_TRAIN, .in_mode = step, .attempt = attempt}};
    const double value = (double)step;
    const trc_stats stats = trc_stats_of_one(value);
    trc_row row = {0};
    trc_row_describe(&row, TRC_FLOAT64, &stats, (const uint8_t *)&value);
    trc_bytes record = {0};
    assert_ok(trc_step_draft_add(&draft, &(trc_label){"x", {"", module, "", "", ""}, false}, &row,
                                 &(trc_shape){0}, NULL));
    assert_ok(trc_step_draft_encode(&draft, &crc, &record));
    trc_error error;
    const trc_status status = add(digest_writer, trc_span_of(&record), &error);
    free(record.items);
    trc_step_draft_release(&draft);
    return status;
}

/* Gives how many steps were finished, and sets *survives. */
static size_t keep_until_killed(const char *path, long changes, bool *survives) {
    trc_error error;
    trc_folder folder;
    assert_ok(trc_folder_open(&folder, path, false, &error));
    mortal_store store = {{read_file_of, append_until_killed, rename_until_killed, remove_until_killed},
                          trc_folder_store_of(&folder),
                          1000};
    trc_digest_writer *digest_writer = NULL;
    assert_ok(trc_digest_writer_open(&store.store, &crc, "worker_0", &(trc_manifest){.worker_count = 1},
                                     &digest_writer, &error));
    trc_names workers = {0};
    assert_ok(trc_names_add(&workers, "worker_0", NULL));
    assert_ok(trc_digest_writer_write_roster(digest_writer, &workers, &error));
    trc_names_release(&workers);
    store.changes_left = changes;
    size_t finished = 0;
    while (finished < STEPS &&
           add_step(digest_writer, trc_digest_writer_add, (int64_t)finished, finished, "") == TRC_OK)
        if (trc_digest_writer_restart(digest_writer, (int64_t)++finished, &error) != TRC_OK)
            break;
    *survives = store.changes_left >= 0 &&
                trc_digest_writer_finish(digest_writer, (trc_ending){.closed = true}, &error) == TRC_OK &&
                store.changes_left >= 0;
    trc_digest_writer_free(digest_writer);
    trc_folder_close(&folder);
    return finished;
}

static void assert_counts_up_to(const char *folder, size_t count) {
    assert_int_equal(count_steps(folder), count);
    trc_trial *trial = open_trial(folder);
    trc_call call;
    if (count > 0) {
        assert_ok(
            trc_file_host_call(trial, trc_span_of_text("{\"method\":\"series\",\"name\":\"x\"}"), &call));
        const double *values = (const double *)call.answer_bytes + TRC_COLUMN_VALUE * count;
        for (size_t step = 0; step < count; step++)
            assert_true(values[step] == (double)step);
        trc_call_release(&call);
    }
    assert_ok(trc_file_host_call(trial, trc_span_of_text("{\"method\":\"info\"}"), &call));
    assert_null(strstr(call.answer_json, "\"file\":\"digest"));
    trc_call_release(&call);
    trc_trial_free(trial);
}

static void a_kill_at_any_change_leaves_the_finished_steps_and_a_digest_to_resume(void **state) {
    long changes = 0;
    for (bool survives = false; !survives; changes++) {
        char name[32];
        snprintf(name, sizeof name, "%ld", changes);
        const full_path folder = path_in(*state, name);
        const size_t finished = keep_until_killed(folder.text, changes, &survives);
        assert_counts_up_to(folder.text, finished);

        trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
        options.flags = TRS_RESUME;
        trs_writer *writer = NULL;
        assert_ok(trs_writer_open(folder.text, &options, &writer, NULL));
        assert_ok(trs_writer_begin_step(writer, TRS_NEXT_STEP, TRS_TRAIN, TRS_NEXT_STEP, NULL));
        assert_ok(trs_writer_write_scalar(writer, "x", (double)finished, NULL, NULL));
        assert_ok(trs_writer_close(writer, NULL));
        assert_counts_up_to(folder.text, finished + 1);
    }
    assert_true(changes > 7L * STEPS);
}

static void a_backlog_is_sealed_in_batches_and_the_journal_stays_small(void **state) {
    enum { STEP_SIZE = 256 << 10, STEPS_IN_JOURNAL = 8, STEPS_IN_BATCH = 64, BACKLOG = 80 };
    static char long_text[STEP_SIZE + 1];
    memset(long_text, 'm', STEP_SIZE);
    trc_error error;
    trc_folder folder;
    assert_ok(trc_folder_open(&folder, *state, false, &error));
    trc_folder_store store = trc_folder_store_of(&folder);
    trc_digest_writer *digest_writer = NULL;
    assert_ok(trc_digest_writer_open(&store.store, &crc, "worker_0", &(trc_manifest){.worker_count = 1},
                                     &digest_writer, &error));
    for (int64_t step = 0; step < BACKLOG; step++) {
        if (step == STEPS_IN_BATCH - 1 || step == STEPS_IN_BATCH)
            assert_counts_up_to(*state, step == STEPS_IN_BATCH ? STEPS_IN_BATCH : STEPS_IN_JOURNAL);
        assert_ok(add_step(digest_writer, trc_digest_writer_add_from_backlog, step, 0, long_text));
    }
    assert_ok(add_step(digest_writer, trc_digest_writer_add, BACKLOG, 0, long_text));
    assert_counts_up_to(*state, BACKLOG + 1);
    trc_digest_writer_free(digest_writer);
    trc_folder_close(&folder);
}

/* Damage */

static trs_writer *record_two_steps(const char *folder) {
    trs_writer *writer = NULL;
    assert_ok(trs_writer_open(folder, NULL, &writer, NULL));
    for (int step = 0; step < 2; step++) {
        const float values[] = {1, 2, (float)step};
        trs_tensor tensor = TRS_TENSOR_INIT;
        tensor.name = "w";
        tensor.rank = 1;
        tensor.shape = &(int64_t){2};
        tensor.data = values + step;
        assert_ok(trs_writer_begin_step(writer, step, TRS_TRAIN, step, NULL));
        assert_ok(trs_writer_write(writer, &tensor, NULL));
        assert_ok(trs_writer_write_scalar(writer, "loss", step, NULL, NULL));
        assert_ok(trs_writer_end_step(writer, NULL));
    }
    assert_ok(trs_writer_flush(writer, NULL));
    return writer;
}

/* The caller frees the items. */
static trc_bytes all_answers(const char *folder, bool *has_digest_problem) {
    static const char *const questions[] = {
        "\"method\":\"steps\",\"incomplete\":true",
        "\"method\":\"series\",\"name\":\"w\"",
        "\"method\":\"histograms\",\"name\":\"w\",\"quantiles\":[]",
        "\"method\":\"value\",\"name\":\"loss\",\"step\":1",
        "\"method\":\"trace\",\"step\":1",
        "\"method\":\"verify\"",
    };
    trc_trial *trial = open_trial(folder);
    trc_bytes answers = {0};
    trc_call call;
    for (size_t i = 0; i < TRC_COUNT_OF(questions); i++) {
        ask(trial, questions[i], &call);
        /* To a float's precision, since what stands in for the digest has more digits. */
        for (size_t at = 0; at < call.answer_size / sizeof(double); at++)
            assert_ok(trc_bytes_append(&answers, &(float){(float)((const double *)call.answer_bytes)[at]},
                                       sizeof(float)));
        trc_call_release(&call);
    }
    ask(trial, "\"method\":\"info\"", &call);
    *has_digest_problem = strstr(call.answer_json, "\"file\":\"digest") != NULL;
    trc_call_release(&call);
    trc_trial_free(trial);
    return answers;
}

static void assert_same_answers(const char *folder, const trc_bytes *expected, bool must_report) {
    bool reports = false;
    trc_bytes answers = all_answers(folder, &reports);
    assert_int_equal(answers.count, expected->count);
    assert_memory_equal(answers.items, expected->items, expected->count);
    assert_true(reports || !must_report);
    free(answers.items);
}

static void damage_every_byte(const char *folder, const char *path, bool reports_cuts) {
    bool reports = false;
    trc_bytes expected = all_answers(folder, &reports);
    assert_false(reports);
    trc_bytes file = read_file(folder, path);
    for (size_t at = 0; at < file.count; at++) {
        file.items[at] ^= 0x10;
        write_file(folder, path, file.items, file.count);
        assert_same_answers(folder, &expected, true);
        file.items[at] ^= 0x10;
        write_file(folder, path, file.items, at);
        assert_same_answers(folder, &expected, reports_cuts);
    }
    write_file(folder, path, file.items, file.count);
    free(file.items);
    free(expected.items);
}

static void any_flip_or_cut_in_a_closed_digest_is_reported_and_worked_around(void **state) {
    assert_ok(trs_writer_close(record_two_steps(*state), NULL));
    trc_trial *trial = open_trial(*state);
    const trc_path segment = trial->catalog.segments.items[0]->path;
    trc_trial_free(trial);
    damage_every_byte(*state, segment.text, true);
    damage_every_byte(*state, JOURNAL, true);
    damage_every_byte(*state, TRC_ROSTER, true);
}

/* A running job's journal may end anywhere, so a cut is no sign. */
static void the_same_holds_for_flips_in_a_running_jobs_journal(void **state) {
    trs_writer *writer = record_two_steps(*state);
    damage_every_byte(*state, JOURNAL, false);
    assert_ok(trs_writer_close(writer, NULL));
}

int main(void) {
    trc_crc32c_init(&crc);
    const struct CMUnitTest tests[] = {
        test_in_folder(a_kill_at_any_change_leaves_the_finished_steps_and_a_digest_to_resume),
        test_in_folder(a_backlog_is_sealed_in_batches_and_the_journal_stays_small),
        test_in_folder(any_flip_or_cut_in_a_closed_digest_is_reported_and_worked_around),
        test_in_folder(the_same_holds_for_flips_in_a_running_jobs_journal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
