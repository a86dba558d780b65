/* Cuts the power before every STRIDEth change that a job makes, by a model of the disk. */
#include "disk_model.h"
#include "interposer.h"
#include "job.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MOST_CUTS = 2000 };

/* Both of the job's threads come here. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *base;
static attempt running;
static attempt reports[MOST_CUTS]; /* as they stood at each cut */
static long change_count, cut_count;

static full_path image_of(long cut) {
    char name[32];
    snprintf(name, sizeof name, "cut-%ld", cut);
    return path_in(base, name);
}

static void cut_power(void) {
    uint64_t luck = (uint64_t)cut_count;
    for (int is_lucky = 0; is_lucky <= 1; is_lucky++) {
        assert_true(cut_count < MOST_CUTS);
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a failed assertion does not return */
        reports[cut_count] = running;
        disk_model_copy(image_of(cut_count++).text, is_lucky ? &luck : NULL);
    }
}

static void before_change(void) {
    pthread_mutex_lock(&lock);
    if (change_count++ % campaign_size("STRIDE", 5) == 0)
        cut_power();
    pthread_mutex_unlock(&lock);
}

static void on_sync(int descriptor) {
    pthread_mutex_lock(&lock);
    disk_model_sync(descriptor);
    pthread_mutex_unlock(&lock);
}

typedef void judge(const char *folder, const attempt *reported, history *past);

/* `resumed` is on the disk at the start. Afterwards it has the attempt too. */
static void cut_throughout(attempt planned, history *past, judge *assert_survivor) {
    const full_path disk = path_in(base, "disk");
    const full_path folder = path_in(disk.text, "runs/a");
    mkdir(disk.text, 0777);
    disk_model_start(disk.text);
    running = planned;
    cut_count = 0;
    watch_changes(before_change, on_sync);
    assert_ok(run_attempt(folder.text, &running, NULL));
    watch_changes(NULL, NULL);
    cut_power();
    disk_model_stop();
    for (long cut = 0; cut < cut_count; cut++) {
        history survivor = *past;
        assert_survivor(path_in(image_of(cut).text, "runs/a").text, &reports[cut], &survivor);
        remove_tree(image_of(cut).text);
    }
    assert_outcome(folder.text, &running, past);
    print_message("%ld cuts\n", cut_count);
}

static void assert_as_if_killed(const char *folder, const attempt *reported, history *past) {
    assert_outcome(folder, reported, past);
    assert_resumable(folder, reported->number + 1, past);
}

static void with_sync_a_power_cut_is_no_worse_than_a_kill(void **state) {
    base = *state;
    history past = {0};
    cut_throughout((attempt){0, 8, .number = 1, .flags = TRS_SYNC}, &past, assert_as_if_killed);
    cut_throughout((attempt){5, 10, .number = 2, .flags = TRS_SYNC | TRS_RESUME}, &past, assert_as_if_killed);
}

static void assert_old_steps(const char *folder, const history *past) {
    trc_trial *trial = open_trial(folder);
    assert_steps(trial, TRC_DEFAULT_WORKER, past->authors, past->count);
    trc_trial_free(trial);
}

static void assert_only_recent_steps_lost(const char *folder, const attempt *reported, history *past) {
    assert_old_steps(folder, past);
    attempt next = {past->count, past->count + 2, .number = reported->number + 1, .flags = TRS_RESUME};
    trs_error error;
    if (run_attempt(folder, &next, &error) != TRS_OK)
        fail_msg("%s", error.message);
    while (past->count < next.end_step)
        past->authors[past->count++] = next.number;
    assert_old_steps(folder, past);
}

static void without_it_a_merge_loses_no_step_that_had_reached_the_disk(void **state) {
    base = *state;
    history past = {0};
    attempt first = {0, 5, .number = 1};
    const full_path folder = path_in(base, "disk/runs/a");
    assert_ok(run_attempt(folder.text, &first, NULL));
    assert_outcome(folder.text, &first, &past);
    cut_throughout((attempt){5, 18, .number = 2, .flags = TRS_RESUME}, &past, assert_only_recent_steps_lost);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(with_sync_a_power_cut_is_no_worse_than_a_kill),
        test_in_folder(without_it_a_merge_loses_no_step_that_had_reached_the_disk)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
