/* What the name of a logged number says of its part in training. A word ends at punctuation and at a
 * capital, so "Loss/train", "TrainLoss" and "Training loss (epoch)" are all understood. */
#ifndef TRC_LOSS_NAMES_H
#define TRC_LOSS_NAMES_H

#include <stdbool.h>

/* The losses are in the order in which they are preferred as a measure of progress. */
typedef enum {
    TRC_NO_LOSS,
    TRC_TOTAL_LOSS,      /* what is minimised, under any of its names */
    TRC_PARTIAL_LOSS,    /* one term of that, or an error such as "rmse" */
    TRC_PENALTY,         /* a term that may well rise as the model learns, such as a KL divergence */
    TRC_VALIDATION_LOSS, /* one point for each evaluation */
    TRC_LOSS_WEIGHT,     /* what a term is multiplied by */
} trc_loss_kind;

/* More numbers than this with such names are something else, like each layer's weights. */
enum { TRC_MOST_LOSS_WEIGHTS = 16 };

trc_loss_kind trc_loss_kind_of(const char *name);

/* `words` are in lower case, with a space before and after each. */
bool trc_name_has_any(const char *name, const char *words);

/* Whether a weight such as "aux_weight" is named after a loss such as "train/aux_loss". */
bool trc_name_is_weight_of(const char *weight, const char *loss);

/* Whether only reinforcement learning or a GAN logs such a number. */
bool trc_name_is_of_game(const char *name, bool is_loss);

#endif
