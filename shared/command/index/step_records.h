/* Makes the journal records of an update's steps, several at a time, and gives them in order. */
#ifndef TRC_STEP_RECORDS_H
#define TRC_STEP_RECORDS_H

#include "command/framework/reader.h"
#include "indexing/digest_update.h"

enum { TRC_STEPS_AT_ONCE = 8 };

/* Start from the first three and zeros. */
typedef struct {
    trc_reader *reader;
    const trc_digest_update *update;
    size_t threads; /* how many the host has started with "startJobs"; with 0, the reader does the work */

    size_t begun, given;  /* steps */
    trc_bytes replies;    /* of the threads */
    size_t replies_taken; /* bytes */
    trc_query *queries[TRC_STEPS_AT_ONCE];
    trc_status outcomes[TRC_STEPS_AT_ONCE];
} trc_step_records;

/* Both last until the next call. A step that cannot be read has the reason in place of a record. */
typedef struct {
    trc_span record;
    const char *failure;
} trc_step_outcome;

trc_status trc_step_records_next(trc_step_records *records, trc_step_outcome *outcome);
void trc_step_records_release(trc_step_records *records);

#endif
