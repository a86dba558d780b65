/* Kills a job again and again in one folder. What is on the disk changes only at system calls, so a kill
 * before or within one of them stands for a kill at any instant. KILLS=1000 tries more. */
#include "interposer.h"
#include "job.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ATTEMPTS_PER_TRIAL = 10,
    MOST_STEPS_PER_ATTEMPT = 20,
    CHANGES_PER_STEP = 24,
    CHANGES_TO_OPEN_AND_CLOSE = 60
};

/* Memory in which a child's reports outlive it. */
static attempt *shared_attempt(void) {
    const int zeros = open("/dev/zero", O_RDWR);
    attempt *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, zeros, 0);
    if (shared == MAP_FAILED)
        abort();
    close(zeros);
    return shared;
}

static bool is_killed_in(const char *folder, attempt *planned, long change) {
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        fault_arm((fault){FAULT_KILL, IN_EITHER, change});
        trs_error error;
        const trs_status status = run_attempt(folder, planned, &error);
        if (status != TRS_OK)
            fprintf(stderr, "%s\n", error.message);
        _exit((int)status);
    }
    int ending = 0;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_true(ending == 0 || (WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL));
    return ending != 0;
}

/* Gives how many attempts were killed. */
static long torment_trial(const char *folder, attempt *planned, uint64_t seed) {
    history past = {0};
    long kills = 0;
    for (int number = 1; number <= ATTEMPTS_PER_TRIAL; number++) {
        const int64_t repeated = next_random(&seed) % 2 == 0 ? 0 : (int64_t)(next_random(&seed) % 6);
        const int64_t first = past.count > repeated ? past.count - repeated : 0;
        const uint64_t count = 1 + next_random(&seed) % MOST_STEPS_PER_ATTEMPT;
        *planned = (attempt){first, first + (int64_t)count, .number = number, .goes_on = repeated == 0,
                             .flags = TRS_RESUME};
        kills +=
            is_killed_in(folder, planned,
                         (long)(next_random(&seed) % (CHANGES_TO_OPEN_AND_CLOSE + CHANGES_PER_STEP * count)));
        assert_outcome(folder, planned, &past);
    }
    assert_resumable(folder, ATTEMPTS_PER_TRIAL + 1, &past);
    return kills;
}

static void finished_steps_outlive_any_kill_and_a_restart_carries_on(void **state) {
    attempt *planned = shared_attempt();
    const full_path folder = path_in(*state, "run");
    long kills = 0;
    for (uint64_t seed = 1; kills < campaign_size("KILLS", 100); seed++) {
        kills += torment_trial(folder.text, planned, seed);
        remove_tree(folder.text);
    }
    print_message("%ld kills\n", kills);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(finished_steps_outlive_any_kill_and_a_restart_carries_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
