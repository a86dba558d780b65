#include "load/smdebug/match.h"

#include "base/text.h"

#include <string.h>

static const char *const TRIAL_FOLDERS[] = {TRC_EVENTS_FOLDER, TRC_INDEX_FOLDER, TRC_COLLECTIONS_FOLDER,
                                            TRC_DIGEST_FOLDER};

static bool is_trial_folder(const char *name) {
    for (size_t i = 0; i < TRC_COUNT_OF(TRIAL_FOLDERS); i++)
        if (strcmp(name, TRIAL_FOLDERS[i]) == 0)
            return true;
    return false;
}

/* One name proves little: many projects have an events/ or a collections/. */
trc_match trc_smdebug_match(const char *folder, const trc_reply *listing) {
    (void)folder;
    size_t signs = 0;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        signs += is_trial_folder(name) || strcmp(name, TRC_END_MARKER) == 0;
    if (signs == 0)
        return TRC_NO_MATCH;
    return signs == 1 ? TRC_WEAK_MATCH : TRC_WHOLE_MATCH;
}

bool trc_smdebug_shows_run_above(const char *folder_name, const trc_reply *listing) {
    const bool is_digest = strcmp(folder_name, TRC_DIGEST_FOLDER) == 0;
    int64_t number = 0;
    size_t cursor = 0;
    if (!is_trial_folder(folder_name))
        return false;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        if (is_digest ? strcmp(name, trc_text_after(TRC_DIGEST_WORKERS_FOLDER, TRC_DIGEST_FOLDER)) == 0
                      : name[0] == '0' && trc_parse_numbered_folder(name, &number))
            return true;
    return false;
}
