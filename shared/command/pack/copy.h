/* What may be handed on of one run. */
#ifndef TRC_PACK_COPY_H
#define TRC_PACK_COPY_H

#include "command/framework/runs.h"
#include "command/pack/own_files.h"
#include "command/pack/without_data.h"
#include "load/common/loader.h"

/* It must stay where it is. */
typedef struct {
    trc_picked_run *picked;
    const trc_loader *loader;
    bool has_data, has_command_line;
    trc_source *original; /* findings are of this */
    trc_source *shared;   /* NULL until the copy has been made */
    trc_copy_outcome outcome;
    /* Private */
    trc_own_files own;
    trc_overlay overlay;
} trc_run_copy;

/* Opens the original. `copy` is all zeros, and the caller releases it and `run` whatever this returns. */
trc_status trc_run_copy_open(trc_picked_run *picked, trc_run_copy *copy, trc_reader *run);

/* It may give `original` a digest, and so change it. */
trc_status trc_run_copy_make(trc_run_copy *copy, trc_reader *run);

void trc_run_copy_release(trc_run_copy *copy);

/* For a run that fails among several. It is told of, and sets the exit status, and the rest go on. */
trc_status trc_pack_pass_over(const trc_picked *picked, trc_status status);

#endif
