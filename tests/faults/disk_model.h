/* What a disk would hold of a folder after a power cut, if it kept no more than POSIX promises: a file's
 * bytes as of its last fsync, and a folder's names as of that folder's. The writer only ever appends to a
 * file. */
#ifndef TESTS_DISK_MODEL_H
#define TESTS_DISK_MODEL_H

#include <stdint.h>

/* Takes all that is now under `root` to be on the disk, as it is when the system has had half a minute. */
void disk_model_start(const char *root);
void disk_model_stop(void);

void disk_model_sync(int descriptor);

/* Makes at `path` what the disk holds. With no `luck` that is only what was synced. With a seed, each folder
 * may also have its latest names, and each file any part of its latest bytes. */
void disk_model_copy(const char *path, uint64_t *luck);

#endif
