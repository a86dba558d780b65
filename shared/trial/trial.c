#include "trial/trial.h"

#include "base/text.h"

#include <stdlib.h>

trc_trial *trc_trial_new(const char *location) {
    trc_trial *trial = calloc(1, sizeof *trial);
    if (trial == NULL)
        return NULL;
    trial->location = trc_text_copy(location);
    if (trial->location == NULL) {
        free(trial);
        return NULL;
    }
    trc_crc32c_init(&trial->crc);
    return trial;
}

void trc_trial_free(trc_trial *trial) {
    if (trial == NULL)
        return;
    trc_catalog_release(&trial->catalog);
    trc_collections_release(&trial->collections);
    trc_problems_release(&trial->problems);
    trc_names_release(&trial->seen_files);
    free(trial->seen_file_progress.items);
    free(trial->location);
    free(trial);
}

void trc_trial_exchange(trc_trial *a, trc_trial *b) {
    const trc_trial held = *a;
    *a = *b;
    *b = held;
}

int64_t trc_trial_worker_count(const trc_trial *trial) {
    const int64_t stated = trial->collections.worker_count;
    return stated > 0 ? stated : (int64_t)trial->catalog.workers.texts.count;
}

trc_file_progress trc_trial_file_progress(const trc_trial *trial, const char *path) {
    const uint32_t id = trc_names_find(&trial->seen_files, path);
    return id == TRC_NO_ID ? TRC_FILE_UNREAD : trial->seen_file_progress.items[id];
}

trc_status trc_trial_set_file_progress(trc_trial *trial, const char *path, trc_file_progress progress) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&trial->seen_files, &trial->seen_file_progress, path, &id));
    trial->seen_file_progress.items[id] = progress;
    return TRC_OK;
}
