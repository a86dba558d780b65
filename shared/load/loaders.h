/* Chooses the loader for a folder. */
#ifndef TRC_LOADERS_H
#define TRC_LOADERS_H

#include "load/common/loader.h"

/* It ends with NULL. The first is the default. */
extern const trc_loader *const trc_loaders[];

/* Completes "a folder with ...", for the others. */
extern const char trc_other_formats[];

/* The best match from that row of the table on; of equals, the first. *loader is left alone if none matches.
 */
trc_match trc_match_loader(size_t first, const char *folder, const trc_reply *listing,
                           const trc_loader **loader);

const trc_loader *trc_loader_of(const trc_trial *trial);

/* For whoever has only the "format" of an answer, such as a subcommand. The default, if none has the name. */
const trc_loader *trc_loader_named(const char *name);

/* It stays the same for as long as the files that have been read do. */
uint32_t trc_run_fingerprint(const trc_trial *trial);

/* Those that the loader works out when asked, beside the trial's own. */
trc_status trc_note_loader_problems(const trc_trial *trial, trc_problems *problems);

#endif
