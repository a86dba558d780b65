#include "catalog/loss_names.h"

#include "base/text.h"
#include "format/mode.h"

#include <string.h>

/* Words that say when or how a loss was logged, and not which it is. */
#define QUALIFIERS                                                                                           \
    " loss losses cost train training trn tr trainloss total tot overall combined full all epoch epochs "    \
    "step steps batch minibatch iter iteration per by vs avg average mean running smooth smoothed scalar "   \
    "scalars metric metrics data charts stats model "
#define WEIGHTS                                                                                              \
    " weight weights w beta coef coeff coefficient lambda lam alpha anneal annealing factor multiplier "

enum { WORD_ROOM = 24 };

typedef struct {
    char text[WORD_ROOM]; /* between two spaces */
} word;

static bool is_capital(char character) {
    return character >= 'A' && character <= 'Z';
}

static bool is_small(char character) {
    return character >= 'a' && character <= 'z';
}

static bool is_of_word(char character) {
    return is_capital(character) || is_small(character) || (character >= '0' && character <= '9') ||
           (unsigned char)character > 127;
}

/* Moves *rest past the next word. False at the end, or at the ":0" of a graph's tensor. */
static bool next_word(const char **rest, word *found) {
    const char *at = *rest;
    while (*at != '\0' && !is_of_word(*at) && strcmp(at, ":0") != 0)
        at++;
    size_t size = 0;
    found->text[size++] = ' ';
    for (const char *first = at; is_of_word(*at); at++) {
        if (at > first && is_capital(*at) && (is_small(at[-1]) || is_small(at[1])))
            break;
        if (size < WORD_ROOM - 2)
            found->text[size++] = (char)(is_capital(*at) ? *at - 'A' + 'a' : *at);
    }
    memcpy(found->text + size, " ", 2);
    *rest = at;
    return size > 1;
}

bool trc_name_has_any(const char *name, const char *words) {
    for (word each; next_word(&name, &each);)
        if (strstr(words, each.text) != NULL)
            return true;
    return false;
}

static bool has_only(const char *name, const char *words) {
    for (word each; next_word(&name, &each);)
        if (strstr(words, each.text) == NULL)
            return false;
    return true;
}

/* "weight_decay_loss" is a loss, and "weights/fc1_norm" and "adam_beta" are no loss's weights. */
static bool is_weight(const char *name) {
    const char *slash = strrchr(name, '/');
    const char *leaf = slash != NULL ? slash + 1 : name;
    if (trc_name_has_any(name, " decay norm adam momentum grad ema lr std min max mean avg update mixup ") ||
        (trc_text_ends_with(leaf, "loss") && trc_name_has_any(leaf, WEIGHTS) &&
         !trc_name_has_any(leaf, " kl aux ")))
        return false;
    if (trc_name_has_any(name, " kl kld ") && trc_name_has_any(name, " scale schedule warmup "))
        return true;
    return trc_name_has_any(name, WEIGHTS) && !trc_name_has_any(name, " layer fc fc1 fc2 conv conv1 conv2 ");
}

trc_loss_kind trc_loss_kind_of(const char *name) {
    if (is_weight(name))
        return TRC_LOSS_WEIGHT;
    const bool is_loss = trc_text_has(name, "loss") || trc_name_has_any(name, " cost ");
    const bool is_error =
        trc_text_has(name, "cross_entropy") ||
        trc_name_has_any(name, " nll xent ce bce crossentropy mse rmse mae mape perplexity ppl "
                               "error err merror recon reconstruction ");
    if ((!is_loss && !is_error) || trc_name_has_any(name, " best scale scaler ms sec seconds "))
        return TRC_NO_LOSS;
    if (trc_mode_suggested_by(name) == TRC_EVAL ||
        trc_name_has_any(name, " val valid validation eval test testing valloss testloss "))
        return trc_name_has_any(name, " step batch ") ? TRC_NO_LOSS : TRC_VALIDATION_LOSS;
    if (has_only(name, QUALIFIERS))
        return TRC_TOTAL_LOSS;
    if (trc_name_has_any(name, " std var variance min max time grad norm "))
        return trc_text_ends_with(name, "loss") ? TRC_PENALTY : TRC_NO_LOSS;
    const bool is_penalty =
        trc_name_has_any(name, " kl kld regularization regularisation regularizer penalty decay commit "
                               "commitment vq codebook sparsity balance balancing ");
    return is_penalty ? TRC_PENALTY : TRC_PARTIAL_LOSS;
}

bool trc_name_is_weight_of(const char *weight, const char *loss) {
    for (word each; next_word(&weight, &each);)
        if (strstr(QUALIFIERS WEIGHTS, each.text) == NULL && trc_name_has_any(loss, each.text))
            return true;
    return false;
}

bool trc_name_is_of_game(const char *name, bool is_loss) {
    if (trc_name_has_any(name, " reward rollout policy episodic episode actor critic return exploration "))
        return true;
    return is_loss && trc_name_has_any(
                          name, " d dis generator disc discriminator adv adversarial gan dloss lossd td q qf "
                                "qf1 pg ");
}
