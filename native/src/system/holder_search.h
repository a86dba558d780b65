/* Finding out who holds a lease, and whether that process still runs. See format/holder.h. */
#ifndef TRC_HOLDER_SEARCH_H
#define TRC_HOLDER_SEARCH_H

#include "format/holder.h"
#include "system/folder.h"

/* One look at a file. */
typedef struct {
    bool exists, is_locked, is_held_here;
    size_t size;
    uint8_t bytes[TRC_MAX_LEASE_SIZE];
} trc_sighting;

/* Gives 0 or an errno value. It opens the file anew, which is what makes NFS ask its server. */
int trc_sight(const trc_folder *folder, const char *path, trc_sighting *sighting);
bool trc_sightings_agree(const trc_sighting *left, const trc_sighting *right);

typedef struct {
    trc_holder holder;
    trc_holder_state state; /* unknown for one that is silent: it has died, or else is suspended */
    bool is_only_locked;    /* it counts as alive for its lock alone, which may outlast its machine */
    trc_sighting last;
} trc_finding;

/* If it `waits`, it watches the file for as long as it takes, which is several seconds at most. */
trc_status trc_find_holder(const trc_folder *folder, const char *path, bool waits, trc_finding *found,
                           trc_error *error);

/* This process, as it would hold a lease in that folder. */
trc_holder trc_holder_for(const trc_folder *folder);

#endif
