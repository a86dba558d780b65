/* A step, as a message about a trial's files names it. */
#ifndef TRC_STEP_WORDS_H
#define TRC_STEP_WORDS_H

#include "format/mode.h"

typedef struct {
    char text[80];
} trc_step_words;

/* Its user counts within the mode, and its files are named by the global step, so it gives both if they
 * differ. */
trc_step_words trc_step_in_words(trc_step step);

#endif
