/* Works out what each tensor is. */
#ifndef TRC_FIND_MEANINGS_H
#define TRC_FIND_MEANINGS_H

#include "catalog/meaning.h"

/* Takes what the recorder said, and leaves the rest to guess.c. */
trc_status trc_meanings_find(const trc_trial *trial, trc_meanings *meanings);

/* The role alone, which needs no other tensor's. */
trc_role trc_role_find(const trc_trial *trial, uint32_t tensor);

/* Appends the tensors that the layer or op behind this one was given. */
trc_status trc_meanings_list_inputs(const trc_trial *trial, const trc_meanings *meanings, uint32_t tensor,
                                    trc_ids *inputs);

#endif
