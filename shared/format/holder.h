/* A lease's file, which names the process that holds it, and how to tell whether that still runs.
 *
 * A shared disk may keep locks local to a machine, or have none, and its machines' clocks differ. So a holder
 * also changes its file at every beat, and an onlooker counts its own looks at that. */
#ifndef TRC_HOLDER_H
#define TRC_HOLDER_H

#include "base/array.h"
#include "format/paths.h"

#define TRC_LEASES_FOLDER "locks/"
#define TRC_INDEX_LOCK "index.lock"

enum {
    TRC_BEAT_MS = 1000,
    TRC_LOOK_MS = 100,
    TRC_LOOKS_AT_SILENCE = 60, /* after which a holder that has not beaten is given up */
    TRC_MAX_LEASE_SIZE = 8192,
};

typedef struct {
    char host[256];
    char machine[384]; /* equal for processes that can see each other in /proc; or "" */
    char folder[1024]; /* where the lease was taken, since a copy of its file is not held */
    int64_t process, started;
    int64_t serial; /* tells one process's leases apart */
    bool keeps_digest;
} trc_holder;

trc_path trc_path_of_lease(const char *worker);

/* The first line of a lease's file, with its end. The beat follows. */
trc_status trc_holder_encode(const trc_holder *holder, trc_bytes *line);

/* TRC_DAMAGED comes with no message, and leaves a holder on "an unknown host". */
trc_status trc_holder_decode(trc_span file, trc_holder *holder);

/* The first line of a lease's file. */
trc_span trc_holder_line(trc_span file);

typedef struct trc_onlooker trc_onlooker;

/* The first member of a host's own struct. */
struct trc_onlooker {
    /* Gives the start of a file under /proc as text; or TRC_NOT_FOUND, or another failure. */
    trc_status (*read)(trc_onlooker *onlooker, const char *path, char *text, size_t size);
    bool (*is_this_folder)(trc_onlooker *onlooker, const char *path);
    trc_holder self;
};

/* Fills in `self`. `process_space` is the inode of /proc/self/ns/pid, or 0 where there is none. */
void trc_onlooker_identify(trc_onlooker *onlooker, const char *host, int64_t user, int64_t process_space);

bool trc_onlooker_is(const trc_onlooker *onlooker, const trc_holder *holder);

typedef enum { TRC_HOLDER_UNKNOWN, TRC_HOLDER_ALIVE, TRC_HOLDER_GONE } trc_holder_state;

/* What the table of processes proves, which is nothing of another machine's. */
trc_holder_state trc_onlooker_judge(trc_onlooker *onlooker, const trc_holder *holder);

#endif
