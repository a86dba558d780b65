#include "catalog/guess.h"

#include "base/prose.h"
#include "base/text.h"
#include "catalog/lookup.h"
#include "catalog/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Words that say when or how a loss was logged, and not which it is. */
#define QUALIFIERS                                                                                           \
    " loss losses cost train training trn tr trainloss total tot overall combined full all epoch epochs "    \
    "step steps batch minibatch iter iteration per by vs avg average mean running smooth smoothed scalar "   \
    "scalars metric metrics data charts stats model ray tune "
#define WEIGHTS                                                                                              \
    " weight weights w beta coef coeff coefficient lambda lam alpha anneal annealing factor multiplier "
#define TRAINING " train training "
#define EVALUATION " val valid validation eval evaluation test testing dev "

typedef struct {
    const char *word;
    trc_role role;
} named_role;

/* Conventions of naming */

static const char *name_of(const trc_trial *trial, uint32_t tensor) {
    return trial->catalog.tensor_names.texts.items[tensor];
}

static bool starts_with(const char *name, const char *prefix) {
    return trc_text_after(name, prefix) != NULL;
}

/* As smdebug's hooks name a module's tensors. `suffix` is "_input_" or "_output_". */
static bool is_of_module(const char *name, const char *suffix) {
    for (const char *found = strstr(name, suffix); found != NULL; found = strstr(found + 1, suffix)) {
        const char *number = found + strlen(suffix);
        if (*number != '\0' && number[strspn(number, "0123456789")] == '\0')
            return true;
    }
    return false;
}

static bool is_of_graph(const char *name) {
    const char *colon = strrchr(name, ':');
    return colon != NULL && colon[1] != '\0' && colon[1 + strspn(colon + 1, "0123456789")] == '\0';
}

static bool describes_trees(const char *name) {
    return starts_with(name, "trees/") || starts_with(name, "feature_importance/") ||
           starts_with(name, "average_shap/") || starts_with(name, "full_shap/") ||
           starts_with(name, "hyperparameters/");
}

/* As "Training vs. Validation Loss/Training": the title of a chart names both of its lines. */
static bool is_training_line(const char *name) {
    const char *key = strrchr(name, '/');
    if (key == NULL || !trc_words_have_any(key, TRAINING) || trc_words_have_any(key, EVALUATION))
        return false;
    char title[128];
    snprintf(title, sizeof title, "%.*s", (int)(key - name), name);
    return trc_words_have_any(title, TRAINING) && trc_words_have_any(title, EVALUATION);
}

trc_mode trc_guess_mode(const char *name) {
    static const char *const plain[] = {"valid", "validation", "eval", "evaluation", "test"};
    static const char *const short_forms[] = {"val", "dev"};
    if (is_training_line(name))
        return TRC_TRAIN;
    /* Such as "train/q_val" and "std_dev" only look it. */
    const bool may_be_short = !starts_with(name, "train/") && !trc_text_has_word(name, "std");
    if (trc_text_has_any_word(name, plain, TRC_COUNT_OF(plain)) ||
        ((may_be_short || trc_text_has(name, "loss")) &&
         trc_text_has_any_word(name, short_forms, TRC_COUNT_OF(short_forms))))
        return TRC_EVAL;
    return trc_text_has_word(name, "train") || trc_text_has_word(name, "training") ? TRC_TRAIN : TRC_GLOBAL;
}

bool trc_guess_is_about_loss(const char *name) {
    return trc_text_has(name, "loss");
}

bool trc_guess_counts_epochs(const char *name) {
    return trc_text_ends_with(name, "epoch");
}

/* Roles */

trc_role trc_guess_role_of_number(const char *name, trc_role otherwise) {
    if (trc_text_has(name, "loss") && trc_text_has(name, "best")) /* which may well start as infinity */
        return TRC_ROLE_METRIC;
    if (trc_text_has(name, "loss"))
        return trc_text_has_word(name, "scale") ? TRC_ROLE_LOSS_SCALE : TRC_ROLE_LOSS;
    if (trc_text_has_word(name, "lr") || trc_text_has(name, "learning_rate"))
        return TRC_ROLE_LEARNING_RATE;
    return otherwise;
}

static trc_role by_collection(const trc_collections *collections, const char *name) {
    static const named_role known[] = {
        {"gradients", TRC_ROLE_GRADIENT},
        {"losses", TRC_ROLE_LOSS},
        {"biases", TRC_ROLE_BIAS},
        {"weights", TRC_ROLE_WEIGHT},
        {"inputs", TRC_ROLE_INPUT},
        {"labels", TRC_ROLE_INPUT},
        {"activations", TRC_ROLE_ACTIVATION},
        {"layers", TRC_ROLE_ACTIVATION},
        {"outputs", TRC_ROLE_ACTIVATION},
        {"metrics", TRC_ROLE_METRIC},
        {"sm_metrics", TRC_ROLE_METRIC},
    };
    for (size_t i = 0; i < TRC_COUNT_OF(known); i++)
        if (trc_collections_lists(collections, known[i].word, name))
            return known[i].role;
    return TRC_ROLE_OTHER;
}

static trc_role by_name(const trc_collections *collections, const char *name) {
    if (starts_with(name, "gradient"))
        return TRC_ROLE_GRADIENT;
    if (describes_trees(name))
        return TRC_ROLE_METRIC;
    if (starts_with(name, "dropped/") && trc_collections_lists(collections, "dropped", name))
        return TRC_ROLE_DROPPED;
    if (starts_with(name, "scalar/"))
        return trc_guess_role_of_number(name, TRC_ROLE_METRIC);
    if (is_of_module(name, "_input_"))
        return TRC_ROLE_INPUT;
    const trc_role collected = by_collection(collections, name);
    if (collected != TRC_ROLE_LOSS && is_of_module(name, "_output_"))
        return trc_text_has(name, "loss_output_") ? TRC_ROLE_LOSS : TRC_ROLE_ACTIVATION;
    if (collected != TRC_ROLE_OTHER)
        return collected == TRC_ROLE_METRIC ? trc_guess_role_of_number(name, collected) : collected;
    if (trc_text_has_word(name, "grad"))
        return TRC_ROLE_GRADIENT;
    if (trc_text_has_word(name, "bias") || trc_text_has_word(name, "biases"))
        return TRC_ROLE_BIAS;
    if (trc_text_has_word(name, "weight") || trc_text_has_word(name, "weights") ||
        trc_text_has_word(name, "kernel"))
        return TRC_ROLE_WEIGHT;
    return trc_guess_role_of_number(name, is_of_graph(name) ? TRC_ROLE_ACTIVATION : TRC_ROLE_OTHER);
}

/* Of all the gradients, and not of one layer's: "train/grad_norm", or Lightning's "grad_2.0_norm_total". */
static bool is_gradient_norm(const char *name) {
    static const char *const names[] = {"grad_norm",          "gradient_norm",   "global_norm",
                                        "global_grad_norm",   "total_grad_norm", "train_grad_norm",
                                        "grad_2.0_norm_total"};
    const char *slash = strrchr(name, '/');
    const bool is_of_run =
        slash == NULL || (strchr(name, '/') == slash && strpbrk(name, "0123456789") == NULL);
    for (size_t i = 0; is_of_run && i < TRC_COUNT_OF(names); i++)
        if (trc_text_is_alike(slash != NULL ? slash + 1 : name, names[i]))
            return true;
    return false;
}

static trc_role of_logged(const trc_trial *trial, const char *name, const trc_point_track *track) {
    const bool is_cost = trc_text_has_word(name, "nll") || trc_text_has_word(name, "xent") ||
                         trc_text_has_word(name, "cost") || trc_text_has(name, "cross_entropy");
    if (track->form == TRC_POINT_NUMBER)
        return is_gradient_norm(name)
                   ? TRC_ROLE_GRADIENT_NORM
                   : trc_guess_role_of_number(name, is_cost ? TRC_ROLE_LOSS : TRC_ROLE_METRIC);
    if (track->dtype == TRC_STRING)
        return TRC_ROLE_METRIC;
    if (trc_text_has_word(name, "grads") || trc_text_has_word(name, "gradients") ||
        trc_text_has_word(name, "gradient"))
        return TRC_ROLE_GRADIENT;
    const trc_role role = by_name(&trial->collections, name);
    return role < TRC_ROLE_LOSS || role == TRC_ROLE_GRADIENT
               ? role
               : TRC_ROLE_OTHER; /* a histogram of losses is no curve */
}

trc_role trc_guess_role(const trc_trial *trial, uint32_t tensor, trc_role said) {
    const char *name = name_of(trial, tensor);
    const trc_point_track *track = trc_catalog_any_point_track(&trial->catalog, tensor);
    if (trial->traits->traces_ops)
        return TRC_ROLE_ACTIVATION;
    if (said == TRC_ROLE_OTHER)
        return track != NULL ? of_logged(trial, name, track) : by_name(&trial->collections, name);
    /* A recorder knows of a logged number only its name. A graph's, such as "loss/Const:0", tells only its
     * scope. */
    const bool was_logged = said == TRC_ROLE_METRIC || (said == TRC_ROLE_LOSS && trc_text_has(name, "loss"));
    return was_logged && !is_of_graph(name) ? trc_guess_role_of_number(name, said) : said;
}

/* Relations */

static bool may_be_linked(const trc_meaning *derived, trc_role role) {
    return derived->said.of[0] == '\0' && (derived->said.role[0] == '\0' || derived->role == role);
}

static void relate(trc_meaning *all, uint32_t tensor, uint32_t of, uint32_t *back) {
    if (*back == TRC_NO_ID) {
        *back = tensor;
        all[tensor].of = of;
    }
}

static void link_by_prefix(const trc_trial *trial, trc_meaning *all, uint32_t tensor) {
    static const named_role prefixes[] = {{"gradient/", TRC_ROLE_GRADIENT},
                                          {"update_ratio/", TRC_ROLE_UPDATE_RATIO},
                                          {"dead_units/", TRC_ROLE_DEAD_UNITS}};
    for (size_t i = 0; i < TRC_COUNT_OF(prefixes); i++) {
        const char *rest = trc_text_after(name_of(trial, tensor), prefixes[i].word);
        if (rest == NULL || !may_be_linked(&all[tensor], prefixes[i].role))
            continue;
        all[tensor].stem = trc_span_of_text(rest);
        const uint32_t of = trc_names_find(&trial->catalog.tensor_names, rest);
        if (of != TRC_NO_ID)
            relate(all, tensor, of,
                   (uint32_t *[]){&all[of].gradient, &all[of].update_ratio, &all[of].dead_units}[i]);
    }
    const char *path = trc_text_after(name_of(trial, tensor), "gradients/");
    if (path != NULL && may_be_linked(&all[tensor], TRC_ROLE_GRADIENT))
        all[tensor].stem = trc_span_of_text(path);
}

/* In Keras, the gradient of "fc/weights/fc/kernel:0" is "gradients/fc/kernelGrad". */
static trc_status link_keras_weight(const trc_trial *trial, trc_meaning *all, uint32_t weight) {
    const char *path = strstr(name_of(trial, weight), "weights/");
    if (path == NULL || !trc_text_ends_with(path, ":0"))
        return TRC_OK;
    path += strlen("weights/");
    trc_prose name = {0};
    trc_prose_add(&name, "gradients/%.*sGrad", (int)(strlen(path) - strlen(":0")), path);
    const uint32_t gradient = trc_names_find(&trial->catalog.tensor_names, trc_prose_text(&name));
    if (gradient != TRC_NO_ID && may_be_linked(&all[gradient], TRC_ROLE_GRADIENT))
        relate(all, gradient, weight, &all[weight].gradient);
    free(name.bytes.items);
    return name.failed ? TRC_NO_MEMORY : TRC_OK;
}

/* "fc_input_0" goes with "fc_output_0", and in Keras "dense/inputs" with "dense/outputs". */
bool trc_guess_is_input(const trc_trial *trial, uint32_t input, uint32_t output) {
    const char *name = name_of(trial, output);
    const char *end = strstr(name, "_output") != NULL ? strstr(name, "_output") : strstr(name, "/outputs");
    return end != NULL && strncmp(name_of(trial, input), name, (size_t)(end - name)) == 0 &&
           starts_with(name_of(trial, input) + (end - name), *end == '_' ? "_input_" : "/inputs");
}

/* Layers */

static void guess_op(trc_meaning *self, const char *name) {
    const bool is_input = self->role <= TRC_ROLE_OTHER && trc_text_has(name, "_input");
    const bool is_output = (self->role == TRC_ROLE_ACTIVATION || self->role == TRC_ROLE_OTHER) && !is_input;
    trc_meaning_add(self, is_input ? TRC_ENTERS_RELU : TRC_LEAVES_RELU,
                    (is_input || is_output) && trc_text_has(name, "relu"));
    trc_meaning_add(self, is_input ? TRC_ENTERS_SIGMOID : TRC_LEAVES_SIGMOID, trc_text_has(name, "sigmoid"));
    trc_meaning_add(self, TRC_ENTERS_TANH, is_input && trc_text_has(name, "tanh"));
}

/* A recorder that keeps no inputs lists these functions' outputs, each of which follows what it was given. */
static void guess_operand(const trc_trial *trial, trc_meaning *all, uint32_t output) {
    trc_meaning *end = all + output;
    while (end > all && end[-1].role == TRC_ROLE_DEAD_UNITS)
        end--;
    if (end == all || end[-1].role != TRC_ROLE_ACTIVATION)
        return;
    const char *name = name_of(trial, output);
    trc_meaning_add(&end[-1], TRC_ENTERS_SIGMOID,
                    trc_collections_lists(&trial->collections, "sigmoid", name));
    trc_meaning_add(&end[-1], TRC_ENTERS_TANH, trc_collections_lists(&trial->collections, "tanh", name));
}

static void guess_data(const trc_trial *trial, trc_meaning *self, const char *name) {
    /* What a loss module or `set_batch` is given second */
    const bool is_second =
        strcmp(name, "batch_1") == 0 || (trc_text_has(name, "loss") && trc_text_ends_with(name, "_input_1"));
    const bool may_be_labels =
        self->role == TRC_ROLE_INPUT || self->role == TRC_ROLE_OTHER || self->role == TRC_ROLE_METRIC;
    trc_meaning_add(self, TRC_LABELS,
                    may_be_labels && (is_second || trc_text_has(name, "label") ||
                                      trc_collections_lists(&trial->collections, "labels", name)));
    trc_meaning_add(self, TRC_PREDICTIONS,
                    trc_text_ends_with(name, "predictions") ||
                        trc_collections_lists(&trial->collections, "predictions", name));
    trc_meaning_add(self, TRC_ENTERS_LOSS,
                    trc_text_has(name, "loss") && trc_text_ends_with(name, "_input_0"));
    trc_meaning_add(self, TRC_LOGITS, trc_text_has(name, "logits") || trc_text_has(name, "sigmoidbinary"));
    trc_meaning_add(self, TRC_MASK, self->role == TRC_ROLE_INPUT && trc_text_has(name, "mask"));
    trc_meaning_add(self, TRC_TOKEN_IDS,
                    trc_text_has(name, "input_ids") ||
                        (trc_text_has(name, "embed") && trc_text_ends_with(name, "_input_0")));
    trc_meaning_add(self, TRC_SHOWS_ORDER, is_of_module(name, "_output_"));
    /* PyTorch and MXNet put channels first. TensorFlow, Keras and Flax put them last, and their names have
     * paths. */
    trc_meaning_add(self, TRC_CHANNELS_LAST,
                    strpbrk(name, "/:") != NULL && !is_of_module(name, "_output_") &&
                        !is_of_module(name, "_input_"));
}

static void guess_parameter(const trc_trial *trial, trc_meaning *self, const char *name) {
    const bool is_running =
        self->said.op[0] == '\0' && (trc_text_has(name, "moving_") || trc_text_has(name, "running_"));
    trc_meaning_add(self, TRC_DIFFERS_BY_WORKER,
                    is_running || trc_collections_lists(&trial->collections, "shards", name));
}

static void guess_gradient(trc_meaning *self, const char *name) {
    if (self->said.of[0] == '\0' || self->of == TRC_NO_ID)
        trc_meaning_add(self, TRC_OF_BIAS,
                        trc_text_has(self->said.of[0] != '\0' ? self->said.of : name, "bias"));
    trc_meaning_add(self, TRC_OF_ADDITION, self->said.of[0] == '\0' && trc_text_has(name, "add_grad"));
}

/* The whole model */

/* The names of the first weight and of the first input, from which PyTorch's hooks let the model's be told.
 */
typedef struct {
    const char *weight, *batch;
} model_names;

static model_names find_model_names(const trc_trial *trial, const trc_meaning *all) {
    const trc_catalog *catalog = &trial->catalog;
    model_names found = {"", ""};
    uint32_t input = TRC_NO_ID;
    for (uint32_t tensor = (uint32_t)catalog->tensors.count; tensor-- > 0;) {
        found.weight = all[tensor].role == TRC_ROLE_WEIGHT ? name_of(trial, tensor) : found.weight;
        input = all[tensor].role == TRC_ROLE_INPUT ? tensor : input;
    }
    /* The run must begin with it. A module's inputs are kept only as evidence, which comes later. */
    size_t cursor = 0;
    trc_sample first;
    if (input != TRC_NO_ID && trc_collections_lists(&trial->collections, "inputs", name_of(trial, input)) &&
        trc_lookup_next_sample(catalog, input, (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, TRC_NO_ID, 0}, &cursor,
                               &first) &&
        first.part->step.global == catalog->parts.items[0].step.global)
        found.batch = name_of(trial, input);
    return found;
}

/* "Net_input_0" and "Net_output_0" are the model's if a weight is "Net_fc.weight", or the batch
 * "Net_input_0". */
static bool is_of_whole_model(model_names model, const trc_meaning *self, const char *name) {
    const bool is_input = self->role == TRC_ROLE_INPUT;
    const char *end = strstr(name, is_input ? "_input_" : "_output_");
    if (is_input && self->said.role[0] != '\0' && self->said.module[0] == '\0')
        return true;
    if (end == NULL)
        return is_input && strstr(name, "/inputs") == NULL;
    const size_t length = (size_t)(end - name);
    return strncmp(model.weight, name, length + 1) == 0 ||
           (strncmp(model.batch, name, length) == 0 && starts_with(model.batch + length, "_input_"));
}

/* As `watch` names a weight: "Net_fc.weight", of the module "fc". */
static bool is_named_for_model(const char *name, const char *module) {
    const char *found = module[0] != '\0' && name[0] != '\0' ? strstr(name + 1, module) : NULL;
    return found != NULL && found[-1] == '_' && found[strlen(module)] == '.';
}

static void guess_model(const trc_trial *trial, trc_meanings *meanings) {
    trc_meaning *all = meanings->tensors.items;
    const char *said_module = NULL;
    for (size_t tensor = 0; tensor < meanings->tensors.count; tensor++)
        if (all[tensor].role == TRC_ROLE_ACTIVATION && trc_meaning_has(&all[tensor], TRC_OF_WHOLE_MODEL))
            said_module = all[tensor].said.module;
    const model_names model = find_model_names(trial, all);
    for (uint32_t tensor = 0; tensor < meanings->tensors.count; tensor++) {
        trc_meaning *self = &all[tensor];
        const char *name = name_of(trial, tensor);
        if (self->said.op[0] == '\0' && trc_role_is_forward(self->role))
            trc_meaning_add(self, TRC_OF_WHOLE_MODEL, is_of_whole_model(model, self, name));
        if (self->role != TRC_ROLE_WEIGHT)
            continue;
        meanings->tells_model_output |= said_module != NULL || is_named_for_model(name, self->said.module);
        meanings->has_weights_in_layers |=
            said_module != NULL ? strcmp(self->said.module, said_module) != 0 : strchr(name, '.') != NULL;
    }
}

/* Losses */

/* "weight_decay_loss" is a loss, and "weights/fc1_norm" and "adam_beta" are no loss's weights. */
static bool is_weight(const char *name) {
    const char *slash = strrchr(name, '/');
    const char *leaf = slash != NULL ? slash + 1 : name;
    if (trc_words_have_any(name,
                           " decay norm adam momentum grad ema lr std min max mean avg update mixup ") ||
        (trc_text_ends_with(leaf, "loss") && trc_words_have_any(leaf, WEIGHTS) &&
         !trc_words_have_any(leaf, " kl aux ")))
        return false;
    if (trc_words_have_any(name, " kl kld ") && trc_words_have_any(name, " scale schedule warmup "))
        return true;
    return trc_words_have_any(name, WEIGHTS) &&
           !trc_words_have_any(name, " layer fc fc1 fc2 conv conv1 conv2 ");
}

static trc_loss_kind loss_kind_of(const char *name) {
    if (is_weight(name))
        return TRC_LOSS_WEIGHT;
    const bool is_loss = trc_text_has(name, "loss") || trc_words_have_any(name, " cost ");
    const bool is_error =
        trc_text_has(name, "cross_entropy") ||
        trc_words_have_any(name, " nll xent ce bce crossentropy mse rmse mae mape perplexity ppl "
                                 "error err merror recon reconstruction ");
    if ((!is_loss && !is_error) || trc_words_have_any(name, " best scale scaler ms sec seconds "))
        return TRC_NO_LOSS;
    if (is_training_line(name) && trc_words_are_all_in(name, QUALIFIERS EVALUATION " and v versus "))
        return TRC_TOTAL_LOSS;
    if (trc_guess_mode(name) == TRC_EVAL ||
        (trc_words_have_any(name, " val valid validation eval test testing valloss testloss ") &&
         !is_training_line(name)))
        return trc_words_have_any(name, " step batch ") ? TRC_NO_LOSS : TRC_VALIDATION_LOSS;
    if (trc_words_are_all_in(name, QUALIFIERS))
        return TRC_TOTAL_LOSS;
    if (trc_words_have_any(name, " std var variance min max time grad norm "))
        return trc_text_ends_with(name, "loss") ? TRC_PENALTY : TRC_NO_LOSS;
    const bool is_penalty =
        trc_words_have_any(name, " kl kld regularization regularisation regularizer penalty decay commit "
                                 "commitment vq codebook sparsity balance balancing ");
    return is_penalty ? TRC_PENALTY : TRC_PARTIAL_LOSS;
}

/* Only reinforcement learning or a GAN logs such a number. */
static bool is_nonstationary(const char *name, bool is_loss) {
    if (trc_words_have_any(name, " reward rollout policy episodic episode actor critic return exploration "))
        return true;
    return is_loss && trc_words_have_any(
                          name, " d dis generator disc discriminator adv adversarial gan dloss lossd td q qf "
                                "qf1 pg optimizer ");
}

static bool is_logged_number(const trc_point_track *track, trc_role role, const char *name) {
    if (track != NULL)
        return track->form == TRC_POINT_NUMBER && role != TRC_ROLE_ACTIVATION &&
               role != TRC_ROLE_LEARNING_RATE;
    return role == TRC_ROLE_LOSS || role == TRC_ROLE_LOSS_SCALE ||
           (role == TRC_ROLE_METRIC && !trc_words_have_any(name, " trees importance shap hyperparameters "));
}

static void guess_loss(const trc_trial *trial, trc_meanings *meanings, uint32_t tensor) {
    trc_meaning *self = &meanings->tensors.items[tensor];
    const char *name = name_of(trial, tensor);
    const trc_point_track *track = trc_catalog_any_point_track(&trial->catalog, tensor);
    if (!is_logged_number(track, self->role, name))
        return;
    self->loss_kind = loss_kind_of(name);
    bool is_loss = self->loss_kind != TRC_NO_LOSS && self->loss_kind != TRC_LOSS_WEIGHT;
    /* A recorder may know a loss by more than its name. */
    if (!is_loss && self->role == TRC_ROLE_LOSS && track == NULL && !trc_text_has(name, "loss")) {
        self->loss_kind = TRC_PARTIAL_LOSS;
        is_loss = true;
    }
    meanings->is_nonstationary |= is_nonstationary(name, is_loss);
    /* Under `watch`, Keras's "loss" is the mean of the epoch so far. */
    meanings->has_running_means = track == NULL &&
                                  trc_names_find(&trial->catalog.tensor_names, "optimizer/lr") != TRC_NO_ID &&
                                  trc_names_find(&trial->collections.names, "layers") != TRC_NO_ID;
}

/* As "aux_weight" is named after "train/aux_loss". */
static void link_loss_weights(const trc_trial *trial, trc_meaning *all, uint32_t count) {
    for (uint32_t weight = 0, found = 0; weight < count && found < TRC_MOST_LOSS_WEIGHTS; weight++) {
        found += all[weight].loss_kind == TRC_LOSS_WEIGHT;
        for (uint32_t term = 0; all[weight].loss_kind == TRC_LOSS_WEIGHT && term < count; term++)
            if (all[term].loss_kind == TRC_PARTIAL_LOSS && all[term].loss_weight == TRC_NO_ID &&
                trc_words_are_shared(name_of(trial, weight), name_of(trial, term), QUALIFIERS WEIGHTS))
                all[term].loss_weight = weight;
    }
}

/* Logged numbers */

static bool is_split(const char *start, size_t size) {
    char word[16] = "";
    return size < sizeof word && strcspn(memcpy(word, start, size), "-_/ ") == size &&
           trc_text_has_any_word(
               word, (const char *const[]){"train", "training", "val", "valid", "validation", "eval", "test"},
               7) &&
           strpbrk(word, ".:") == NULL;
}

/* "loss" of "val_loss", "Loss/train" and XGBoost's "validation_0-loss"; and of Lightning's "train_loss_step".
 */
static trc_span without_split(const char *name) {
    const char *end = name + strlen(name);
    if (starts_with(name, "train_") && strrchr(name, '_') > name + strlen("train_") &&
        (trc_text_ends_with(name, "_step") || trc_text_ends_with(name, "_epoch")))
        end = strrchr(name, '_');
    const char *first = name + strcspn(name, "-_/");
    const char *last = end;
    while (last > name && strchr("-_/", last[-1]) == NULL)
        last--;
    const bool ends_with_split = last > name && is_split(last, (size_t)(end - last));
    const bool is_line = ends_with_split && last[-1] == '/';
    if (!is_line && first < end && is_split(name, (size_t)(first - name))) {
        const bool is_numbered = first + 2 < end && first[0] == '_' && first[1] >= '0' && first[1] <= '9' &&
                                 strchr("-_/", first[2]) != NULL;
        name = first + (is_numbered ? 3 : 1);
    } else if (ends_with_split) {
        end = last - 1;
    }
    return (trc_span){(const uint8_t *)name, (size_t)(end - name)};
}

/* The key of "Loss/train_loss" or "acc/val_acc" says all that the title does. */
static const char *without_title(const char *name) {
    const char *slash = strchr(name, '/');
    char title[32];
    if (slash == NULL || strchr(slash + 1, '/') != NULL || (size_t)(slash - name) >= sizeof title)
        return name;
    snprintf(title, sizeof title, "%.*s", (int)(slash - name), name);
    const char *key = slash + 1;
    const size_t split_size = strcspn(key, "-_");
    const bool is_plain =
        trc_words_are_all_in(title, " loss losses metric metrics scalars data acc accuracy ");
    return key[split_size] != '\0' && is_split(key, split_size) &&
                   (is_plain || trc_text_is_alike(title, key + split_size))
               ? key
               : name;
}

/* Whether the name is this, or ends with it after one of the separators. */
static bool ends_with_part(const char *name, const char *part, const char *separators) {
    return trc_text_ends_with(name, part) &&
           (strlen(name) == strlen(part) ||
            strchr(separators, name[strlen(name) - strlen(part) - 1]) != NULL);
}

/* What Ray Tune and Stable-Baselines3 add to a job's own metrics. */
static bool is_of_harness(const char *name) {
    return strcmp(name, "ray/tune/done") == 0 || strcmp(name, "time/fps") == 0 ||
           starts_with(name, "ray/tune/perf/") ||
           (starts_with(name, "ray/tune/") &&
            (ends_with_part(name, "since_restore", "_") || ends_with_part(name, "time_this_iter_s", "/") ||
             ends_with_part(name, "timesteps_total", "/_") || ends_with_part(name, "episodes_total", "/") ||
             ends_with_part(name, "warmup_time", "/") || ends_with_part(name, "should_checkpoint", "/")));
}

/* Keras logs each validation metric a second time, "vs_iterations". */
static bool is_bookkeeping(const char *name) {
    return is_of_harness(name) || ends_with_part(name, "epoch", "/") ||
           ends_with_part(name, "hp_metric", "/") || ends_with_part(name, "runtime", "/_") ||
           ends_with_part(name, "flos", "/_") || ends_with_part(name, "per_second", "/_") ||
           ends_with_part(name, "vs_iterations", "/_");
}

static void guess_curve(const trc_trial *trial, trc_meaning *self, uint32_t tensor) {
    const char *name = name_of(trial, tensor);
    /* A graph's shapes and constants describe the run as metrics do, but only those that were collected are
     * curves. */
    const bool is_scaffolding = self->role == TRC_ROLE_METRIC && is_of_graph(name) &&
                                trc_catalog_any_point_track(&trial->catalog, tensor) == NULL &&
                                !trc_collections_lists(&trial->collections, "metrics", name);
    if (is_scaffolding)
        return;
    self->stem = without_split(without_title(name));
    trc_meaning_add(self, TRC_CURVE, true);
    trc_meaning_add(self, TRC_HEADLINE, strcmp(name, "loss") == 0);
    trc_meaning_add(self, TRC_BOOKKEEPING, is_bookkeeping(name));
}

void trc_guess_number(trc_meaning *self, const char *name) {
    const bool is_metric = self->role == TRC_ROLE_METRIC;
    trc_meaning_add(self, TRC_OF_EVALUATION, trc_guess_mode(name) == TRC_EVAL);
    trc_meaning_add(self, TRC_PER_EPOCH, trc_words_have_any(name, " epoch "));
    trc_meaning_add(self, TRC_PER_BATCH, trc_words_have_any(name, " batch "));
    trc_meaning_add(self, TRC_ACCURACY,
                    is_metric && trc_words_have_any(name, " acc accuracy acc1 top1 ") &&
                        !trc_words_have_any(
                            name, " top k topk 2 3 4 5 10 20 top2 top3 top4 top5 top10 top20 best grad "));
    trc_meaning_add(self, TRC_NO_CROSS_ENTROPY,
                    trc_words_have_any(name, " mse rmse mae mape l1 huber perplexity ppl "));
    trc_meaning_add(self, TRC_TIMING, is_metric && (trc_text_has(name, "time") || trc_text_has(name, "sec")));
    trc_meaning_add(self, TRC_ABOUT_GRADIENTS, trc_words_have_any(name, " grad grads gradient gradients "));
    trc_meaning_add(self, TRC_TRAINABLE_COUNT,
                    trc_words_have_any(name, " trainable unfrozen ") &&
                        !trc_words_have_any(name, " non norm "));
    trc_meaning_add(self, TRC_OF_GRAPH, trc_text_ends_with(name, ":0"));
}

/* XGBoost's are "feature_importance/KIND/FEATURE" and "average_shap/FEATURE". */
static void guess_trees(trc_meaning *self, const char *name) {
    const char *kind = trc_text_after(name, "feature_importance/");
    const char *slash = kind != NULL ? strchr(kind, '/') : NULL;
    const char *feature = slash != NULL ? slash + 1 : trc_text_after(name, "average_shap/");
    self->stem = feature != NULL ? trc_span_of_text(feature) : self->stem;
    trc_meaning_add(self, TRC_IMPORTANCE, feature != NULL);
    trc_meaning_add(self, TRC_SPLIT_COUNT, trc_text_has(name, "feature_importance/weight"));
    trc_meaning_add(self, TRC_TREE_NODES, trc_text_is_alike(name, "trees/Node"));
}

/* Each tensor is asked only what its role leaves open. */
static void guess_traits(const trc_trial *trial, trc_meaning *all, uint32_t tensor) {
    trc_meaning *self = &all[tensor];
    const char *name = name_of(trial, tensor);
    const trc_role role = self->role;
    const bool is_number = role == TRC_ROLE_LOSS || role == TRC_ROLE_METRIC ||
                           role == TRC_ROLE_GRADIENT_NORM || role == TRC_ROLE_LEARNING_RATE ||
                           role == TRC_ROLE_LOSS_SCALE;
    if (role <= TRC_ROLE_OTHER && self->said.op[0] == '\0')
        guess_op(self, name);
    if (role == TRC_ROLE_ACTIVATION && self->said.of[0] == '\0')
        guess_operand(trial, all, tensor);
    if (trc_role_is_forward(role) || role == TRC_ROLE_OTHER || is_number || self->said.role[0] == '\0')
        guess_data(trial, self, name);
    if (trc_role_is_parameter(role))
        guess_parameter(trial, self, name);
    if (role == TRC_ROLE_GRADIENT)
        guess_gradient(self, name);
    if (role == TRC_ROLE_OPTIMIZER_STATE)
        trc_meaning_add(self, TRC_SECOND_MOMENT, starts_with(name, "optimizer_state/exp_avg_sq/"));
    if (is_number || role == TRC_ROLE_OTHER) {
        trc_guess_number(self, name);
        guess_trees(self, name);
    }
    if (is_number && !describes_trees(name))
        guess_curve(trial, self, tensor);
}

trc_status trc_guess_the_rest(const trc_trial *trial, trc_meanings *meanings) {
    trc_meaning *all = meanings->tensors.items;
    const uint32_t count = (uint32_t)meanings->tensors.count;
    for (uint32_t tensor = 0; tensor < count; tensor++) {
        link_by_prefix(trial, all, tensor);
        guess_traits(trial, all, tensor);
        guess_loss(trial, meanings, tensor);
    }
    link_loss_weights(trial, all, count);
    guess_model(trial, meanings);
    for (uint32_t tensor = 0; tensor < count; tensor++)
        TRC_TRY(link_keras_weight(trial, all, tensor));
    return TRC_OK;
}
