/* An open trial: everything that the reader has learned about it so far. Use it from one thread. */
#ifndef TRC_TRIAL_H
#define TRC_TRIAL_H

#include "format/collections.h"
#include "format/crc32c.h"
#include "trial/catalog.h"
#include "trial/problems.h"

/* How far the loader has come with a file of records, so that a refresh reads only what is new. */
typedef enum { TRC_FILE_UNREAD, TRC_FILE_SCANNED, TRC_FILE_INDEXED } trc_file_progress;

/* What tells this run from one that later replaces it, or that resumes it and overwrites its last steps. */
typedef struct {
    size_t listed_count; /* of index files and step folders, which a run only adds to */
    bool has_start, has_changed;
    uint32_t file;     /* of the latest step */
    uint8_t start[32]; /* of that file, where its first record's time is */
} trc_run_identity;

typedef struct {
    char *location; /* what messages call the trial: a path or a URL */
    bool ended;
    trc_run_identity identity;
    trc_crc32c crc;
    trc_catalog catalog;
    trc_collections collections;
    trc_problems problems;
    trc_names seen_files;
    TRC_ARRAY(trc_file_progress) seen_file_progress;
} trc_trial;

/* An empty trial, for a loader to fill. Copies `location`. NULL when out of memory. */
trc_trial *trc_trial_new(const char *location);

void trc_trial_free(trc_trial *trial); /* accepts NULL */

/* Swaps the contents of two trials. */
void trc_trial_exchange(trc_trial *a, trc_trial *b);

/* How many workers write each step: as the collections files say, or else as many as have been seen. */
int64_t trc_trial_worker_count(const trc_trial *trial);

trc_file_progress trc_trial_file_progress(const trc_trial *trial, const char *path);
trc_status trc_trial_set_file_progress(trc_trial *trial, const char *path, trc_file_progress progress);

#endif
