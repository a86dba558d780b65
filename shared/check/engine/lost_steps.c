#include "check/engine/lost_steps.h"

static bool has_lost_steps(const trc_trial *trial, const trc_worker_digest *digest) {
    const trc_loaded_journal *journal = &digest->journal;
    const bool is_cut_short = trial->ended && trc_worker_digest_is_open(digest);
    if (digest->has_unstored_rows && (journal->state != TRC_JOURNAL_SOUND || is_cut_short))
        return true;
    for (size_t i = 0; i < journal->manifest.segments.count; i++)
        if (digest->segments.items[i]->failure != NULL && !journal->manifest.segments.items[i].all_stored)
            return true;
    return false;
}

bool trc_has_lost_steps(const trc_trial *trial) {
    for (size_t worker = 0; worker < trial->digest.workers.count; worker++)
        if (has_lost_steps(trial, trial->digest.workers.items[worker]))
            return true;
    return false;
}
