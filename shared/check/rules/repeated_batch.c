#include "check/observed/repetition.h"

static bool has_fired(const trc_job *job) {
    return job->outcome.findings.count > 0;
}

/* One fault shows in several ways, so only the most telling is reported. */
static trc_status examine(trc_job *job) {
    trc_observations all;
    trc_trained_batches batches;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    TRC_TRY(trc_list_batches(job, all, &batches));
    trc_find_reset_seed(job, all, batches);
    if (!has_fired(job))
        trc_find_repeating_loader(job, all);
    if (!has_fired(job))
        TRC_TRY(trc_find_twin_rank(job, batches));
    if (!has_fired(job))
        trc_find_repeated_draw(job, batches);
    if (!has_fired(job))
        trc_find_stuck_batch(job, all, batches);
    return batches.count > 0 || has_fired(job) ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_repeated_batch = {
    .name = "RepeatedBatch",
    .trouble = "repeated data or random numbers",
    .summary = "steps, epochs, workers or ranks repeat the same data or the same random numbers",
    .why = "The model sees far less data than you think, while its training loss looks good.",
    .condition =
        "Batches and the states of random generators are compared by fingerprint. Full-batch training "
        "passes. It fires in any of these cases:\n"
        "- The global seed of PyTorch, numpy or Python is reset for 3 steps, which then draw the same "
        "numbers.\n"
        "- Two steps make their batch with the same random numbers. If the batches differ, it only warns.\n"
        "- A loader is started anew for 3 steps and gives its first batch, or the model ignores its new "
        "ones.\n"
        "- The first 10 steps each take the same eighth, or less, of a tensor. It only warns of a slice that "
        "is made once, or is up to a third, and of a loader's one batch that is kept.\n"
        "- A loader's workers give the same batches, or a shuffled epoch begins as the last one did, or a "
        "DistributedSampler stays at one epoch.\n"
        "- Two ranks of DDP or FSDP train on the same first 4 batches.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Seed once, before the loop, and give each step and each rank a batch of its own.",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("EvalLeak", "UnshuffledLabels", "Overfit", "Overtraining", "ClassImbalance",
                             TRC_POOR_LEARNING),
    .examine = examine,
};
