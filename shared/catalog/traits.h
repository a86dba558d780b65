/* What a run's files can tell, and what to call them. Its loader says; queries and rules go by this, and
 * never by the format. */
#ifndef TRC_TRAITS_H
#define TRC_TRAITS_H

#include <stdbool.h>

typedef struct {
    /* Steps */
    bool has_end_marker;       /* without one, a run that is not being followed is taken as over */
    bool has_incomplete_steps; /* a step can be seen before all of it has been written */
    /* A recorder counted them, from 0 and one for each batch. Otherwise each tensor has whatever numbers the
     * script gave it, and only the clock orders one tensor against another. */
    bool has_common_steps;
    bool evaluates_by_batch; /* an EVAL step is one batch, and not a whole evaluation */

    /* Tensors */
    bool has_collections; /* which, like a stated role, say more of a tensor than its name does */
    /* Hooks took them from the forward and the backward pass. So a tensor's role and order tell where in its
     * step it was, and what a step lacks is worth telling. */
    bool observes_passes;
    bool traces_ops; /* each is the output of an op: see op_trace.h */

    /* For messages */
    const char *noun;               /* "trial" */
    const char *if_no_steps;        /* a remedy */
    const char *how_to_keep_values; /* or NULL */
} trc_run_traits;

#endif
