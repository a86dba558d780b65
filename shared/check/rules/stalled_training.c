#include "check/engine/job.h"

static trc_status examine(trc_job *job) {
    if (trc_number(job, "stop_training_on_fire") != 0)
        trc_note(job, "A check cannot stop a job. Have what started it act on the exit status.");
    if (job->trial->ended)
        return TRC_OK;
    const trc_catalog *catalog = &job->trial->catalog;
    const trc_step_part *last =
        catalog->parts.count > 0 ? &catalog->parts.items[catalog->parts.count - 1] : NULL;
    const trc_step_row *row = last != NULL ? trc_catalog_step_row(catalog, last) : NULL;
    const double written = row != NULL ? row->wall_time : job->trial->metadata.latest_time;
    /* Once it has seen the run grow, a follower goes by its own clock, which the job's need not agree with.
     */
    const double since = !job->check->has_grown && written > 0 ? written : job->check->last_growth;
    const double silence = floor(job->check->now - since);
    if (isnan(silence))
        return trc_skip(job);
    if (silence > trc_number(job, "threshold"))
        trc_fire(job, TRC_FINDING(TRC_NO_ID, last, silence, trc_number(job, "threshold")),
                 "The run has not ended, and has recorded nothing for %s seconds%s%s.",
                 trc_shown(silence).text, last != NULL ? ", since " : "",
                 last != NULL ? trc_when(job, last).text : "");
    return TRC_OK;
}

const trc_rule trc_rule_stalled_training = {
    .name = "StalledTrainingRule",
    .trouble = "stalled",
    .summary = "a run that has not ended records nothing for a long time",
    .why = "A job that hangs still occupies its machines.",
    .condition = "The last step is more than `threshold` seconds old.",
    .needs = "It takes the steps' times from the digest, or watches the run with --follow.",
    .advice = "See whether the job is alive. If it is, look for a worker that waits on the others, or for a "
              "stuck data loader.",
    .is_fact = true,
    .occasion = TRC_WHEN_FOLLOWING,
    .parameters =
        (const trc_parameter[]){
            {"threshold", TRC_NUMBER, 1800, "The longest silence, in seconds", NULL},
            {"stop_training_on_fire", TRC_FLAG, 0, "SageMaker's, with no effect", NULL},
            {"training_job_name_prefix", TRC_WORD, TRC_UNSET, "SageMaker's, with no effect", NULL},
            {0}},
    .examine = examine,
};
