/* Writers and a reader at once, under ThreadSanitizer. */
#include "job.h"

#include "reader/file_host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { WORKERS = 8, STEPS = 60 };

typedef struct {
    pthread_t thread;
    const char *folder;
    char name[16];
    int author;
    trs_status status;
    size_t worker_count;
    uint64_t flags;
    trs_writer *writer;
    _Atomic int64_t flushed_end;
} worker;

static pthread_barrier_t start;
static _Atomic int64_t steps_allowed;

static void *open_at_once(void *argument) {
    worker *self = argument;
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.worker = self->name;
    options.worker_count = self->worker_count;
    options.queue_size_bytes = 4096;
    options.flags = self->flags;
    pthread_barrier_wait(&start);
    self->status = trs_writer_open(self->folder, &options, &self->writer, NULL);
    return NULL;
}

/* It keeps within a few steps of the reader, which so looks many times while files are changing. */
static void *train(void *argument) {
    worker *self = argument;
    for (int64_t step = 0; step < STEPS; step++) {
        while (step >= steps_allowed)
            nanosleep(&(struct timespec){.tv_nsec = 2000000L * self->author}, NULL);
        write_job_step(self->writer, step, true, self->author, NULL);
        if (step % 4 == 0 && trs_writer_flush(self->writer, NULL) == TRS_OK)
            self->flushed_end = step + 1;
    }
    self->status = trs_writer_close(self->writer, NULL);
    self->flushed_end = STEPS;
    return NULL;
}

static void start_all(worker *workers, void *(*work)(void *)) {
    for (size_t i = 0; i < WORKERS; i++)
        assert_ok(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
}

static void join_all(worker *workers) {
    for (size_t i = 0; i < WORKERS; i++)
        assert_ok(pthread_join(workers[i].thread, NULL));
}

/* Gives how many steps are complete. */
static int64_t look(trc_trial *trial, const worker *workers) {
    int64_t promised = STEPS;
    for (size_t i = 0; i < WORKERS; i++)
        promised = workers[i].flushed_end < promised ? workers[i].flushed_end : promised;
    assert_answer(trial, "{\"method\":\"refresh\"}", "{}");
    trc_call call;
    ask(trial, "\"method\":\"steps\"", &call);
    const int64_t count = (int64_t)(call.answer_size / sizeof(double));
    trc_call_release(&call);
    assert_in_range(count, promised, STEPS);
    for (size_t i = 0; i < WORKERS; i++) {
        int authors[STEPS];
        for (size_t step = 0; step < STEPS; step++)
            authors[step] = workers[i].author;
        assert_steps(trial, workers[i].name, authors, count);
    }
    ask(trial, "\"method\":\"info\"", &call);
    assert_mentions(call.answer_json, "\"problems\":[]");
    trc_call_release(&call);
    return count;
}

static void follow_one_run(const char *folder) {
    static worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.folder = folder, .author = i + 1, .worker_count = WORKERS};
        snprintf(workers[i].name, sizeof workers[i].name, "worker_%d", i);
    }
    steps_allowed = 0;
    start_all(workers, open_at_once);
    join_all(workers);
    start_all(workers, train);
    trc_trial *trial = open_trial(folder);
    for (int64_t count = 0; count < STEPS; steps_allowed += 2)
        count = look(trial, workers);
    join_all(workers);
    for (size_t i = 0; i < WORKERS; i++)
        assert_ok(workers[i].status);
    look(trial, workers);
    assert_true(trial->ended);
    trc_trial_free(trial);
}

static void a_reader_that_follows_eight_writers_sees_only_whole_steps(void **state) {
    for (long round = 0; round < campaign_size("ROUNDS", 1); round++) {
        follow_one_run(path_in(*state, "run").text);
        remove_tree(path_in(*state, "run").text);
    }
}

/* With any names and flags, and each believing itself alone. */
static void race_for_folder(const char *folder, uint64_t seed) {
    worker jobs[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        const uint64_t flags[] = {0, TRS_RESUME, TRS_NO_DIGEST};
        jobs[i] = (worker){.folder = folder, .worker_count = 1, .flags = flags[next_random(&seed) % 3]};
        snprintf(jobs[i].name, sizeof jobs[i].name, "worker_%d", (int)(next_random(&seed) % 2));
    }
    start_all(jobs, open_at_once);
    join_all(jobs);
    size_t winners = 0;
    for (size_t i = 0; i < WORKERS; i++) {
        winners += jobs[i].status == TRS_OK;
        trs_writer_begin_step(jobs[i].writer, 0, TRS_TRAIN, 0, NULL);
        trs_writer_write_scalar(jobs[i].writer, "loss", 1, NULL, NULL);
        assert_ok(trs_writer_close(jobs[i].writer, NULL));
    }
    assert_int_equal(winners, 1);
    assert_int_equal(count_steps(folder), 1);
}

static void of_jobs_that_start_in_one_folder_at_once_exactly_one_gets_it(void **state) {
    for (long round = 0; round < 30 * campaign_size("ROUNDS", 1); round++) {
        race_for_folder(path_in(*state, "run").text, (uint64_t)round);
        remove_tree(path_in(*state, "run").text);
    }
}

int main(void) {
    pthread_barrier_init(&start, NULL, WORKERS);
    const struct CMUnitTest tests[] = {
        test_in_folder(a_reader_that_follows_eight_writers_sees_only_whole_steps),
        test_in_folder(of_jobs_that_start_in_one_folder_at_once_exactly_one_gets_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
