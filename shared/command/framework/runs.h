/* The runs that a subcommand is about: one trial, or those under a folder that --run picks. */
#ifndef TRC_COMMAND_RUNS_H
#define TRC_COMMAND_RUNS_H

#include "command/framework/reader.h"

typedef struct {
    char *name;
    const char *path;   /* from the folder searched; "" for that folder */
    const char *format; /* its loader's name */
    trc_location location;
} trc_picked_run;

typedef struct {
    trc_command *command;
    TRC_ARRAY(trc_picked_run) runs; /* at least one */
    /* The run to answer for as for any trial, or NULL. JSON has none for a folder, whose shape must not
     * change as that fills. */
    trc_picked_run *single;
    cJSON *found; /* a {path, format} for every run there, picked or not */
    cJSON *parts; /* the same for the folders that are part of one, if --run was given */
} trc_picked;

/* The caller releases `picked` whatever these return. */
trc_status trc_pick_runs(trc_command *command, const char *location, bool is_for_json, trc_picked *picked);

/* Sets picked->single, or fails. `who` is the subcommand or option that cannot do with several. */
trc_status trc_pick_one_run(trc_command *command, const char *location, const char *who, trc_picked *picked);

void trc_picked_release(trc_picked *picked);

typedef struct {
    /* Adds what it finds, as copies, to outcome->root. `run` is its name, or NULL for picked->single. */
    trc_status (*use)(trc_reader *reader, const char *run, trc_json *outcome, void *context);
    /* Optional. It is shown each outcome as that comes, an unreadable run's too. */
    void (*show)(trc_command *command, const cJSON *outcome, void *context);
    void *context;
    bool needs_all;
    trc_progress *progress; /* optional; it counts the runs */
} trc_run_visitor;

/* Opens each run in turn. `outcomes`, which may be NULL and must be all zeros, becomes the outcome of a
 * single run, or else {"runs": [{"run": name, ...}]}.
 *
 * Among several, one that cannot be read does not stop the rest: it is told of, its outcome has "error", and
 * the exit status is 2. One that lacks what is asked for is left out, unless all do or it `needs_all`. */
trc_status trc_visit_runs(trc_picked *picked, const trc_run_visitor *visitor, trc_json *outcomes);

#endif
