/* Where a trial's bytes come from. A subcommand may wrap one source in another, to hide or record files. */
#ifndef TRC_SOURCE_H
#define TRC_SOURCE_H

#include "command/framework/command.h"

typedef struct trc_source trc_source;

/* The first member of each kind of source. */
struct trc_source {
    const char *name; /* what messages call it */
    /* Stops at the first failure of `receive`. A request's path may die once it has had its reply. A fault of
     * one file is a reply, and only one of the whole source is a failure. */
    trc_status (*serve)(trc_source *source, const trc_request *requests, size_t count, trc_receiver *receive,
                        void *context);
};

/* A folder, an archive, a URL or an s3:// address that the host has opened, or a folder inside one. Failures
 * are told in command->error. */
typedef struct {
    trc_source source;
    trc_command *command;
    int handle;
    char *folder; /* inside what the host opened: "", or a path that ends with '/' */
    char *disk;   /* where that is a folder on disk, its path; otherwise NULL */
} trc_location;

/* The caller releases `location` whatever these return. `folder` has no last '/', and may be "". */
trc_status trc_location_open(trc_command *command, const char *given, trc_location *location);
trc_status trc_location_inside(const trc_location *outer, const char *folder, trc_location *location);
void trc_location_release(trc_location *location);

/* One request. Replaces the content of `bytes` with that of the reply. */
trc_status trc_source_fetch(trc_source *source, trc_request request, trc_reply_outcome *outcome,
                            trc_bytes *bytes);

#endif
