/* A segment's coarse summaries: the range of one statistic, for each track, over blocks of steps.
 * A block is the steps of one mode within a group of TRC_GROUP_STEPS neighbours. A segment's totals are
 * summaries with all its steps as one group. */
#ifndef TRC_SUMMARY_H
#define TRC_SUMMARY_H

#include "digest/segment.h"

#include <math.h>

enum { TRC_GROUP_STEPS = 16 };

static inline size_t trc_group_steps(trc_grain grain) {
    return grain == TRC_BY_GROUP ? TRC_GROUP_STEPS : TRC_MAX_SEGMENT_STEPS;
}

/* The least and the greatest that are known, or NaN. For flags, both are the union. */
typedef struct {
    double low, high;
} trc_extent;

typedef TRC_ARRAY(trc_extent) trc_extents;

static inline trc_extent trc_extent_unknown(void) {
    return (trc_extent){(double)NAN, (double)NAN};
}

/* Of an extent of flags. There are none in one that is not known. */
static inline unsigned trc_extent_flags(trc_extent extent) {
    return extent.high >= 0 && extent.high <= UINT16_MAX ? (unsigned)extent.high : 0;
}

static inline void trc_extent_include(trc_extent *extent, trc_statistic statistic, trc_extent other) {
    if (statistic == TRC_STAT_FLAGS)
        extent->low = extent->high = trc_extent_flags(*extent) | trc_extent_flags(other);
    else if (isnan(extent->low))
        *extent = other;
    else
        *extent = (trc_extent){trc_lesser(extent->low, other.low), trc_greater(extent->high, other.high)};
}

/* A summary has a cell for each block in which a track has rows: by track, then group, then mode. */
typedef struct {
    uint32_t group;
    trc_mode mode;
} trc_block;

typedef TRC_ARRAY(trc_block) trc_blocks;

/* Makes `blocks` those of a track. Call it for each track in turn, since neighbours mostly have the same. */
trc_status trc_summary_list_blocks(const trc_segment *segment, trc_grain grain, size_t track,
                                   trc_blocks *blocks);

/* Appends a track's cells to each statistic's summary. */
trc_status trc_summaries_add(trc_extents summaries[TRC_STATISTICS], const trc_segment *segment,
                             const trc_track *track, const trc_rows *rows);

/* Replaces the content of `totals` with those of a summary by group. */
trc_status trc_summary_total(const trc_segment *segment, trc_statistic statistic, const trc_extents *summary,
                             trc_extents *totals);

trc_status trc_summary_encode(const trc_crc32c *crc, trc_deflater *deflater, trc_deflate_kind kind,
                              const trc_extents *summary, trc_bytes *out);

/* Replaces the content of `summary`. */
trc_status trc_summary_decode(const trc_crc32c *crc, const trc_segment *segment, trc_grain grain,
                              trc_span record, trc_extents *summary);

#endif
