/* A job whose every byte follows from its step and its attempt, and the check of what it has left. */
#ifndef TESTS_JOB_H
#define TESTS_JOB_H

#include "../core/support.h"

#include <trialscope.h>

enum { MOST_STEPS = 256 };

typedef struct {
    int64_t first_step, end_step;
    uint64_t flags;
    int number;   /* from 1 */
    bool goes_on; /* it leaves its first step to the writer, which must choose `first_step` */

    /* What the writer has reported */
    bool has_closed;
    int64_t flushed_end; /* 0 until it has flushed a step */
} attempt;

/* The attempt that wrote each step of a trial. All zeros is no trial. */
typedef struct {
    int64_t count;
    int authors[MOST_STEPS];
    bool has_ended, may_be_setting_aside;
} history;

/* Writes one step. `author` makes its content differ from that of others. */
trs_status write_job_step(trs_writer *writer, int64_t step, bool is_numbered, int author, trs_error *error);

/* Opens, writes and closes, and gives the first failure. */
trs_status run_attempt(const char *folder, attempt *planned, trs_error *error);

/* The trial must show each step of `authors` whole and bit for bit, from this worker, and may have more. */
void assert_steps(trc_trial *trial, const char *worker, const int *authors, int64_t count);

/* The trial must be undamaged, and be `resumed` or what `last` made of it. Then `resumed` is what it is. */
void assert_outcome(const char *folder, const attempt *last, history *past);

/* A further attempt must go on from where the trial ends. */
void assert_resumable(const char *folder, int number, history *past);

/* How many of something to try, unless the environment variable says otherwise. */
long campaign_size(const char *variable, long usual);

#endif
