/* A trial's folder, as the store that the digest writer writes to. */
#ifndef TRC_FOLDER_STORE_H
#define TRC_FOLDER_STORE_H

#include "digest/store.h"
#include "system/folder.h"

typedef struct {
    trc_store store;
    const trc_folder *folder;
} trc_folder_store;

/* `folder` must outlive it. */
trc_folder_store trc_folder_store_of(const trc_folder *folder);

#endif
