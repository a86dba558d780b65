#include "check/non_finite/unlogged_nan.h"

#include "load/tensorboard/loader.h"

#include <inttypes.h>
#include <stdio.h>

void trc_tell_of_unlogged_nan(trc_job *job) {
    const trc_unlogged_nan *unlogged = trc_unlogged_nan_of(job->trial);
    if (unlogged == NULL)
        return;
    const trc_catalog *catalog = &job->trial->catalog;
    trc_phrase tag;
    snprintf(tag.text, sizeof tag.text, TRC_RAY_TAG_PREFIX "%s", unlogged->name);
    const trc_step_part *part = trc_catalog_find_part(catalog, unlogged->step, job->scope.worker);
    trc_fire(job, TRC_FINDING(trc_names_find(&catalog->tensor_names, tag.text), part, TRC_UNSET, TRC_UNSET),
             "%s has been NaN since step %" PRId64 ".", tag.text, unlogged->step);
    trc_detail(job, "That is in " TRC_RAY_RESULTS
                    ". Ray Tune leaves NaN out of its log, so the curve only stops.");
    trc_advise(job, "Run it again under trialscope.watch, which names the layer.");
}
