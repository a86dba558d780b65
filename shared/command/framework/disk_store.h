/* A folder on disk, as the store that a digest is written to. */
#ifndef TRC_DISK_STORE_H
#define TRC_DISK_STORE_H

#include "command/framework/source.h"
#include "digest/store.h"

typedef struct {
    trc_store store;
    trc_location location; /* the same folder, to read */
} trc_disk_store;

/* The caller releases `disk` whatever this returns. All zeros may be released. */
trc_status trc_disk_store_open(trc_command *command, const char *folder, trc_disk_store *disk);
void trc_disk_store_release(trc_disk_store *disk);

#endif
