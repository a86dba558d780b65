/* Loads a log, for any format whose files are records: it reads what is new, and notices files that have
 * changed. The format says which files there are, and takes their records. */
#ifndef TRC_LOG_LOADER_H
#define TRC_LOG_LOADER_H

#include "load/log/record_stream.h"

typedef struct trc_log_load trc_log_load;

typedef struct {
    const trc_loader *loader;
    size_t load_size, state_size; /* of its own structs, which begin with a trc_log_load and a trc_log */
    void (*free_state)(void *state);
    bool is_resumable; /* otherwise all is read again whenever a file has grown */

    /* Takes the folder's listing, and may add tasks. Once those are done, `add_files` (optional) has the last
     * chance to add a file. */
    trc_status (*take_listing)(trc_log_load *load, const trc_reply *listing);
    trc_status (*add_files)(trc_log_load *load);
    /* Before any record is read. It is called again, with a new query.trial, after starting over. */
    trc_status (*begin)(trc_log_load *load);
    void (*begin_file)(trc_log_load *load, uint32_t file); /* optional */
    /* As a trc_record_taker does. */
    trc_status (*take)(trc_log_load *load, const trc_log_record *record, trc_error *phrase);
    void (*skim)(void *load, trc_sound_records *records); /* optional */
    trc_status (*finish)(trc_log_load *load);
    void (*release)(trc_log_load *load);
} trc_log_format;

typedef struct {
    const char *path;
    uint32_t group, file;
} trc_listed_file;

struct trc_log_load {
    trc_query query;
    size_t known_count; /* of the files that an earlier load has read */
    /* Private */
    const trc_log_format *format;
    trc_query_phase *explain_no_run;
    trc_trial *replaced; /* while starting over; query.trial is then the load's own */
    trc_names paths;
    TRC_ARRAY(trc_listed_file) listed; /* by path, until they are sorted for reading */
    size_t next_listed;
    bool *has_grown; /* by the files that were known */
    bool is_half_read;
};

/* For a loader's `load`. */
trc_status trc_log_load_start(const trc_log_format *format, trc_trial *trial, trc_load_options options,
                              const trc_reply *listing, trc_query **query);

/* Files are read group by group, and within one in the order of their paths. Copies `path`. */
trc_status trc_log_load_add_file(trc_log_load *load, const char *path, uint32_t group);

#endif
