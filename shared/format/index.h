/* An index file: where one worker's records of one step lie. */
#ifndef TRC_INDEX_H
#define TRC_INDEX_H

#include "base/json.h"
#include "format/mode.h"
#include "tensor/dtype.h"

typedef struct {
    const char *name;
    uint64_t offset, size; /* of the whole record, framing included */
} trc_index_record;

typedef struct {
    const char *name;
    trc_shape shape;
} trc_index_shape;

/* All zeros is the empty index. It owns its arrays; its texts belong to `document` or to the caller. */
typedef struct {
    trc_mode mode;
    int64_t mode_step;
    const char *events_path;
    TRC_ARRAY(trc_index_record) records; /* in order of writing */
    TRC_ARRAY(trc_index_shape) shapes;   /* saved in place of values */
    cJSON *document;
} trc_index;

/* The caller frees *text with cJSON_free. */
trc_status trc_index_encode(const trc_index *index, char **text);

/* The caller releases `index`, after a failure too. */
trc_status trc_index_decode(const uint8_t *bytes, size_t size, trc_index *index, trc_error *error);

void trc_index_release(trc_index *index);

#endif
