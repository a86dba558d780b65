/* The files of settings that trainers leave beside a log. */
#ifndef TRC_SIDE_FILES_H
#define TRC_SIDE_FILES_H

#include "fetch/query.h"

/* What "trialscope pack" puts beside a log. It stands for every other source. */
#define TRC_PACKED_HYPERPARAMETERS "trialscope-hyperparameters.json"

/* In order of precedence. Those from TRC_FIRST_GENERIC_FILE on are of no known writer. */
enum { TRC_PACKED_FILE, TRC_LIGHTNING_FILE, TRC_RAY_FILE, TRC_FIRST_GENERIC_FILE };
enum { TRC_SIDE_FILE_COUNT = 12, TRC_HYDRA_FILE = TRC_SIDE_FILE_COUNT - 1 };

/* A bit for each. */
typedef uint32_t trc_side_file_set;

/* Those that mark a folder as made for a single job. */
#define TRC_FILES_OF_ONE_JOB (1U << TRC_PACKED_FILE | 1U << TRC_HYDRA_FILE)

/* What is in the folder where the log begins, and what is in the run's. They may be the same. */
typedef struct {
    const char *folder; /* of the first, from the run's on */
    trc_side_file_set in_folder, at_top;
} trc_listed_files;

/* All zeros is a file that is not there. */
typedef struct {
    cJSON *settings; /* an object, or NULL */
    char *fault;     /* why it could not be read, or NULL */
    char *path;      /* if it has a fault */
    uint32_t crc;
} trc_side_file;

typedef struct {
    trc_side_file items[TRC_SIDE_FILE_COUNT];
} trc_side_files;

trc_side_file_set trc_side_files_listed(const trc_reply *listing);

/* Has `query` read those that are listed, and forgets the others. */
trc_status trc_side_files_read(trc_side_files *files, trc_listed_files listed, trc_query *query);

trc_status trc_side_files_note_problems(const trc_side_files *files, trc_problems *problems);

/* Such a file's problem costs a run nothing that a rule reads. */
bool trc_is_side_file(const char *path);

void trc_side_files_release(trc_side_files *files);

#endif
