/* What a load has seen of a run's files, in a few bytes each. They tell whether the run has changed, with no
 * need to keep it open: a load that would get the same replies would make the same of them. */
#ifndef TRC_MARKS_H
#define TRC_MARKS_H

#include "fetch/query.h"

/* A request to make again, and the reply that means no change. */
typedef struct {
    trc_request request; /* its path is the mark's own */
    trc_reply_outcome outcome;
    uint32_t crc;
} trc_mark;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_mark) list;
    size_t whole_file_count;
} trc_marks;

/* Keeps a mark of the reply, if it shows a folder's names, a file's end or a failure. */
trc_status trc_marks_note(trc_marks *marks, const trc_crc32c *crc, trc_request request,
                          const trc_reply *reply);

bool trc_mark_holds(const trc_mark *mark, const trc_crc32c *crc, const trc_reply *reply);

void trc_marks_release(trc_marks *marks);

#endif
