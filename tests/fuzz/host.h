/* Asks the reader about a folder in memory, as the JavaScript host would. */
#ifndef FUZZ_HOST_H
#define FUZZ_HOST_H

#include "api/call.h"
#include "folder.h"

typedef struct {
    fuzz_folder *folder;
    trc_trial *trial;
    cJSON *answer; /* of the last call; NULL if that failed */
    trc_bytes bytes;
} fuzz_host;

/* False if the folder cannot be loaded. The caller closes `host` either way. */
bool fuzz_open(fuzz_host *host, fuzz_folder *folder);

/* These give host->answer. */
cJSON *fuzz_call(fuzz_host *host, trc_span request);
cJSON *fuzz_ask_with(fuzz_host *host, const char *method, cJSON *arguments, trc_span payload);
__attribute__((format(printf, 3, 4))) cJSON *fuzz_ask(fuzz_host *host, const char *method,
                                                      const char *members, ...);

/* Serves a query to its end. It stays the caller's. */
trc_status fuzz_run(const fuzz_host *host, trc_query *query);

/* Takes the last answer, which the caller then deletes. */
cJSON *fuzz_take_answer(fuzz_host *host);

/* Of the last answer's columns. NaN past their end. */
double fuzz_cell(const fuzz_host *host, size_t index);

/* Goes on to the report, and renders it, if the last answer was the first turn of the check `request`. */
void fuzz_finish_check(fuzz_host *host, cJSON *request);

void fuzz_close(fuzz_host *host);

#endif
