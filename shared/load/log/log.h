/* What is kept of a log: a run in files of records that only grow, and have no index. */
#ifndef TRC_LOG_H
#define TRC_LOG_H

#include "load/common/loader.h"

/* Bytes that a refresh reads again, to see that the file is still the same one. */
typedef struct {
    uint64_t offset;
    uint32_t size, crc;
} trc_log_mark;

/* All zeros is a file that has not been read. */
typedef struct {
    uint32_t group;    /* see trc_log_load_add_file */
    uint64_t read_to;  /* the end of its last sound record */
    trc_log_mark tail; /* which ends there */
    TRC_ARRAY(trc_log_mark) damage;
    uint32_t first_crc, last_crc; /* of its records, which hold their times */
    bool ends_in_damage;
    trc_record_counts records;
} trc_log_file;

/* The trial's loader state, or the first member of that. */
typedef struct {
    TRC_ARRAY(trc_log_file) files; /* by their ids in the catalog */
} trc_log;

static inline trc_log *trc_log_of(const trc_trial *trial) {
    return trial->loader_state;
}

/* Frees `log` itself too. */
void trc_log_free(void *log);

/* For a loader's row. */
uint32_t trc_log_fingerprint(const trc_trial *trial);
void trc_log_add_info(const trc_trial *trial, trc_json *info);

#endif
