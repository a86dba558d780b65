#include "format/mode.h"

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
