/* All that a rule works with. A job is one rule at work, on one tensor or on the whole trial.
 *
 * The core does no I/O, yet a rule is written as straight code. When it needs data that has not come, it gets
 * TRC_PENDING and returns that; once the data is there, it is called again from the top. What it had
 * allocated and concluded is dropped in between, and what it had fetched is kept. */
#ifndef TRC_JOB_H
#define TRC_JOB_H

#include "base/prose.h"
#include "catalog/meaning.h"
#include "check/engine/fetch.h"
#include "check/engine/outcome.h"
#include "check/engine/rule.h"

typedef struct {
    const trc_step_part *const *items;
    size_t count;
} trc_parts;

typedef struct {
    trc_scope scope;
    trc_parts parts;
} trc_kept_parts;

/* What the jobs of one check share. */
typedef struct {
    /* The caller's */
    const cJSON *baseline; /* see baseline.h; or NULL */
    trc_span baseline_rows;
    int64_t compared;        /* records, in the baseline's earlier stretches */
    bool follows, has_grown; /* the latter since following began */
    double now, last_growth; /* seconds since 1970; NaN if they are not known */

    trc_query *query;
    trc_names absent;      /* the baseline's tensors that the trial lacks; their ids follow on from its own */
    trc_meanings meanings; /* of the absent tensors too */
    uint32_t first_with_role[TRC_ROLE_METRIC + 1];
    trc_loss_kind judged_kind; /* that stands for the run's progress */
    uint32_t lead_loss;        /* the first of that kind to judge; or TRC_NO_ID */
    uint32_t main_loss;        /* the same, if it is the whole training loss and should fall */
    bool has_training_mode;
    int64_t last_sound_step; /* before the fatal fault that FirstNonFinite found; or INT64_MAX */
    double last_sound_time;  /* in place of that, without common steps; or infinity */
    trc_ids observed_parts;  /* those that hold observations */
    TRC_ARRAY(trc_kept_parts) kept_parts;
    trc_fetches shared;
    size_t large_readers; /* jobs that hold histories, overviews or values, or wait for them */
    trc_names patterns;
    TRC_ARRAY(bool *) found_by; /* by pattern, then tensor */
} trc_check;

/* Fills in what follows from the query's trial. The caller releases `check` whatever this returns. */
trc_status trc_check_begin(trc_check *check, trc_query *query);
void trc_check_release(trc_check *check);

/* One of the trial's tensors, or an absent one; or TRC_NO_ID. */
uint32_t trc_check_find_tensor(const trc_check *check, const char *name);

struct trc_job {
    trc_check *check;
    const trc_trial *trial;
    const trc_rule *rule;
    const cJSON *parameters; /* those that were given */
    trc_scope scope;
    bool is_requested; /* the user named the rule */
    bool is_chosen;    /* the user chose the tensors, so no exemption applies */
    trc_outcome outcome;

    /* Private */
    int64_t last_step;
    double last_time;
    bool is_large_reader, awaits_turn; /* to become one */
    trc_fetches fetches;
    TRC_ARRAY(void *) allocations;
    TRC_ARRAY(double) measured; /* from values that have been let go */
};

/* Asks for data, and goes on even if it has not come. Follow several with TRC_TRY(trc_job_wait(job)). */
#define TRC_GATHER(call)                                                                                     \
    do {                                                                                                     \
        const trc_status gathered_ = (call);                                                                 \
        if (gathered_ != TRC_OK && gathered_ != TRC_PENDING)                                                 \
            return gathered_;                                                                                \
    } while (0)

trc_status trc_job_wait(const trc_job *job);

/* Zeroed, and freed when the rule returns. NULL when out of memory. */
void *trc_job_allocate(trc_job *job, size_t count, size_t item_size);

/* Calls the rule. */
trc_status trc_job_run(trc_job *job);
void trc_job_release(trc_job *job);

/* A run with no end marker is taken to have unless it is being followed. */
bool trc_has_ended(const trc_job *job);

/* It is being followed, and has not ended. Any other run is judged as it stands, even if it was killed. */
bool trc_is_running(const trc_job *job);

/* Parameters */

bool trc_is_given(const trc_job *job, const char *parameter);
double trc_number(const trc_job *job, const char *parameter); /* also of a flag */
size_t trc_whole_number(const trc_job *job, const char *parameter);
const char *trc_word(const trc_job *job, const char *parameter); /* or NULL */

/* Tensors */

size_t trc_tensor_count(const trc_job *job);
const char *trc_name(const trc_job *job, uint32_t tensor);

static inline const trc_meaning *trc_meaning_of(const trc_job *job, uint32_t tensor) {
    return &job->check->meanings.tensors.items[tensor];
}

static inline trc_role trc_role_of(const trc_job *job, uint32_t tensor) {
    return trc_meaning_of(job, tensor)->role;
}

static inline bool trc_has_trait(const trc_job *job, uint32_t tensor, trc_trait trait) {
    return trc_meaning_has(trc_meaning_of(job, tensor), trait);
}

/* TRC_NO_ID if none has it. */
uint32_t trc_first_with_role(const trc_job *job, trc_role role);

bool trc_is_in_collection(const trc_job *job, const char *collection, uint32_t tensor);
bool trc_is_found_by(const trc_job *job, const char *patterns_parameter, uint32_t tensor);

/* By the user's choice if there is one, and else by the rule's. */
bool trc_is_selected(const trc_job *job, uint32_t tensor);

/* The steps and the worker that the parameters give for a tensor, or for TRC_NO_ID. */
trc_scope trc_scope_of(const trc_job *job, uint32_t tensor);

/* The last step of the tensor that was written by then; or -1. INT64_MAX if the run has common steps. */
int64_t trc_last_step_by(const trc_job *job, uint32_t tensor, trc_mode mode, double time);

/* The scope's steps, which takes no reading. */
trc_status trc_parts_in(trc_job *job, trc_scope scope, trc_parts *parts);

/* Data. Each gives TRC_PENDING until it has come. */

trc_status trc_need_history(trc_job *job, trc_scope scope, const trc_history **history);

/* Of every tensor, from the summaries where it can. A point is a multiple of 16 steps, or near it. */
trc_status trc_need_overview(trc_job *job, trc_scope scope, uint64_t statistics, size_t most_points,
                             const trc_overview **overview);

/* The range of each statistic of the scope's tensor, or one a little wider. It is cheap, and tells a rule
 * whether the history is worth reading. A comparison with what is not known, and so NaN, must count as yes.
 */
typedef struct {
    trc_figures low, high;
} trc_bounds;

/* A bit for each. Most rules need some of these, so they are read together. */
enum {
    TRC_USUAL_BOUNDS = 1 << TRC_STAT_COUNT | 1 << TRC_STAT_MIN | 1 << TRC_STAT_MAX | 1 << TRC_STAT_MEAN |
    1 << TRC_STAT_L1 | 1 << TRC_STAT_ZEROS
};

/* The first gives the usual ones, and the second those that it is asked for. Both give the flags too, and NaN
 * for the rest. */
trc_status trc_need_bounds(trc_job *job, trc_scope scope, trc_bounds *bounds);
trc_status trc_need_bounds_of(trc_job *job, trc_scope scope, uint64_t statistics, trc_bounds *bounds);

/* Its latest dtype and shape. */
trc_status trc_need_type(trc_job *job, trc_scope scope, const trc_value **type);

/* *value is NULL if it was not stored, cannot be read, or is not numeric. */
trc_status trc_need_value(trc_job *job, uint32_t tensor, const trc_step_part *part, const trc_value **value);

/* The part's op trace, as docs/format.md has it, with its members unchecked. *trace is NULL if it has none,
 * or that cannot be read. */
trc_status trc_need_ops(trc_job *job, const trc_step_part *part, const cJSON **trace);

/* Conclusions */

/* As in "TRAIN step 12", with the worker where there are several. */
trc_phrase trc_when(const trc_job *job, const trc_step_part *part);

__attribute__((format(printf, 3, 4))) void trc_fire(trc_job *job, trc_finding finding, const char *format,
                                                    ...);

/* A further sentence on the latest finding. */
__attribute__((format(printf, 2, 3))) void trc_detail(trc_job *job, const char *format, ...);

/* A further member of the latest finding. The first takes ownership of `value`; the second copies `text`, and
 * does nothing for NULL. */
void trc_set_member(trc_job *job, const char *key, trc_json value);
void trc_set_text_member(trc_job *job, const char *key, const char *text);

/* What to try about the latest finding. The first advice of a job is also its result's. It copies the text.
 */
void trc_advise(trc_job *job, const char *advice);

/* Something to know that is no fault. */
__attribute__((format(printf, 2, 3))) void trc_note(trc_job *job, const char *format, ...);

/* The job could not judge. Both give TRC_OK; the first is for where the rule's `needs` say it all. */
trc_status trc_skip(trc_job *job);
__attribute__((format(printf, 2, 3))) trc_status trc_abstain(trc_job *job, const char *format, ...);

#endif
