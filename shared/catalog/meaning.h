/* What each tensor is. Rules, queries and hosts read it here, and never from a name. */
#ifndef TRC_MEANING_H
#define TRC_MEANING_H

#include "catalog/role.h"
#include "catalog/trial.h"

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

typedef enum {
    /* Of the forward pass */
    TRC_ENTERS_RELU,
    TRC_LEAVES_RELU,
    TRC_ENTERS_SIGMOID,
    TRC_LEAVES_SIGMOID,
    TRC_ENTERS_TANH,
    TRC_OF_WHOLE_MODEL, /* and not of one of its layers */
    TRC_CHANNELS_LAST,
    TRC_SHOWS_ORDER, /* its recorder writes in the order of execution */
    TRC_LABELS,
    TRC_PREDICTIONS,
    TRC_ENTERS_LOSS, /* what a loss compares with its labels. Any classes lie along axis 1 */
    TRC_LOGITS,      /* before a sigmoid */
    TRC_MASK,
    TRC_TOKEN_IDS,

    /* Of parameters and gradients */
    TRC_DIFFERS_BY_WORKER, /* a shard, or a running statistic that was recorded as a weight */
    TRC_SECOND_MOMENT,     /* Adam's running mean of a gradient's square */
    TRC_OF_BIAS,
    TRC_OF_ADDITION, /* a graph's gradient of a sum, which is a bias's in all but name */

    /* Of logged numbers */
    TRC_CURVE,
    TRC_HEADLINE,    /* the curve to show first */
    TRC_BOOKKEEPING, /* what a trainer logs about itself */
    TRC_OF_EVALUATION,
    TRC_PER_EPOCH,
    TRC_PER_BATCH,
    TRC_ACCURACY, /* of the first choice */
    TRC_NO_CROSS_ENTROPY,
    TRC_TIMING,
    TRC_ABOUT_GRADIENTS,
    TRC_TRAINABLE_COUNT,
    TRC_OF_GRAPH, /* which names all that is in the loss's scope after it, constants too */

    /* Of tree models */
    TRC_TREE_NODES,
    TRC_IMPORTANCE,
    TRC_SPLIT_COUNT, /* the importance that XGBoost calls "weight" */
    TRC_TRAITS,
} trc_trait;

typedef struct {
    trc_description said; /* by its recorder; the catalog owns the texts */
    trc_role role;
    trc_loss_kind loss_kind;
    uint64_t traits; /* a bit for each */

    /* Other tensors, or TRC_NO_ID */
    uint32_t of; /* that this is the gradient, state or update of, or that its op was applied to */
    uint32_t gradient, update_ratio, dead_units, loss_weight;

    /* The name to show, without the words that only tell its role or its data: "loss" for "val_loss". */
    trc_span stem;
} trc_meaning;

#define TRC_MEANING_OF_ROLE(of_role)                                                                         \
    ((trc_meaning){.said = TRC_NO_DESCRIPTION,                                                               \
                   .role = (of_role),                                                                        \
                   .of = TRC_NO_ID,                                                                          \
                   .gradient = TRC_NO_ID,                                                                    \
                   .update_ratio = TRC_NO_ID,                                                                \
                   .dead_units = TRC_NO_ID,                                                                  \
                   .loss_weight = TRC_NO_ID})

static inline bool trc_meaning_has(const trc_meaning *meaning, trc_trait trait) {
    return meaning->traits >> trait & 1;
}

static inline void trc_meaning_add(trc_meaning *meaning, trc_trait trait, bool holds) {
    meaning->traits |= (uint64_t)holds << trait;
}

/* All zeros is empty, and free(meanings.tensors.items) releases it. It lasts until the trial is next loaded.
 */
typedef struct {
    TRC_ARRAY(trc_meaning) tensors;
    bool is_nonstationary;      /* reinforcement learning, or a GAN */
    bool has_running_means;     /* of its losses, beside each batch's own */
    bool tells_model_output;    /* from its layers' outputs, if it has one */
    bool has_weights_in_layers; /* so the model is no single layer */
} trc_meanings;

#endif
