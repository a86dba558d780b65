#include "tensor/statistic.h"

#include <math.h>

static const char *const names[TRC_STATISTICS] = {"count", "min", "max", "mean",  "std",  "l1",
                                                  "l2",    "nan", "inf", "zeros", "flags"};

const char *trc_statistic_name(trc_statistic statistic) {
    return names[statistic];
}

bool trc_statistic_parse(const char *name, trc_statistic *statistic) {
    for (*statistic = 0; name != NULL && *statistic < TRC_STATISTICS; ++*statistic)
        if (strcmp(name, names[*statistic]) == 0)
            return true;
    return false;
}

trc_figures trc_figures_unknown(void) {
    trc_figures figures;
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
        figures.of[statistic] = statistic == TRC_STAT_FLAGS ? 0 : (double)NAN;
    return figures;
}

trc_figures trc_figures_of(trc_dtype dtype, const trc_stats *stats) {
    if (dtype == TRC_STRING) {
        trc_figures figures = trc_figures_unknown();
        figures.of[TRC_STAT_COUNT] = (double)stats->count;
        return figures;
    }
    return (trc_figures){{
        [TRC_STAT_COUNT] = (double)stats->count,
        [TRC_STAT_MIN] = stats->min,
        [TRC_STAT_MAX] = stats->max,
        [TRC_STAT_MEAN] = stats->mean,
        [TRC_STAT_STD] = stats->std,
        [TRC_STAT_L1] = stats->l1,
        [TRC_STAT_L2] = stats->l2,
        [TRC_STAT_NAN] = (double)stats->nan,
        [TRC_STAT_INF] = (double)(stats->positive_inf + stats->negative_inf),
        [TRC_STAT_ZEROS] = (double)stats->zeros,
        [TRC_STAT_FLAGS] = (stats->nan > 0 ? TRC_ROW_HAS_NAN : 0) |
                           (stats->positive_inf > 0 ? TRC_ROW_HAS_POSITIVE_INF : 0) |
                           (stats->negative_inf > 0 ? TRC_ROW_HAS_NEGATIVE_INF : 0),
    }};
}
