#include "sweep/labels.h"

#include "base/scoped.h"
#include "catalog/find_meanings.h"

#include <stdlib.h>
#include <string.h>

static bool is_about_the_run(const trc_meaning *meaning) {
    if (trc_meaning_has(meaning, TRC_TREE_NODES) || trc_meaning_has(meaning, TRC_IMPORTANCE))
        return false;
    const trc_role role = meaning->role;
    return role == TRC_ROLE_LOSS || role == TRC_ROLE_METRIC || role == TRC_ROLE_OTHER ||
           role == TRC_ROLE_GRADIENT_NORM || role == TRC_ROLE_LEARNING_RATE || role == TRC_ROLE_LOSS_SCALE ||
           role == TRC_ROLE_SKIPPED;
}

static trc_status add_grounds(const trc_trial *trial, trc_bytes *grounds) {
    const trc_catalog *catalog = &trial->catalog;
    if (!catalog->modes_share_steps || trial->traits->has_collections || trial->traits->traces_ops)
        return TRC_OK;
    for (uint32_t tensor = 0; tensor < catalog->tensors.count; tensor++) {
        const char *name = catalog->tensor_names.texts.items[tensor];
        const char *role = catalog->tensors.items[tensor].said.role;
        TRC_TRY(trc_bytes_append(grounds, name, strlen(name) + 1));
        TRC_TRY(trc_bytes_append(grounds, role, strlen(role) + 1));
        uint8_t forms[TRC_GLOBAL][2];
        for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++) {
            const trc_point_track *track = trc_catalog_point_track(catalog, tensor, mode);
            forms[mode - TRC_TRAIN][0] = track != NULL ? (uint8_t)(track->form + 1) : 0;
            forms[mode - TRC_TRAIN][1] = track != NULL ? (uint8_t)track->dtype : 0;
        }
        TRC_TRY(trc_bytes_append(grounds, forms, sizeof forms));
    }
    return TRC_OK;
}

static trc_status guess(trc_metric_labels *labels, const trc_trial *trial) {
    labels->tensors.count = labels->grounds.count = 0;
    trc_meanings meanings = {0};
    trc_status status = trc_meanings_find(trial, &meanings);
    for (size_t i = 0; status == TRC_OK && i < meanings.tensors.count; i++) {
        const trc_meaning *meaning = &meanings.tensors.items[i];
        const trc_metric_label label = {meaning->role,
                                        trc_goal_of(trial->catalog.tensor_names.texts.items[i], meaning),
                                        trc_meaning_has(meaning, TRC_BOOKKEEPING), is_about_the_run(meaning)};
        status = TRC_ARRAY_ADD(&labels->tensors, label);
    }
    free(meanings.tensors.items);
    return status;
}

trc_status trc_metric_labels_find(trc_metric_labels *labels, const trc_trial *trial) {
    TRC_SCOPED(trc_bytes) grounds = {0};
    TRC_TRY(add_grounds(trial, &grounds));
    if (grounds.count > 0 && grounds.count == labels->grounds.count &&
        memcmp(grounds.items, labels->grounds.items, grounds.count) == 0)
        return TRC_OK;
    TRC_TRY(guess(labels, trial));
    const trc_bytes earlier = labels->grounds;
    labels->grounds = grounds;
    grounds = earlier;
    return TRC_OK;
}

void trc_metric_labels_release(trc_metric_labels *labels) {
    free(labels->tensors.items);
    free(labels->grounds.items);
}
