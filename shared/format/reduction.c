#include "format/reduction.h"

#include "base/text.h"

static const char *const names[TRC_REDUCTION_COUNT] = {
    "min",     "max",     "mean",     "std",     "variance",     "sum",     "prod",     "l1",     "l2",
    "abs_min", "abs_max", "abs_mean", "abs_std", "abs_variance", "abs_sum", "abs_prod", "abs_l1", "abs_l2",
};

const char *trc_reduction_name(trc_reduction reduction) {
    return names[reduction];
}

const char *trc_reduction_parse(const char *record_name, trc_reduction *reduction) {
    const char *operation = trc_text_after(record_name, "smdebug/reductions/");
    for (trc_reduction candidate = 0; operation != NULL && candidate < TRC_REDUCTION_COUNT; candidate++) {
        const char *rest = trc_text_after(operation, names[candidate]);
        if (rest != NULL && rest[0] == '/' && rest[1] != '\0') {
            *reduction = candidate;
            return rest + 1;
        }
    }
    return NULL;
}

bool trc_reduction_shows_health(trc_reduction reduction, bool of_several_elements) {
    const trc_reduction operation = reduction % TRC_REDUCE_ABS_MIN;
    const bool is_deviation = operation == TRC_REDUCE_STD || operation == TRC_REDUCE_VARIANCE;
    return operation != TRC_REDUCE_PROD && (!is_deviation || of_several_elements);
}
