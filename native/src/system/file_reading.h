/* Reading files and folders. Each function appends to `out` and returns 0, or returns an errno value.
 * `path` starts from the folder `base`, which may be AT_FDCWD. */
#ifndef TRC_FILE_READING_H
#define TRC_FILE_READING_H

#include "base/array.h"

/* Each name ends with NUL, and a folder's with '/' before that. */
int trc_list_folder(int base, const char *path, trc_bytes *out);

/* Up to `size` bytes. */
int trc_read_file(int base, const char *path, uint64_t offset, uint64_t size, trc_bytes *out);

/* As a little-endian u64. */
int trc_read_file_size(int base, const char *path, trc_bytes *out);

#endif
