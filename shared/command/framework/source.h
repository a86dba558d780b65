/* Where a trial's bytes come from. A subcommand may wrap one source in another, to hide or record files. */
#ifndef TRC_SOURCE_H
#define TRC_SOURCE_H

#include "command/framework/command.h"

/* Takes the replies to a batch of requests, one by one and in order. */
typedef trc_status trc_receiver(void *context, size_t index, const trc_reply *reply);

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
    char *name;
    char *opened;    /* what the host was asked to open */
    char *folder;    /* inside that: "", or a path that ends with '/' */
    char *last_name; /* of what was opened, also where that was given as "." */
    bool is_on_disk; /* and so `opened` is a folder's path */
    char *only_file; /* or NULL. An event file stands for a folder that has nothing else. */
} trc_location;

/* The caller releases `location` whatever these return. `folder` has no last '/', and may be "". */
trc_status trc_location_open(trc_command *command, const char *given, trc_location *location);
trc_status trc_location_inside(const trc_location *outer, const char *folder, trc_location *location);
void trc_location_release(trc_location *location);

/* As opposed to a path, or a file:// URL. */
bool trc_is_address(const char *location);

/* Of a suffix such as ".zip" or ".tar.gz", in any case; or 0. */
size_t trc_archive_suffix_size(const char *name);

/* Hosts list a folder in any order, which would show in messages and in a packed page. */
trc_status trc_listing_sort(trc_bytes *listing);

/* One request. Replaces the content of `bytes` with that of the reply. */
trc_status trc_source_fetch(trc_source *source, trc_request request, trc_reply_outcome *outcome,
                            trc_bytes *bytes);

#endif
