#include "format/mode.h"

#include "base/text.h"

#include <string.h>

static const char *const names[] = {
    [TRC_TRAIN] = "TRAIN", [TRC_EVAL] = "EVAL", [TRC_PREDICT] = "PREDICT", [TRC_GLOBAL] = "GLOBAL"};

bool trc_mode_is_known(int64_t number) {
    return number >= TRC_TRAIN && number <= TRC_GLOBAL;
}

const char *trc_mode_name(trc_mode mode) {
    return names[mode];
}

bool trc_mode_parse(const char *name, trc_mode *mode) {
    for (trc_mode candidate = TRC_TRAIN; name != NULL && candidate <= TRC_GLOBAL; candidate++) {
        if (strcmp(name, names[candidate]) == 0) {
            *mode = candidate;
            return true;
        }
    }
    return false;
}

trc_mode trc_mode_suggested_by(const char *tensor_name) {
    static const char *const plain[] = {"valid", "validation", "eval", "evaluation", "test"};
    static const char *const short_forms[] = {"val", "dev"};
    /* Such as "train/q_val" and "std_dev" only look it. */
    const bool may_be_short =
        trc_text_after(tensor_name, "train/") == NULL && !trc_text_has_word(tensor_name, "std");
    if (trc_text_has_any_word(tensor_name, plain, TRC_COUNT_OF(plain)) ||
        ((may_be_short || trc_text_has(tensor_name, "loss")) &&
         trc_text_has_any_word(tensor_name, short_forms, TRC_COUNT_OF(short_forms))))
        return TRC_EVAL;
    return trc_text_has_word(tensor_name, "train") || trc_text_has_word(tensor_name, "training") ? TRC_TRAIN
                                                                                                 : TRC_GLOBAL;
}
