#include "check/non_finite/step_record.h"

#include <stdio.h>
#include <string.h>

trc_scope trc_scope_at(const trc_step_part *part, uint32_t tensor) {
    return (trc_scope){tensor, part->worker, part->step.mode, part->step.global, part->step.global, 0,
                       false,  false};
}

bool trc_is_recorded_at(const trc_job *job, uint32_t tensor, const trc_step_part *part) {
    return tensor != TRC_NO_ID && trc_catalog_sample(&job->trial->catalog, tensor, part).kinds != 0;
}

bool trc_has_roles_at(const trc_job *job, trc_role first, trc_role last, const trc_step_part *part) {
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        if (trc_role_of(job, tensor) >= first && trc_role_of(job, tensor) <= last &&
            trc_is_recorded_at(job, tensor, part))
            return true;
    return false;
}

/* Order */

bool trc_is_order_recorded(const trc_job *job, const trc_step_part *part) {
    for (uint32_t tensor = 0; job->trial->traits->observes_passes && tensor < trc_tensor_count(job);
         tensor++) {
        const trc_label *label = trc_catalog_sample(&job->trial->catalog, tensor, part).label;
        if ((label != NULL && label->said.role[0] != '\0') || trc_has_trait(job, tensor, TRC_SHOWS_ORDER))
            return true;
    }
    return false;
}

int64_t trc_arrival_of(const trc_job *job, uint32_t tensor, uint32_t worker) {
    const trc_catalog *catalog = &job->trial->catalog;
    size_t cursor = trc_catalog_seek_step(catalog, catalog->tensors.items[tensor].first_step);
    trc_sample sample;
    return trc_lookup_next_sample(catalog, tensor, (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, worker, 0}, &cursor,
                                  &sample)
               ? sample.part->step.global
               : INT64_MAX;
}

trc_status trc_need_forward_tensor_before(trc_job *job, const trc_step_part *part, uint32_t tensor,
                                          size_t order, bool counts_inputs, uint32_t *found) {
    const int64_t arrival = trc_arrival_of(job, tensor, part->worker);
    bool has_neighbour = false;
    size_t best_order = 0;
    *found = TRC_NO_ID;
    for (uint32_t other = (uint32_t)trc_tensor_count(job); other-- > 0;) {
        const trc_role role = trc_role_of(job, other);
        if ((role != TRC_ROLE_ACTIVATION && (role != TRC_ROLE_INPUT || !counts_inputs)) ||
            !trc_is_recorded_at(job, other, part))
            continue;
        /* Of those that arrived with it, only the one just before it need be read. */
        if (trc_arrival_of(job, other, part->worker) == arrival) {
            if (other >= tensor || has_neighbour)
                continue;
            has_neighbour = true;
        }
        const trc_history *history = NULL;
        TRC_GATHER(trc_need_history(job, trc_scope_at(part, other), &history));
        const size_t place =
            history != NULL && history->series.row_count == 1 ? trc_order_at(history, 0) : order;
        if (place < order && (*found == TRC_NO_ID || place > best_order)) {
            *found = other;
            best_order = place;
        }
    }
    return trc_job_wait(job);
}

/* Gaps */

static const char *module_of(const trc_job *job, uint32_t tensor) {
    return trc_meaning_of(job, tensor)->said.module;
}

static bool lacks_most_layers(trc_job *job, const trc_step_part *part) {
    trc_names with_output = {0};
    uint32_t id = 0;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        if (trc_role_of(job, tensor) == TRC_ROLE_ACTIVATION && trc_is_recorded_at(job, tensor, part))
            job->outcome.lacks_memory |= trc_names_add(&with_output, module_of(job, tensor), &id) != TRC_OK;
    size_t layers = 0;
    size_t lacking = 0;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++) {
        const char *module = trc_role_of(job, tensor) == TRC_ROLE_WEIGHT ? module_of(job, tensor) : "";
        layers += module[0] != '\0';
        lacking += module[0] != '\0' && trc_names_find(&with_output, module) == TRC_NO_ID;
    }
    trc_names_release(&with_output);
    return 2 * lacking > layers;
}

static unsigned gaps_in_activations(trc_job *job, const trc_step_part *part) {
    bool has_output = false;
    bool has_layer = false;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++) {
        if (trc_role_of(job, tensor) != TRC_ROLE_ACTIVATION || !trc_is_recorded_at(job, tensor, part))
            continue;
        const bool is_output = trc_has_trait(job, tensor, TRC_OF_WHOLE_MODEL);
        has_output |= is_output;
        has_layer |= !is_output;
    }
    /* A model may be a single layer. */
    if (has_output && !job->check->meanings.has_weights_in_layers &&
        trc_first_with_role(job, TRC_ROLE_WEIGHT) != TRC_NO_ID)
        return 0;
    if (!has_layer)
        return TRC_LACKS_LAYERS | (has_output ? 0 : TRC_LACKS_OUTPUT);
    return (lacks_most_layers(job, part) ? TRC_LACKS_MOST_LAYERS : 0) |
           (job->check->meanings.tells_model_output && !has_output ? TRC_LACKS_OUTPUT : 0);
}

unsigned trc_gaps_at(trc_job *job, const trc_step_part *part) {
    /* Evaluation runs on the weights of the training steps about it. */
    const bool is_training = part->step.mode == TRC_TRAIN || part->step.mode == TRC_GLOBAL;
    const bool has_weights = is_training ? trc_has_roles_at(job, TRC_ROLE_WEIGHT, TRC_ROLE_BIAS, part)
                                         : trc_first_with_role(job, TRC_ROLE_WEIGHT) != TRC_NO_ID;
    return (has_weights ? 0 : TRC_LACKS_WEIGHTS) |
           (trc_has_roles_at(job, TRC_ROLE_INPUT, TRC_ROLE_INPUT, part) ? 0 : TRC_LACKS_BATCH) |
           gaps_in_activations(job, part) |
           (trc_has_roles_at(job, TRC_ROLE_LOSS, TRC_ROLE_LOSS, part) ? 0 : TRC_LACKS_LOSS) |
           (trc_has_roles_at(job, TRC_ROLE_GRADIENT, TRC_ROLE_GRADIENT, part) ? 0 : TRC_LACKS_GRADIENTS);
}

trc_phrase trc_gaps_in_words(unsigned gaps) {
    static const char *const words[] = {"the weights",           "the batch",          "the layers' outputs",
                                        "most layers' outputs",  "the model's output", "the loss",
                                        "the weights' gradients"};
    trc_phrase phrase = {""};
    for (size_t at = 0; at < TRC_COUNT_OF(words); at++) {
        const size_t length = strlen(phrase.text);
        if (gaps >> at & 1)
            snprintf(phrase.text + length, sizeof phrase.text - length, "%s%s",
                     length == 0      ? ""
                     : gaps >> at > 1 ? ", "
                                      : " and ",
                     words[at]);
    }
    return phrase;
}
