/* Writing files into a trial's folder so that a reader never sees half of one. */
#ifndef TRC_FOLDER_H
#define TRC_FOLDER_H

#include "base/status.h"
#include "format/paths.h"

#include <stddef.h>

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

/* Makes an empty file, if there is none. */
trc_status trc_folder_touch(const trc_folder *folder, const char *path, trc_error *error);

#endif
