/* A trial that a subcommand has open, and the calls of api/call.h on it, each run to its end. */
#ifndef TRC_READER_H
#define TRC_READER_H

#include "api/call.h"
#include "command/framework/progress.h"
#include "command/framework/source.h"

/* Failures are told in command->error. */
typedef struct {
    trc_command *command;
    trc_source *source;
    trc_trial *trial;
    trc_progress *progress; /* optional; while it is set, it shows the reads of each call */
} trc_reader;

/* Reads nothing. `source` is borrowed, and is NULL for methods that need no trial. The caller releases
 * `reader` whatever this and trc_reader_open return. */
trc_status trc_reader_new(trc_command *command, trc_source *source, trc_reader *reader);

/* The same, and then loads the trial, as of --attempt if that was given. */
trc_status trc_reader_open(trc_command *command, trc_source *source, trc_reader *reader);
void trc_reader_release(trc_reader *reader);

/* All zeros is empty. Release it before its reader. */
typedef struct {
    cJSON *json;
    trc_span bytes;
    trc_call call;
} trc_answer;

/* As in TRC_ASK(reader, &answer, "series", {"name", .text = name}). It releases what `answer` held.
 * `answer` may be NULL. With no arguments, give {0}. */
#define TRC_ASK(reader, answer, method, ...)                                                                 \
    trc_reader_ask((reader), (const trc_argument[]){{"method", .text = (method)}, __VA_ARGS__, {0}}, (answer))

/* The arguments for --mode and --worker. */
#define TRC_SELECTION(command)                                                                               \
    {"mode", .json = trc_given((command), "mode")}, {                                                        \
        "worker", .json = trc_given((command), "worker")                                                     \
    }

trc_status trc_reader_ask(trc_reader *reader, const trc_argument *arguments, trc_answer *answer);
void trc_answer_release(trc_answer *answer);

typedef struct {
    const double *cells; /* NULL if the answer has no such column */
    size_t count;
} trc_answer_column;

trc_answer_column trc_answer_column_of(const trc_answer *answer, const char *name);

/* Calls a method of the subcommand's own. Unlike a bare query, it is tried again if the trial changes. */
trc_status trc_reader_call(trc_reader *reader, const trc_method *method);

/* Serves a query on reader->trial until it has its answer. It stays the caller's, and is not asked again. */
trc_status trc_reader_run(trc_reader *reader, trc_query *query);

#endif
