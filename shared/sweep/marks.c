#include "sweep/marks.h"

#include "base/text.h"
#include "format/record.h"

#include <stdlib.h>
#include <string.h>

/* Of a file of records, which only grows and ends in a checksum. Any other may be rewritten, so all of it
 * counts. */
enum { TAIL_SIZE = 64 };
/* A run with more has a file for each step. Those never change, and its listings show the new ones. */
enum { MOST_WHOLE_FILES = 64 };
enum { MOST_COMPARED = 256 };

static uint32_t crc_of(const trc_crc32c *crc, trc_span bytes) {
    return bytes.size > 0 ? trc_crc32c_extend(crc, 0, bytes.bytes, bytes.size) : 0;
}

/* A file's head is read, and then the file. */
static bool is_known(const trc_marks *marks, const trc_mark *mark) {
    for (size_t i = marks->list.count; i > 0 && marks->list.count - i < MOST_COMPARED; i--) {
        const trc_mark *other = &marks->list.items[i - 1];
        if (other->crc == mark->crc && other->outcome == mark->outcome &&
            other->request.kind == mark->request.kind && other->request.offset == mark->request.offset &&
            other->request.size == mark->request.size && strcmp(other->request.path, mark->request.path) == 0)
            return true;
    }
    return false;
}

trc_status trc_marks_note(trc_marks *marks, const trc_crc32c *crc, trc_request request,
                          const trc_reply *reply) {
    trc_span seen = trc_reply_span(reply);
    const bool is_whole = request.kind != TRC_REQUEST_LIST && request.size == TRC_TO_THE_END;
    if (is_whole && reply->outcome != TRC_REPLY_REFUSED && marks->whole_file_count++ >= MOST_WHOLE_FILES)
        return TRC_OK;
    if (request.kind == TRC_REQUEST_READ && reply->outcome != TRC_REPLY_TOO_LARGE) {
        if (!is_whole && seen.size >= request.size)
            return TRC_OK;
        if (seen.size > TAIL_SIZE &&
            (request.offset > 0 || trc_record_decode_header(crc, seen.bytes, &(uint64_t){0}))) {
            request.offset += seen.size - TAIL_SIZE;
            seen = (trc_span){seen.bytes + seen.size - TAIL_SIZE, TAIL_SIZE};
        }
        request.size = seen.size + 1; /* to see whether it has grown */
    }
    const trc_mark made = {request, reply->outcome, crc_of(crc, seen)};
    if (is_known(marks, &made))
        return TRC_OK;
    char *path = trc_text_copy(request.path);
    trc_mark *mark = path != NULL ? TRC_ARRAY_PUSH(&marks->list) : NULL;
    if (mark == NULL) {
        free(path);
        return TRC_NO_MEMORY;
    }
    *mark = made;
    mark->request.path = path;
    return TRC_OK;
}

bool trc_mark_holds(const trc_mark *mark, const trc_crc32c *crc, const trc_reply *reply) {
    const trc_span seen = trc_reply_span(reply);
    const bool is_read = mark->request.kind == TRC_REQUEST_READ && reply->outcome == TRC_REPLY_OK;
    return reply->outcome == mark->outcome && (!is_read || seen.size + 1 == mark->request.size) &&
           crc_of(crc, seen) == mark->crc;
}

void trc_marks_release(trc_marks *marks) {
    for (size_t i = 0; i < marks->list.count; i++)
        free((void *)marks->list.items[i].request.path);
    free(marks->list.items);
    *marks = (trc_marks){0};
}
