/* Names as words, for guess.c. A word ends at punctuation and at a capital, so "Loss/train", "TrainLoss" and
 * "Training loss (epoch)" are all understood. A list is in lower case, with a space before and after each
 * word. */
#ifndef TRC_WORDS_H
#define TRC_WORDS_H

#include <stdbool.h>

bool trc_words_have_any(const char *name, const char *list);
bool trc_words_are_all_in(const char *name, const char *list);

/* Whether the two names have a word in common that is not in the list. */
bool trc_words_are_shared(const char *name, const char *other, const char *list);

#endif
