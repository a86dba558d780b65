#include "format/step_words.h"

#include <inttypes.h>
#include <stdio.h>

trc_step_words trc_step_in_words(trc_step step) {
    trc_step_words words;
    if (!trc_mode_is_known(step.mode) || trc_step_number(step, step.mode) == step.global)
        snprintf(words.text, sizeof words.text, "step %" PRId64, step.global);
    else
        snprintf(words.text, sizeof words.text, "%s step %" PRId64 " (global step %" PRId64 ")",
                 trc_mode_name(step.mode), step.in_mode, step.global);
    return words;
}
