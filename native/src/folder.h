/* Writing files into a trial's folder so that a reader never sees half of one. */
#ifndef TRC_FOLDER_H
#define TRC_FOLDER_H

#include "base/array.h"
#include "format/paths.h"

/* Read-only once open, so threads may share it. Held by descriptor: the program may change directory. */
typedef struct {
    int descriptor;
    char *path; /* for messages */
} trc_folder;

/* Creates the folder and its parents as needed. The caller closes `folder`, after a failure too. */
trc_status trc_folder_open(trc_folder *folder, const char *path, trc_error *error);
void trc_folder_close(trc_folder *folder);

bool trc_folder_has(const trc_folder *folder, const char *path);

/* How many names a subfolder has, hidden ones aside. */
size_t trc_folder_count(const trc_folder *folder, const char *subfolder);

/* A file being written, under a temporary name. */
typedef struct {
    const trc_folder *folder;
    trc_path path;
    int descriptor; /* -1 once published or discarded */
} trc_draft;

/* Creates the file's folders as needed. A failure of any of these discards the draft. */
trc_status trc_draft_open(trc_draft *draft, const trc_folder *folder, const char *path, trc_error *error);
trc_status trc_draft_append(trc_draft *draft, const void *bytes, size_t size, trc_error *error);
trc_status trc_draft_publish(trc_draft *draft, trc_error *error);
void trc_draft_discard(trc_draft *draft);

/* Fails with TRC_EXISTS if the file is there, or another process is writing it. */
trc_status trc_folder_write_new(const trc_folder *folder, const char *path, const char *text,
                                trc_error *error);

/* These two create the file's folders as needed, and the first the file too. */
trc_status trc_folder_append(const trc_folder *folder, const char *path, const void *bytes, size_t size,
                             trc_error *error);
trc_status trc_folder_move(const trc_folder *folder, const char *from, const char *to, trc_error *error);

void trc_folder_remove(const trc_folder *folder, const char *path);
void trc_folder_remove_if_empty(const trc_folder *folder, const char *subfolder);

/* Replaces the content of `out` with up to `size` bytes. A file that is missing has none. */
trc_status trc_folder_read(const trc_folder *folder, const char *path, uint64_t offset, size_t size,
                           trc_bytes *out, trc_error *error);

/* As trc_list_folder. */
trc_status trc_folder_list(const trc_folder *folder, const char *subfolder, trc_bytes *out, trc_error *error);

/* Takes a shared lock on the folder until it is closed, where the file system can. False if another has it
 * alone. */
bool trc_folder_share(const trc_folder *folder);

/* Creates a subfolder and locks it, where the file system can. Fails with TRC_EXISTS, and no message, if it
 * is locked. The caller passes *descriptor to trc_folder_unlock, after a failure too. */
trc_status trc_folder_lock(const trc_folder *folder, const char *subfolder, int *descriptor,
                           trc_error *error);
void trc_folder_unlock(int descriptor); /* accepts -1 */

#endif
