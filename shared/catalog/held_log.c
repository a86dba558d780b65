#include "catalog/held_log.h"

#include <stdlib.h>

const char *trc_format_name(trc_format format) {
    static const char *const names[] = {"smdebug", "tensorboard", "tfdbg"};
    return names[format];
}

bool trc_faulty_op_takes(const trc_faulty_op *fault, trc_op_output output) {
    for (size_t i = 0; i < fault->input_count; i++)
        if (fault->inputs[i].tensor == output.tensor && fault->inputs[i].step == output.step)
            return true;
    return false;
}

trc_status trc_held_log_note_unshown(trc_held_log *log, const char *kind, const char *name) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&log->unshown_kinds, &log->unshown, kind, &id));
    return trc_names_add(&log->unshown.items[id], name, NULL);
}

void trc_held_log_release(trc_held_log *log) {
    for (size_t i = 0; i < log->files.count; i++)
        free(log->files.items[i].damage.items);
    for (size_t i = 0; i < TRC_LOG_FOLDERS; i++) {
        trc_names_release(&log->folders[i].names);
        free(log->folders[i].tags.items);
        free(log->folders[i].restarts.items);
    }
    for (size_t i = 0; i < log->unshown.count; i++)
        trc_names_release(&log->unshown.items[i]);
    trc_json_discard(&log->hyperparameters);
    trc_names_release(&log->hyperparameter_texts);
    trc_names_release(&log->unshown_kinds);
    trc_names_release(&log->dump.texts);
    free(log->files.items);
    free(log->unshown.items);
    free(log->dump.ops.items);
    free(log->dump.faults.items);
}
