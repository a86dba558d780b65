#include "support.h"

#include "format/paths.h"
#include "query/series.h"
#include "reader/file_host.h"

#include <trialscope.h>

#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

static trs_error error;

static trs_writer *open_worker(const char *folder, const char *worker, size_t worker_count) {
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.worker = worker;
    options.worker_count = worker_count;
    trs_writer *writer = NULL;
    assert_ok(trs_writer_open(folder, &options, &writer, &error));
    return writer;
}

static void write_step(trs_writer *writer, trs_mode mode) {
    assert_ok(trs_writer_begin_step(writer, TRS_NEXT_STEP, mode, TRS_NEXT_STEP, &error));
    assert_ok(trs_writer_write_scalar(writer, "loss", 0.5, "losses", &error));
    assert_ok(trs_writer_end_step(writer, &error));
}

static trs_tensor bytes_tensor(const uint8_t *data, const int64_t *size) {
    trs_tensor tensor = TRS_TENSOR_INIT;
    tensor.name = "bytes";
    tensor.dtype = TRS_UINT8;
    tensor.rank = 1;
    tensor.shape = size;
    tensor.data = data;
    return tensor;
}

#define assert_refused(call, phrase)                                                                         \
    do {                                                                                                     \
        assert_int_equal((call), TRS_BAD_ARGUMENT);                                                          \
        assert_mentions(error.message, phrase);                                                              \
    } while (0)

static void each_mode_counts_its_own_steps(void **state) {
    trs_writer *writer = open_worker(*state, NULL, 0);
    write_step(writer, TRS_TRAIN);
    write_step(writer, TRS_EVAL);
    write_step(writer, TRS_TRAIN);
    write_step(writer, TRS_GLOBAL);
    assert_ok(trs_writer_close(writer, &error));

    trc_trial *trial = open_trial(*state);
    assert_answer(trial, "{\"method\":\"stepMode\",\"step\":1}", "{\"mode\":\"EVAL\",\"modeStep\":0}");
    assert_answer(trial, "{\"method\":\"stepMode\",\"step\":2}", "{\"mode\":\"TRAIN\",\"modeStep\":1}");
    assert_answer(trial, "{\"method\":\"stepMode\",\"step\":3}", "{\"mode\":\"GLOBAL\",\"modeStep\":3}");
    trc_trial_free(trial);
}

static void a_config_is_masked_and_a_bad_one_is_refused(void **state) {
    trs_writer *writer = open_worker(*state, NULL, 0);
    assert_int_equal(trs_writer_set_config(writer, NULL, &error), TRS_BAD_ARGUMENT);
    assert_int_equal(trs_writer_set_config(writer, "[1]", &error), TRS_BAD_ARGUMENT);
    assert_ok(trs_writer_set_config(writer, "{\"old\":1}", &error));
    assert_ok(trs_writer_set_config(
        writer, "{\"net\":{\"lr\":0.5},\"token\":12345678,\"s3://a:b@c\":\"key='\"}", &error));
    write_step(writer, TRS_TRAIN);
    assert_ok(trs_writer_close(writer, &error));

    trc_trial *trial = open_trial(*state);
    assert_answer(trial, "{\"method\":\"hyperparameters\"}",
                  "{\"values\":{\"net.lr\":0.5,\"token\":\"***\",\"s3://***@c\":\"key='\"},"
                  "\"environment\":{\"trialscope\":\"" TRS_VERSION "\"}}");
    trc_trial_free(trial);
}

static void a_step_appears_whole_or_not_at_all(void **state) {
    trs_writer *writer = open_worker(*state, NULL, 0);
    write_step(writer, TRS_TRAIN);
    assert_ok(trs_writer_begin_step(writer, 1, TRS_TRAIN, 1, &error));
    assert_ok(trs_writer_end_step(writer, &error));

    static const uint8_t more_than_a_block[1 << 20];
    const trs_tensor tensor = bytes_tensor(more_than_a_block, &(int64_t){sizeof more_than_a_block});
    assert_ok(trs_writer_begin_step(writer, 2, TRS_TRAIN, 2, &error));
    assert_ok(trs_writer_write(writer, &tensor, &error));
    assert_ok(trs_writer_flush(writer, &error));
    assert_int_equal(count_steps(*state), 1);
    assert_false(exists(*state, TRC_END_MARKER));

    assert_ok(trs_writer_close(writer, &error));
    assert_int_equal(count_steps(*state), 2);
    assert_true(exists(*state, TRC_END_MARKER));
}

static void a_tensor_larger_than_the_queue_is_copied_before_the_call_returns(void **state) {
    static uint8_t data[100000];
    static uint8_t original[sizeof data];
    uint64_t seed = 3;
    for (size_t i = 0; i < sizeof data; i++)
        original[i] = data[i] = (uint8_t)next_random(&seed);
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.queue_size_bytes = 1;
    trs_writer *writer = NULL;
    assert_ok(trs_writer_open(*state, &options, &writer, &error));
    assert_ok(trs_writer_begin_step(writer, 0, TRS_TRAIN, 0, &error));
    const trs_tensor tensor = bytes_tensor(data, &(int64_t){sizeof data});
    assert_ok(trs_writer_write(writer, &tensor, &error));
    memset(data, 0, sizeof data);
    /* All but the queue's two blocks must be on the disk by now. */
    trc_bytes written = read_file(*state, "events/000000000000/000000000000_worker_0.tfevents.tmp");
    assert_true(written.count > sizeof data - 2048);
    free(written.items);
    assert_ok(trs_writer_close(writer, &error));

    trc_trial *trial = open_trial(*state);
    trc_call call;
    assert_ok(trc_file_host_call(
        trial, trc_span_of_text("{\"method\":\"value\",\"name\":\"bytes\",\"step\":0}"), &call));
    assert_int_equal(call.answer_size, sizeof original);
    assert_memory_equal(call.answer_bytes, original, sizeof original);
    trc_call_release(&call);
    trc_trial_free(trial);
}

static void the_last_worker_to_close_ends_the_run(void **state) {
    trs_writer *first = open_worker(*state, "worker_0", 2);
    write_step(first, TRS_TRAIN);
    write_step(first, TRS_TRAIN);
    assert_ok(trs_writer_close(first, &error));
    assert_int_equal(count_steps(*state), 0);

    trs_writer *late = open_worker(*state, "worker_1", 2);
    write_step(late, TRS_TRAIN);
    assert_ok(trs_writer_flush(late, &error));
    assert_int_equal(count_steps(*state), 1);
    assert_ok(trs_writer_close(late, &error));
    assert_int_equal(count_steps(*state), 2);
}

static void a_recording_is_never_overwritten(void **state) {
    trs_writer *writer = open_worker(*state, NULL, 0);
    trs_writer *second = writer;
    assert_int_equal(trs_writer_open(*state, NULL, &second, &error), TRS_EXISTS);
    assert_null(second);
    assert_mentions(error.message, (char *)*state);
    assert_mentions(error.message, "Choose a new folder");
    trs_writer_options other = TRS_WRITER_OPTIONS_INIT;
    other.worker = "forgot_the_count";
    assert_int_equal(trs_writer_open(*state, &other, &second, &error), TRS_EXISTS);
    write_step(writer, TRS_TRAIN);
    assert_ok(trs_writer_close(writer, &error));

    other.worker_count = 2;
    assert_int_equal(trs_writer_open(*state, &other, &second, &error), TRS_EXISTS);
    assert_int_equal(count_steps(*state), 1);
}

static trs_status try_worker(const char *folder, const char *worker, size_t worker_count, uint64_t flags) {
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.worker = worker;
    options.worker_count = worker_count;
    options.flags = flags;
    trs_writer *writer = NULL;
    const trs_status status = trs_writer_open(folder, &options, &writer, &error);
    assert_ok(trs_writer_close(writer, NULL));
    return status;
}

static void another_jobs_worker_cannot_join_a_run(void **state) {
    trs_writer *writers[] = {open_worker(*state, "a", 2), NULL};
    assert_int_equal(try_worker(*state, "b", 3, 0), TRS_EXISTS);
    assert_refused(try_worker(*state, "b", 3, TRS_RESUME), "worker_count of 2");
    writers[1] = open_worker(*state, "b", 2);
    assert_int_equal(try_worker(*state, "c", 2, 0), TRS_EXISTS);
    assert_refused(try_worker(*state, "c", 2, TRS_RESUME), "c is not one of them");
    assert_false(exists(*state, "digest/workers/c"));
    for (size_t i = 0; i < TRC_COUNT_OF(writers); i++) {
        write_step(writers[i], TRS_TRAIN);
        assert_false(exists(*state, TRC_END_MARKER));
        assert_ok(trs_writer_close(writers[i], &error));
    }
    assert_int_equal(count_steps(*state), 1);
}

static void a_job_whose_folder_is_cleared_for_another_stops(void **state) {
    const full_path folder = path_in(*state, "run");
    trs_writer *old = open_worker(folder.text, NULL, 0);
    write_step(old, TRS_TRAIN);
    assert_ok(trs_writer_flush(old, &error));
    const char *const parts[] = {"collections", "digest", "events", "index", "locks"};
    for (size_t i = 0; i < TRC_COUNT_OF(parts); i++)
        remove_tree(path_in(folder.text, parts[i]).text);

    trs_writer *new = open_worker(folder.text, NULL, 0);
    write_step(new, TRS_EVAL);
    assert_ok(trs_writer_flush(new, &error));
    assert_ok(trs_writer_begin_step(old, 1, TRS_TRAIN, 1, &error));
    assert_ok(trs_writer_write_scalar(old, "loss", 1, NULL, &error));
    assert_int_equal(trs_writer_close(old, &error), TRS_IO_ERROR);
    assert_mentions(error.message, "has been deleted or moved");
    assert_false(exists(folder.text, TRC_END_MARKER));
    assert_ok(trs_writer_close(new, &error));
    assert_int_equal(count_steps(folder.text), 1);
}

static void a_child_that_outlives_its_job_does_not_keep_the_restart_out(void **state) {
    int until_the_end[2];
    int is_running[2];
    assert_ok(pipe(until_the_end));
    assert_ok(pipe(is_running));
    char byte = 0;
    const pid_t job = fork();
    if (job == 0) {
        close(until_the_end[1]);
        trs_writer *writer = NULL;
        if (trs_writer_open(*state, NULL, &writer, NULL) != TRS_OK ||
            trs_writer_flush(writer, NULL) != TRS_OK)
            _exit(1);
        _exit(fork() == 0 && write(is_running[1], &byte, 1) == 1 ? (int)read(until_the_end[0], &byte, 1) : 0);
    }
    close(is_running[1]);
    assert_int_equal(read(is_running[0], &byte, 1), 1);
    assert_int_equal(waitpid(job, NULL, 0), job);
    assert_ok(try_worker(*state, NULL, 0, TRS_RESUME));
    close(is_running[0]);
    close(until_the_end[0]);
    close(until_the_end[1]);
}

static void a_later_versions_struct_is_taken_unless_a_new_field_is_set(void **state) {
    struct {
        trs_writer_options known;
        uint64_t added;
    } options = {TRS_WRITER_OPTIONS_INIT, 1};
    options.known.struct_size = sizeof options;
    trs_writer *writer = NULL;
    assert_refused(trs_writer_open(*state, &options.known, &writer, &error), "Upgrade the library");
    options.added = 0;
    assert_ok(trs_writer_open(*state, &options.known, &writer, &error));
    assert_ok(trs_writer_close(writer, &error));
    options.known.struct_size = SIZE_MAX;
    assert_refused(trs_writer_open(*state, &options.known, &writer, &error), "struct_size is not set");
}

static void values_stop_at_max_bytes_and_the_steps_go_on(void **state) {
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.max_bytes = 30000;
    options.flags = TRS_NO_DIGEST;
    trs_writer *writer = NULL;
    assert_refused(trs_writer_open(*state, &options, &writer, &error), "max_bytes needs the digest");
    assert_false(trs_writer_stores_values(writer));
    options.flags = 0;
    assert_ok(trs_writer_open(*state, &options, &writer, &error));
    for (int step = 0; step < 4; step++) {
        write_step(writer, TRS_TRAIN);
        assert_int_equal(trs_writer_stores_values(writer), step < 2);
    }
    assert_ok(trs_writer_close(writer, &error));
    assert_true(exists(*state, trc_path_of_step_folder(1).text));
    assert_false(exists(*state, trc_path_of_step_folder(2).text));
    assert_int_equal(count_steps(*state), 4);
}

static void a_folder_that_cannot_be_made_is_named(void **state) {
    write_file(*state, "file", (const uint8_t *)"", 0);
    trs_writer *writer = NULL;
    assert_int_equal(trs_writer_open(path_in(*state, "file/run").text, NULL, &writer, &error), TRS_IO_ERROR);
    assert_mentions(error.message, "file/run: cannot be written");
    assert_mentions(error.message, "choose another folder");

    assert_refused(trs_writer_begin_step(writer, 0, TRS_TRAIN, 0, &error), "NULL");
    assert_int_equal(trs_writer_write_scalar(writer, "loss", 1, NULL, NULL), TRS_BAD_ARGUMENT);
    assert_ok(trs_writer_close(writer, NULL));
}

static void worker_names_must_fit_a_file_name(void **state) {
    const char *names[] = {"", "a/b", "..", "_hidden", "a\\b", "/job:my_job", "\xFF"};
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    trs_writer *writer = NULL;
    for (size_t i = 0; i < TRC_COUNT_OF(names); i++) {
        options.worker = names[i];
        assert_refused(trs_writer_open(*state, &options, &writer, &error), "name");
    }
    assert_false(exists(*state, TRC_COLLECTIONS_FOLDER));
}

static void mistakes_are_refused_and_recording_goes_on(void **state) {
    trs_writer *writer = open_worker(*state, NULL, 0);
    assert_refused(trs_writer_write_scalar(writer, "loss", 1, NULL, &error), "trs_writer_begin_step");
    assert_refused(trs_writer_end_step(writer, &error), "No step is open");
    assert_refused(trs_writer_begin_step(writer, -2, TRS_TRAIN, 0, &error), "0 or more");
    assert_refused(trs_writer_begin_step(writer, INT64_MAX, TRS_TRAIN, 0, &error), "2^53");
    assert_ok(trs_writer_begin_step(writer, 5, TRS_TRAIN, 0, &error));
    assert_refused(trs_writer_begin_step(writer, 6, TRS_TRAIN, 1, &error), "still open");
    assert_ok(trs_writer_write_scalar(writer, "loss", 1, NULL, &error));
    assert_refused(trs_writer_write_scalar(writer, "loss", 2, NULL, &error), "already been written");
    assert_refused(trs_writer_write_scalar(writer, "", 2, NULL, &error), "name");
    char long_name[TRC_MAX_NAME_SIZE + 2] = "";
    memset(long_name, 'n', TRC_MAX_NAME_SIZE + 1);
    assert_refused(trs_writer_write_scalar(writer, long_name, 2, NULL, &error), "4097 bytes");
    assert_refused(trs_writer_write(writer, NULL, &error), "NULL");
    assert_refused(trs_writer_write(writer, &(trs_tensor){.name = "x"}, &error), "TRS_TENSOR_INIT");

    trs_tensor tensor = bytes_tensor(NULL, &(int64_t){1});
    assert_refused(trs_writer_write(writer, &tensor, &error), "data is NULL");
    tensor.shape = &(int64_t){-1};
    assert_refused(trs_writer_write(writer, &tensor, &error), "negative");
    tensor.shape = &(int64_t){INT64_C(1) << 35};
    assert_refused(trs_writer_write(writer, &tensor, &error), "16 GiB");
    tensor.rank = 65;
    assert_refused(trs_writer_write(writer, &tensor, &error), "rank");
    tensor.rank = 0;
    tensor.dtype = TRS_STRING;
    tensor.data = &(const char *){"\xFF"};
    assert_refused(trs_writer_write(writer, &tensor, &error), "UTF-8");

    assert_ok(trs_writer_end_step(writer, &error));
    assert_refused(trs_writer_begin_step(writer, 5, TRS_EVAL, 0, &error), "does not come after step 5");
    assert_ok(trs_writer_add_to_collection(writer, "watched", "loss", &error));
    assert_ok(trs_writer_close(writer, &error));

    trc_trial *trial = open_trial(*state);
    assert_answer(trial, "{\"method\":\"tensorNames\"}", "{\"names\":[\"loss\"]}");
#define WITH_ONLY_THE_LOSS                                                                                   \
    "\"tensors\":[\"loss\"],\"patterns\":[],\"reduction_config\":null,\"save_config\":null,\"save_"          \
    "histogram\":true"
    assert_answer(trial, "{\"method\":\"collections\"}",
                  "{\"collections\":[{\"name\":\"default\"," WITH_ONLY_THE_LOSS "},"
                  "{\"name\":\"watched\"," WITH_ONLY_THE_LOSS "}]}");
    trc_trial_free(trial);
}

static void a_full_disk_stops_the_recording_and_keeps_earlier_steps(void **state) {
    trs_writer *writer = open_worker(*state, NULL, 0);
    write_step(writer, TRS_TRAIN);
    assert_ok(trs_writer_flush(writer, &error));

    /* SIGXFSZ is left fatal: the writer must not let it kill the program. */
    struct rlimit unlimited;
    assert_ok(getrlimit(RLIMIT_FSIZE, &unlimited));
    assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, unlimited.rlim_max}));
    static const uint8_t data[20000];
    const trs_tensor tensor = bytes_tensor(data, &(int64_t){sizeof data});
    trs_writer_begin_step(writer, 1, TRS_TRAIN, 1, NULL);
    trs_writer_write(writer, &tensor, NULL);
    trs_writer_end_step(writer, NULL);
    const trs_status status = trs_writer_flush(writer, &error);
    assert_ok(setrlimit(RLIMIT_FSIZE, &unlimited));

    assert_int_equal(status, TRS_IO_ERROR);
    assert_mentions(error.message, "000000000001_worker_0.tfevents: cannot be written");
    assert_mentions(error.message, "Free some space");
    assert_int_equal(trs_writer_begin_step(writer, 2, TRS_TRAIN, 2, NULL), TRS_IO_ERROR);
    assert_int_equal(trs_writer_close(writer, NULL), TRS_IO_ERROR);
    assert_false(exists(*state, TRC_END_MARKER));
    assert_false(exists(*state, "events/000000000001/000000000001_worker_0.tfevents.tmp"));
    assert_int_equal(count_steps(*state), 1);
}

static void a_relative_folder_survives_a_change_of_directory(void **state) {
    assert_ok(chdir(*state));
    trs_writer *writer = open_worker("runs/first try", NULL, 0);
    assert_ok(chdir("/"));
    write_step(writer, TRS_TRAIN);
    assert_ok(trs_writer_close(writer, &error));
    assert_int_equal(count_steps(path_in(*state, "runs/first try").text), 1);
}

static trs_status open_with(const char *folder, uint64_t flags, trs_writer **writer) {
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.flags = flags;
    return trs_writer_open(folder, &options, writer, &error);
}

static void what_needs_the_digest_is_refused_without_it(void **state) {
    trs_writer *writer = NULL;
    assert_refused(open_with(*state, TRS_NO_DIGEST | TRS_RESUME, &writer), "TRS_RESUME needs the digest");
    assert_refused(open_with(*state, TRS_STATISTICS_ONLY, &writer), "flags");
    assert_ok(open_with(*state, TRS_NO_DIGEST, &writer));
    assert_ok(trs_writer_begin_step(writer, 0, TRS_TRAIN, 0, &error));
    trs_tensor tensor = bytes_tensor((const uint8_t *)"a", &(int64_t){1});
    tensor.flags = TRS_STATISTICS_ONLY;
    assert_refused(trs_writer_write(writer, &tensor, &error), "needs the digest");
    tensor.flags = TRS_RESUME;
    assert_refused(trs_writer_write(writer, &tensor, &error), "flags");
    tensor.flags = 0;
    tensor.role = "\xFF";
    assert_refused(trs_writer_write(writer, &tensor, &error), "role");
    assert_int_equal(try_worker(*state, NULL, 0, TRS_RESUME), TRS_EXISTS);
    assert_ok(trs_writer_close(writer, &error));
    assert_false(exists(*state, TRC_DIGEST_FOLDER));
}

static void a_resumed_run_carries_on_each_count(void **state) {
    trs_writer *writer = NULL;
    trs_writer *rival = NULL;
    assert_ok(open_with(*state, TRS_RESUME, &writer));
    assert_int_equal(open_with(*state, TRS_RESUME, &rival), TRS_EXISTS);
    assert_mentions(error.message, "still recording");
    write_step(writer, TRS_TRAIN);
    write_step(writer, TRS_EVAL);
    write_step(writer, TRS_TRAIN);
    assert_ok(trs_writer_close(writer, &error));

    assert_ok(open_with(*state, TRS_RESUME, &writer));
    assert_false(exists(*state, TRC_END_MARKER));
    write_step(writer, TRS_TRAIN);
    write_step(writer, TRS_EVAL);
    assert_ok(trs_writer_close(writer, &error));
    assert_false(exists(*state, TRC_ATTEMPTS_FOLDER));

    assert_ok(open_with(*state, TRS_RESUME, &writer));
    assert_ok(trs_writer_begin_step(writer, 3, TRS_TRAIN, TRS_NEXT_STEP, &error));
    assert_ok(trs_writer_write_scalar(writer, "loss", 1, NULL, &error));
    assert_ok(trs_writer_end_step(writer, &error));
    write_step(writer, TRS_EVAL);
    assert_ok(trs_writer_close(writer, &error));

    assert_int_equal(count_steps(*state), 5);
    trc_trial *trial = open_trial(*state);
    assert_answer(trial, "{\"method\":\"stepMode\",\"step\":3}", "{\"mode\":\"TRAIN\",\"modeStep\":2}");
    assert_answer(trial, "{\"method\":\"stepMode\",\"step\":4}", "{\"mode\":\"EVAL\",\"modeStep\":1}");
    trc_trial_free(trial);
}

static void the_callers_float_mode_changes_nothing_and_is_not_changed(void **state) {
    const float values[] = {0x1p-140F, 0x1p-141F, 0, NAN, INFINITY};
    trs_tensor tensor = bytes_tensor((const uint8_t *)values, &(int64_t){TRC_COUNT_OF(values)});
    tensor.dtype = TRS_FLOAT32;
    trs_writer *writer = open_worker(*state, NULL, 0);
    assert_ok(trs_writer_begin_step(writer, 0, TRS_TRAIN, 0, &error));
    fenv_t usual;
    fegetenv(&usual);
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
#if defined(__x86_64__)
    enum { FLUSH_SUBNORMALS = 0x8040 };
    _mm_setcsr((_mm_getcsr() | FLUSH_SUBNORMALS) & ~(unsigned)_MM_MASK_INVALID); /* and trap on NaN */
#endif
    const bool written =
        trs_writer_write(writer, &tensor, &error) == TRS_OK && trs_writer_end_step(writer, &error) == TRS_OK;
    const bool untouched = fegetround() == FE_UPWARD && fetestexcept(FE_ALL_EXCEPT) == 0;
    fesetenv(&usual);
    assert_true(written && untouched);
    assert_ok(trs_writer_close(writer, &error));

    trc_trial *trial = open_trial(*state);
    trc_call call;
    assert_ok(
        trc_file_host_call(trial, trc_span_of_text("{\"method\":\"series\",\"name\":\"bytes\"}"), &call));
    const double *row = call.answer_bytes;
    assert_true(row[TRC_COLUMN_STATISTICS + TRC_STAT_ZEROS] == 1 &&
                row[TRC_COLUMN_STATISTICS + TRC_STAT_MAX] == 0x1p-140);
    trc_call_release(&call);
    trc_trial_free(trial);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(each_mode_counts_its_own_steps),
        test_in_folder(a_config_is_masked_and_a_bad_one_is_refused),
        test_in_folder(a_step_appears_whole_or_not_at_all),
        test_in_folder(a_tensor_larger_than_the_queue_is_copied_before_the_call_returns),
        test_in_folder(the_last_worker_to_close_ends_the_run),
        test_in_folder(a_recording_is_never_overwritten),
        test_in_folder(another_jobs_worker_cannot_join_a_run),
        test_in_folder(a_job_whose_folder_is_cleared_for_another_stops),
        test_in_folder(a_child_that_outlives_its_job_does_not_keep_the_restart_out),
        test_in_folder(a_later_versions_struct_is_taken_unless_a_new_field_is_set),
        test_in_folder(values_stop_at_max_bytes_and_the_steps_go_on),
        test_in_folder(a_folder_that_cannot_be_made_is_named),
        test_in_folder(worker_names_must_fit_a_file_name),
        test_in_folder(mistakes_are_refused_and_recording_goes_on),
        test_in_folder(a_full_disk_stops_the_recording_and_keeps_earlier_steps),
        test_in_folder(a_relative_folder_survives_a_change_of_directory),
        test_in_folder(what_needs_the_digest_is_refused_without_it),
        test_in_folder(a_resumed_run_carries_on_each_count),
        test_in_folder(the_callers_float_mode_changes_nothing_and_is_not_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
