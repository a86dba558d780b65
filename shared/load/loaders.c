#include "load/loaders.h"

#include "load/excerpt/loader.h"
#include "load/smdebug/loader.h"
#include "load/tensorboard/loader.h"
#include "load/tfdbg/loader.h"

#include <string.h>

/* A dump often lies in a log's folder, and then is the run. */
const trc_loader *const trc_loaders[] = {&trc_smdebug_loader, &trc_tfdbg_loader, &trc_tensorboard_loader,
                                         &trc_excerpt_loader, NULL};

const char trc_other_formats[] = "TensorBoard or tfdbg event files";

trc_match trc_match_loader(size_t first, const char *folder, const trc_reply *listing,
                           const trc_loader **loader) {
    trc_match best = TRC_NO_MATCH;
    for (const trc_loader *const *each = trc_loaders + first; *each != NULL && best != TRC_WHOLE_MATCH;
         each++) {
        const trc_match match = (*each)->match(folder, listing);
        if (match > best) {
            best = match;
            *loader = *each;
        }
    }
    return best;
}

const trc_loader *trc_loader_of(const trc_trial *trial) {
    return trial->loader != NULL ? trial->loader : trc_loaders[0];
}

const trc_loader *trc_loader_named(const char *name) {
    for (const trc_loader *const *each = trc_loaders; *each != NULL; each++)
        if (strcmp((*each)->name, name) == 0)
            return *each;
    return trc_loaders[0];
}

uint32_t trc_run_fingerprint(const trc_trial *trial) {
    const uint64_t whole[] = {trial->replacements, trial->ended, trial->catalog.parts.count,
                              trial->catalog.tensors.count};
    return trc_crc32c_extend(&trial->crc, 0, (const uint8_t *)whole, sizeof whole) +
           trc_loader_of(trial)->fingerprint(trial);
}

trc_status trc_note_loader_problems(const trc_trial *trial, trc_problems *problems) {
    const trc_loader *loader = trc_loader_of(trial);
    return loader->note_problems != NULL ? loader->note_problems(trial, problems) : TRC_OK;
}
