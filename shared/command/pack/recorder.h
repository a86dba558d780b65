/* A source that keeps the replies of another, within a budget, for a report to replay. What it has kept stays
 * so, though the job goes on. wasm/src/sources/packed.ts reads them back. */
#ifndef TRC_PACK_RECORDER_H
#define TRC_PACK_RECORDER_H

#include "base/prose.h"
#include "command/framework/source.h"

typedef struct trc_recorded_file trc_recorded_file;

typedef struct {
    trc_source source;
    trc_source *origin;
    double budget;     /* about how many bytes the next two may take, once gzipped */
    trc_prose replies; /* JSON objects, with commas between them */
    trc_bytes pieces;  /* the bytes that those count, in their order */
    bool is_full;      /* which is why a request has failed */
    trc_names paths;
    TRC_ARRAY(trc_recorded_file) files; /* by the id of the path */
} trc_reply_recorder;

trc_reply_recorder trc_reply_recorder_of(trc_source *origin, double budget);
void trc_reply_recorder_release(trc_reply_recorder *recorder);

/* What counts against the budget. */
double trc_reply_recorder_size(const trc_reply_recorder *recorder);

/* Fails, and sets is_full, unless this many more bytes would fit. */
trc_status trc_reply_recorder_expect(trc_reply_recorder *recorder, uint64_t size);

typedef struct {
    size_t replies, pieces;
} trc_recorder_mark;

trc_recorder_mark trc_reply_recorder_mark(const trc_reply_recorder *recorder);

/* Forgets what it has kept since then, and clears is_full. */
void trc_reply_recorder_rewind(trc_reply_recorder *recorder, trc_recorder_mark mark);

#endif
