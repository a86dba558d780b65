/* A tensor's statistics as the numbered columns that series and summaries have. */
#ifndef TRC_STATISTIC_H
#define TRC_STATISTIC_H

#include "tensor/stats.h"

/* The digest stores its summaries in this order. */
typedef enum {
    TRC_STAT_COUNT,
    TRC_STAT_MIN,
    TRC_STAT_MAX,
    TRC_STAT_MEAN,
    TRC_STAT_STD,
    TRC_STAT_L1,
    TRC_STAT_L2,
    TRC_STAT_NAN,
    TRC_STAT_INF,
    TRC_STAT_ZEROS,
    TRC_STAT_FLAGS,
    TRC_STATISTICS,
} trc_statistic;

/* The bits of TRC_STAT_FLAGS. They tell what counts cannot: saved reductions show that a tensor holds NaN,
 * but not how many. */
enum {
    TRC_ROW_HAS_NAN = 1,
    TRC_ROW_HAS_POSITIVE_INF = 2,
    TRC_ROW_HAS_NEGATIVE_INF = 4,
    TRC_ROW_FROM_REDUCTIONS = 8,
    TRC_ROW_UNREADABLE = 16,
    TRC_ROW_HAS_NAN_OR_INF = 32, /* and what was recorded does not tell which */
};

enum {
    TRC_NON_FINITE = TRC_ROW_HAS_NAN | TRC_ROW_HAS_POSITIVE_INF | TRC_ROW_HAS_NEGATIVE_INF |
    TRC_ROW_HAS_NAN_OR_INF
};

/* What is not known is NaN. */
typedef struct {
    double of[TRC_STATISTICS];
} trc_figures;

const char *trc_statistic_name(trc_statistic statistic);

/* False if `name` is NULL or no statistic's. */
bool trc_statistic_parse(const char *name, trc_statistic *statistic);

/* With no flags. */
trc_figures trc_figures_unknown(void);

/* Strings have only a count. */
trc_figures trc_figures_of(trc_dtype dtype, const trc_stats *stats);

#endif
