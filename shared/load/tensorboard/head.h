/* What the start of a folder's event files shows of how they were written. */
#ifndef TRC_TENSORBOARD_HEAD_H
#define TRC_TENSORBOARD_HEAD_H

#include "base/array.h"
#include "format/crc32c.h"

#include <stdbool.h>

/* As the loader's first read of a file, so that a host may serve both at once. */
enum { TRC_HEAD_SIZE = 64 << 10 };

typedef enum {
    TRC_BLANK_HEAD = 1,   /* a header, and at most the description of a sweep */
    TRC_LINE_HEAD = 2,    /* plain numbers under one tag, as add_scalars writes */
    TRC_RESULTS_HEAD = 4, /* a whole session and one value of each metric, as add_hparams writes */
    TRC_OTHER_HEAD = 8,
} trc_head_kind;

/* For each hyperparameter, a checksum of its name in the high half, and one with its value in the low. */
typedef TRC_ARRAY(uint64_t) trc_head_settings;

trc_status trc_head_settings_add(trc_head_settings *settings, const trc_head_settings *more);

/* Whether a name has two values. It sorts them. */
bool trc_head_settings_differ(trc_head_settings *settings);

void trc_head_settings_release(trc_head_settings *settings);

/* All zeros is no files. It does not depend on the order in which they are taken. */
typedef struct {
    unsigned kinds;
    char *tag;                  /* of the lines */
    trc_head_settings settings; /* of the results */
    bool has_numbers, has_loss;
} trc_log_head;

/* `bytes` are a file's first TRC_HEAD_SIZE, or all of it. */
trc_status trc_log_head_take(trc_log_head *head, const trc_crc32c *crc, trc_span bytes);

#endif
