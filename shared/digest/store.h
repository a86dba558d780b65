/* The files of a trial, as a host lends them to the code that keeps a digest. Paths are inside the trial. */
#ifndef TRC_STORE_H
#define TRC_STORE_H

#include "base/array.h"

typedef struct trc_store trc_store;

/* The first member of a host's own struct. */
struct trc_store {
    /* Replaces the content of `out` with up to `size` bytes. A file that is missing has none. */
    trc_status (*read)(trc_store *store, const char *path, uint64_t offset, size_t size, trc_bytes *out,
                       trc_error *error);
    /* Creates the file and its folders as needed. */
    trc_status (*append)(trc_store *store, const char *path, trc_span bytes, trc_error *error);
    /* At one stroke, and in place of any file at `to`. */
    trc_status (*rename)(trc_store *store, const char *from, const char *to, trc_error *error);
    void (*remove)(trc_store *store, const char *path);
};

#endif
