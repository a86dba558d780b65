/* What a loader is. Each input format has one, in a folder of its own, and a row in load/loaders.c. */
#ifndef TRC_LOADER_H
#define TRC_LOADER_H

#include "base/json.h"
#include "digest/store.h"
#include "fetch/query.h"

/* How surely a folder is a loader's run, by the names in it. */
typedef enum {
    TRC_NO_MATCH,
    TRC_WEAK_MATCH,  /* worth opening, though a search does not list it */
    TRC_MATCH,       /* it has the format's files, and may have other runs below it */
    TRC_WHOLE_MATCH, /* and all below it belongs to it */
} trc_match;

typedef enum {
    TRC_LOAD_AFRESH,   /* looks again at whatever had a problem */
    TRC_LOAD_FOR_RETRY /* for a query that wanted a reload: keeps the problems, and works around them */
} trc_load_kind;

typedef struct {
    trc_load_kind kind;
    trc_query_phase *explain_no_run; /* for a loader to end with, if the folder has nothing of its format */
    /* Only the default loader gets this, and calls it with the folder's listing. It may give the query a
     * successor, which then loads in its place. */
    trc_status (*hand_over)(trc_query *query, const trc_reply *listing);
} trc_load_options;

typedef struct {
    int64_t sound;
    int64_t unchecked; /* they are well formed, but have no checksum */
    int64_t damaged;
} trc_record_counts;

typedef enum { TRC_VERIFY_EVERYTHING, TRC_VERIFY_DIGEST } trc_verify_scope;

/* The first member of each query that verifies. What is wrong becomes the trial's problems. */
typedef struct {
    trc_query query;
    trc_record_counts counts;
} trc_verify_query;

typedef struct trc_loader trc_loader;

/* Queries are NULL when out of memory. */
struct trc_loader {
    const char *name; /* the "format" that `info` gives */
    const trc_run_traits *traits;

    /* `folder` is the path or the location of the folder that was listed. */
    trc_match (*match)(const char *folder, const trc_reply *listing);

    /* Makes a query that adds whatever is new in the folder, and so both opens and refreshes. It sets the
     * trial's loader and traits, and settles the catalog. If the trial is stale, or its state is another
     * loader's, it loads into a new one and exchanges them. The caller frees *query, after a failure too. The
     * default loader gets no listing, since it reads other files in the same round. */
    trc_status (*load)(trc_trial *trial, trc_load_options options, const trc_reply *listing,
                       trc_query **query);

    /* It stays the same for as long as the files that have been read do. */
    uint32_t (*fingerprint)(const trc_trial *trial);

    /* Reads everything, and holds it to its checksums. Gives a trc_verify_query. */
    trc_query *(*verify)(trc_trial *trial, trc_verify_scope scope);

    /* Completes "This file holds ...", for a copy that `pack` makes without the run's data. */
    const char *copy_holds;

    /* The rest are optional. */

    bool takes_digest;

    /* Looks for files that are missing or cut short, if loading would not have noticed. */
    trc_query_phase *check_files;

    /* Problems that are worked out when they are asked for, beside the trial's own. */
    trc_status (*note_problems)(const trc_trial *trial, trc_problems *problems);

    void (*add_info)(const trc_trial *trial, trc_json *info);

    /* Writes the files to an empty store, less the run's data. A loader that takes no digest needs it. */
    trc_query *(*copy_without_data)(trc_trial *trial, trc_store *store);

    /* For a search: whether a folder shows that the one above it is a run. Its name ends with '/'. */
    bool (*shows_run_above)(const char *name, const trc_reply *listing);
};

#endif
