/* All that is guessed from tensors' names and collections, for what their recorder did not say: in smdebug's
 * trials, logs and dumps, and of the numbers that a script logs under names of its own. */
#ifndef TRC_GUESS_H
#define TRC_GUESS_H

#include "catalog/meaning.h"

/* For find_meanings.c. `said` is TRC_ROLE_OTHER if no role was. */
trc_role trc_guess_role(const trc_trial *trial, uint32_t tensor, trc_role said);
trc_status trc_guess_the_rest(const trc_trial *trial, trc_meanings *meanings);
bool trc_guess_is_input(const trc_trial *trial, uint32_t input, uint32_t output);

/* Adds the traits that a logged number's name suggests. */
void trc_guess_number(trc_meaning *self, const char *name);

/* For a recorder or a loader, which has only a number's name. */
trc_role trc_guess_role_of_number(const char *name, trc_role otherwise);
trc_mode trc_guess_mode(const char *name); /* TRC_GLOBAL if it suggests none */
bool trc_guess_is_about_loss(const char *name);
bool trc_guess_counts_epochs(const char *name);

#endif
