/* Writing files into a trial's folder so that a reader never sees half of one. */
#ifndef TRC_FOLDER_H
#define TRC_FOLDER_H

#include "base/array.h"
#include "format/paths.h"

/* Read-only once open, so threads may share it. Held by descriptor: the program may change directory. */
typedef struct {
    int descriptor;
    char *path; /* for messages */
    bool syncs; /* each change is on the disk before its function returns */
} trc_folder;

/* Creates the folder and its parents as needed. The caller closes `folder`, after a failure too. */
trc_status trc_folder_open(trc_folder *folder, const char *path, bool syncs, trc_error *error);
void trc_folder_close(trc_folder *folder);

/* As openat, but it creates the folders on the way. Gives 0 or an errno value. */
int trc_folder_open_within(const trc_folder *folder, const char *path, int flags, int *descriptor);

trc_status trc_folder_has(const trc_folder *folder, const char *path, bool *has, trc_error *error);

/* How many names a subfolder has, hidden ones aside. */
trc_status trc_folder_count(const trc_folder *folder, const char *subfolder, size_t *count, trc_error *error);

/* Replaces the content of `out` with up to `size` bytes. A file that is missing has none. */
trc_status trc_folder_read(const trc_folder *folder, const char *path, uint64_t offset, size_t size,
                           trc_bytes *out, trc_error *error);

/* As trc_list_folder. */
trc_status trc_folder_list(const trc_folder *folder, const char *subfolder, trc_bytes *out, trc_error *error);

/* A file being written, under a temporary name. */
typedef struct {
    const trc_folder *folder;
    trc_path path;
    int descriptor; /* -1 once published or discarded */
    bool is_stale;  /* NFS lost hold of it, so it is worth writing again */
} trc_draft;

/* Creates the file's folders as needed. A failure of any of these discards the draft. */
trc_status trc_draft_open(trc_draft *draft, const trc_folder *folder, const char *path, trc_error *error);
trc_status trc_draft_append(trc_draft *draft, const void *bytes, size_t size, trc_error *error);
trc_status trc_draft_publish(trc_draft *draft, trc_error *error);
void trc_draft_discard(trc_draft *draft);

/* Fails with TRC_EXISTS if the file is there, or another process is writing it. */
trc_status trc_folder_write_new(const trc_folder *folder, const char *path, const char *text,
                                trc_error *error);

/* These create the file's folders as needed, and the first two the file too. A mark is an empty file. */
trc_status trc_folder_append(const trc_folder *folder, const char *path, trc_span bytes, trc_error *error);
trc_status trc_folder_mark(const trc_folder *folder, const char *path, trc_error *error);
trc_status trc_folder_move(const trc_folder *folder, const char *from, const char *to, trc_error *error);

/* A move that is synced in any folder, for a file that takes the place of older data. */
trc_status trc_folder_move_safely(const trc_folder *folder, const char *from, const char *to,
                                  trc_error *error);

/* A file that is missing is no failure. */
trc_status trc_folder_remove(const trc_folder *folder, const char *path, trc_error *error);
void trc_folder_remove_if_empty(const trc_folder *folder, const char *subfolder);

#endif
