#include "load/smdebug/digest_problems.h"

#include "catalog/steps.h"
#include "format/step_words.h"

#include <inttypes.h>
#include <stdio.h>

#define RUN_INDEX "Run \"trialscope index\" on the trial"
#define REMEDY_DAMAGE                                                                                        \
    "Stored values are read in its place. Copy it again from where the job wrote it, or rebuild what they "  \
    "hold "                                                                                                  \
    "with \"trialscope index\"."

#define REMEDY_ONLY_COPY "Copy it again from where the job wrote it: some of what it holds is nowhere else."

/* Places, so that one file can have several problems. */
enum { PLACE_OF_ODD_FILES, PLACE_OF_STALENESS, PLACE_OF_LAG, PLACE_OF_EARLY_END };

static trc_status note_journal(const trc_worker_digest *digest, trc_problems *problems) {
    const trc_loaded_journal *journal = &digest->journal;
    const char *remedy = digest->has_unstored_rows ? REMEDY_ONLY_COPY : REMEDY_DAMAGE;
    const char *path = journal->steps.path.text;
    trc_error cause;
    switch (journal->state) {
    case TRC_JOURNAL_SKIPS_DAMAGE:
        return trc_problems_note(problems, path, TRC_WHOLE_FILE, "some of its steps are damaged", remedy);
    case TRC_JOURNAL_LACKS_MANIFEST:
        return trc_problems_note(problems, path, TRC_WHOLE_FILE,
                                 "its start is damaged or missing, so segments were looked for by name",
                                 REMEDY_DAMAGE);
    case TRC_JOURNAL_REFUSED:
        return trc_problems_note(problems, path, TRC_WHOLE_FILE, journal->steps.failure,
                                 journal->steps.is_refused ? TRC_REMEDY_REFUSED : TRC_REMEDY_COPY_AGAIN);
    case TRC_JOURNAL_TOO_NEW:
        trc_error_set(&cause, "it is of format version %" PRIu32 ", and this reader knows only %d",
                      journal->manifest.version, TRC_DIGEST_VERSION);
        return trc_problems_note(problems, path, TRC_WHOLE_FILE, cause.message,
                                 "Stored values are read in its place. Upgrade trialscope.");
    default:
        return TRC_OK;
    }
}

/* How many steps it lacks, and the first of them. What an open digest has yet to reach is not lacking. */
static size_t count_lag(const trc_trial *trial, const trc_worker_digest *digest, int64_t *first) {
    size_t count = 0;
    for (size_t i = 0; i < trial->catalog.parts.count; i++) {
        const trc_step_part *part = &trial->catalog.parts.items[i];
        if (part->worker != digest->journal.steps.worker || part->segment != TRC_NO_ID ||
            (!trial->ended && trc_worker_digest_awaits(digest, part)))
            continue;
        if (count++ == 0)
            *first = part->step.global;
    }
    return count;
}

typedef struct {
    char text[128];
} step_phrase;

static step_phrase name_steps(const trc_trial *trial, size_t count, int64_t first) {
    trc_step step;
    if (!trc_steps_find(trial, first, &step))
        step = (trc_step){first, first, TRC_GLOBAL};
    const trc_step_words words = trc_step_in_words(step);
    step_phrase phrase;
    if (count == 1)
        snprintf(phrase.text, sizeof phrase.text, "%s", words.text);
    else
        snprintf(phrase.text, sizeof phrase.text, "%zu steps, among them %s", count, words.text);
    return phrase;
}

static trc_status note_worker(const trc_trial *trial, const trc_worker_digest *digest,
                              trc_problems *problems) {
    TRC_TRY(note_journal(digest, problems));
    for (size_t i = 0; i < digest->journal.manifest.segments.count; i++) {
        const trc_loaded_segment *segment = digest->segments.items[i];
        const char *remedy =
            digest->journal.manifest.segments.items[i].all_stored ? REMEDY_DAMAGE : REMEDY_ONLY_COPY;
        if (segment->failure != NULL)
            TRC_TRY(trc_problems_note(problems, segment->path.text, TRC_WHOLE_FILE, segment->failure,
                                      segment->is_refused ? TRC_REMEDY_REFUSED : remedy));
    }
    const trc_path folder = trc_path_in_digest(digest->worker, "");
    trc_error cause;
    if (digest->odd_steps.count > 0) {
        trc_error_set(&cause, "the event files are not the ones that the job wrote, at %s",
                      name_steps(trial, digest->odd_steps.count, digest->odd_steps.items[0]).text);
        TRC_TRY(trc_problems_note(
            problems, folder.text, PLACE_OF_ODD_FILES, cause.message,
            "The job's own statistics are shown. Copy those files again from where it wrote them."));
    }
    const size_t stale_count = digest->stale_steps.count;
    if (stale_count > 0) {
        trc_error_set(&cause, "the digest no longer matches the event files at %s",
                      name_steps(trial, stale_count, digest->stale_steps.items[0]).text);
        return trc_problems_note(
            problems, folder.text, PLACE_OF_STALENESS, cause.message,
            "They are read in its place. If a job has written them again, run \"trialscope index\" on the "
            "trial. If not, they are damaged: copy them again.");
    }
    int64_t first = 0;
    const size_t lag = trc_worker_digest_is_whole(digest) ? count_lag(trial, digest, &first) : 0;
    if (lag > 0) {
        trc_error_set(&cause, "the digest lacks %s", name_steps(trial, lag, first).text);
        return trc_problems_note(problems, folder.text, PLACE_OF_LAG, cause.message,
                                 "The event files are read in its place. " RUN_INDEX " to extend it.");
    }
    const trc_manifest *manifest = &digest->journal.manifest;
    if (!trial->is_listed && manifest->indexed && manifest->whole_below < digest->last_step)
        return trc_problems_note(problems, folder.text, PLACE_OF_LAG,
                                 "the digest may lack steps, and the host lists no folders to find them in",
                                 RUN_INDEX " until it leaves out none, and copy digest/ to the host again.");
    if (trial->ended && trc_worker_digest_is_open(digest))
        return trc_problems_note(problems, folder.text, PLACE_OF_EARLY_END,
                                 "the run has ended but its digest has not, so the last steps may be missing",
                                 "Copy the folder again from where the job wrote it. If there is no more, "
                                 "\"trialscope index\" closes it.");
    return TRC_OK;
}

/* A job that has just started may have yet to write it. */
static bool is_any_off_roster(const trc_trial *trial) {
    for (size_t i = 0; i < trial->digest.workers.count; i++) {
        const trc_worker_digest *digest = trial->digest.workers.items[i];
        if (digest->journal.state == TRC_JOURNAL_SOUND && !digest->is_on_roster &&
            !trc_worker_digest_is_open(digest))
            return true;
    }
    return false;
}

trc_status trc_digest_note_problems(const trc_trial *trial, trc_problems *problems) {
    if (trial->digest.has_bad_roster || is_any_off_roster(trial))
        TRC_TRY(trc_problems_note(
            problems, TRC_ROSTER, TRC_WHOLE_FILE, "the file is damaged, missing, or short of a worker",
            "Only hosts that list no folders need it. " RUN_INDEX " to write it anew."));
    for (size_t i = 0; i < trial->digest.workers.count; i++) {
        const trc_worker_digest *digest = trial->digest.workers.items[i];
        if (digest->journal.state != TRC_JOURNAL_ABSENT)
            TRC_TRY(note_worker(trial, digest, problems));
        else if (digest->is_on_roster)
            TRC_TRY(trc_problems_note(problems, trc_path_in_digest(digest->worker, "").text, TRC_WHOLE_FILE,
                                      "this worker's digest is missing", REMEDY_DAMAGE));
    }
    return TRC_OK;
}
