#include "catalog/role.h"

#include "base/text.h"

#include <string.h>

typedef struct {
    const char *word;
    trc_role role;
} meaning;

static const char *const role_names[] = {"weight",        "bias",       "input",    "activation",
                                         "other",         "loss",       "gradient", "gradient_norm",
                                         "learning_rate", "loss_scale", "skipped",  "update_ratio",
                                         "dead_units",    "dropped",    "metric"};

trc_role trc_role_parse(const char *word) {
    for (size_t role = 0; role < TRC_COUNT_OF(role_names); role++)
        if (strcmp(word, role_names[role]) == 0)
            return (trc_role)role;
    return TRC_ROLE_OTHER;
}

const char *trc_role_name(trc_role role) {
    return role_names[role];
}

bool trc_name_is_of_module(const char *name, const char *suffix) {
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

trc_role trc_role_of_number(const char *name, trc_role otherwise) {
    if (trc_text_has(name, "loss") && trc_text_has(name, "best")) /* which may well start as infinity */
        return TRC_ROLE_METRIC;
    if (trc_text_has(name, "loss"))
        return trc_text_has_word(name, "scale") ? TRC_ROLE_LOSS_SCALE : TRC_ROLE_LOSS;
    if (trc_text_has_word(name, "lr") || trc_text_has(name, "learning_rate"))
        return TRC_ROLE_LEARNING_RATE;
    return otherwise;
}

static bool is_member(const trc_collections *collections, const char *collection, const char *name) {
    const uint32_t id = trc_names_find(&collections->names, collection);
    return id != TRC_NO_ID && trc_names_find(&collections->members.items[id].tensors, name) != TRC_NO_ID;
}

static trc_role by_collection(const trc_collections *collections, const char *name) {
    static const meaning meanings[] = {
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
    for (size_t i = 0; i < TRC_COUNT_OF(meanings); i++)
        if (is_member(collections, meanings[i].word, name))
            return meanings[i].role;
    return TRC_ROLE_OTHER;
}

static trc_role by_name(const trc_collections *collections, const char *name) {
    static const meaning prefixes[] = {
        {"gradient", TRC_ROLE_GRADIENT},          {"trees/", TRC_ROLE_METRIC},
        {"feature_importance/", TRC_ROLE_METRIC}, {"average_shap/", TRC_ROLE_METRIC},
        {"full_shap/", TRC_ROLE_METRIC},          {"hyperparameters/", TRC_ROLE_METRIC},
    };
    for (size_t i = 0; i < TRC_COUNT_OF(prefixes); i++)
        if (trc_text_after(name, prefixes[i].word) != NULL)
            return prefixes[i].role;
    if (trc_text_after(name, TRC_DROPPED_PREFIX) != NULL && is_member(collections, "dropped", name))
        return TRC_ROLE_DROPPED;
    if (trc_text_after(name, "scalar/") != NULL)
        return trc_role_of_number(name, TRC_ROLE_METRIC);
    if (trc_name_is_of_module(name, "_input_"))
        return TRC_ROLE_INPUT;
    const trc_role collected = by_collection(collections, name);
    if (collected != TRC_ROLE_LOSS && trc_name_is_of_module(name, "_output_"))
        return trc_text_has(name, "loss_output_") ? TRC_ROLE_LOSS : TRC_ROLE_ACTIVATION;
    if (collected != TRC_ROLE_OTHER)
        return collected == TRC_ROLE_METRIC ? trc_role_of_number(name, collected) : collected;
    if (trc_text_has_word(name, "grad"))
        return TRC_ROLE_GRADIENT;
    if (trc_text_has_word(name, "bias") || trc_text_has_word(name, "biases"))
        return TRC_ROLE_BIAS;
    if (trc_text_has_word(name, "weight") || trc_text_has_word(name, "weights") ||
        trc_text_has_word(name, "kernel"))
        return TRC_ROLE_WEIGHT;
    return trc_role_of_number(name, is_of_graph(name) ? TRC_ROLE_ACTIVATION : TRC_ROLE_OTHER);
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
    if (trial->traits->traces_ops)
        return TRC_ROLE_ACTIVATION;
    const bool is_cost = trc_text_has_word(name, "nll") || trc_text_has_word(name, "xent") ||
                         trc_text_has_word(name, "cost") || trc_text_has(name, "cross_entropy");
    if (track->form == TRC_POINT_NUMBER)
        return is_gradient_norm(name) ? TRC_ROLE_GRADIENT_NORM
                                      : trc_role_of_number(name, is_cost ? TRC_ROLE_LOSS : TRC_ROLE_METRIC);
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

trc_role trc_role_find(const trc_trial *trial, uint32_t tensor) {
    const trc_label label = trc_catalog_label(&trial->catalog, tensor);
    const char *name = label.name;
    const trc_point_track *track = trc_catalog_any_point_track(&trial->catalog, tensor);
    if (track != NULL)
        return of_logged(trial, name, track);
    const trc_role said = trc_role_parse(label.said.role);
    /* A graph's tensor, such as "loss/Const:0", is named for its scope and not for what it holds. */
    if ((said == TRC_ROLE_METRIC || said == TRC_ROLE_LOSS) && !is_of_graph(name))
        return trc_role_of_number(name, said);
    return said != TRC_ROLE_OTHER ? said : by_name(&trial->collections, name);
}
