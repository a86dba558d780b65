/* A segment's coarse summaries: the range of one statistic, for each track, over blocks of steps.
 * A block is the steps of one mode within a group of TRC_GROUP_STEPS neighbours. */
#ifndef TRC_SUMMARY_H
#define TRC_SUMMARY_H

#include "digest/segment.h"

enum { TRC_GROUP_STEPS = 16 };

/* The least and the greatest that are known, or NaN. For flags, both are the union. */
typedef struct {
    double low, high;
} trc_extent;

typedef TRC_ARRAY(trc_extent) trc_extents;

trc_extent trc_extent_unknown(void);
void trc_extent_include(trc_extent *extent, trc_statistic statistic, trc_extent other);

/* A summary has a cell for each block in which a track has rows: by track, then group, then mode.
 * Start from all zeros. */
typedef struct {
    size_t track, group;
    trc_mode mode;
    unsigned modes_left; /* private */
} trc_block;

/* Moves to the next cell's block. False at the end. */
bool trc_summary_next_block(const trc_segment *segment, trc_block *block);

/* Appends a track's cells to each statistic's summary. */
trc_status trc_summaries_add(trc_extents summaries[TRC_STATISTICS], const trc_segment *segment,
                             const trc_track *track, const trc_rows *rows);

trc_status trc_summary_encode(const trc_crc32c *crc, trc_deflater *deflater, trc_deflate_kind kind,
                              const trc_extents *summary, trc_bytes *out);

/* Replaces the content of `summary`. */
trc_status trc_summary_decode(const trc_crc32c *crc, const trc_segment *segment, trc_span record,
                              trc_extents *summary);

#endif
