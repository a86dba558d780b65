#include "digest/summary.h"

#include <math.h>
#include <stdlib.h>

trc_extent trc_extent_unknown(void) {
    return (trc_extent){(double)NAN, (double)NAN};
}

static unsigned as_flags(double number) {
    return number >= 0 && number <= UINT16_MAX ? (unsigned)number : 0;
}

void trc_extent_include(trc_extent *extent, trc_statistic statistic, trc_extent other) {
    if (statistic == TRC_STAT_FLAGS)
        extent->low = extent->high = as_flags(extent->high) | as_flags(other.high);
    else if (isnan(extent->low))
        *extent = other;
    else
        *extent = (trc_extent){trc_lesser(extent->low, other.low), trc_greater(extent->high, other.high)};
}

static size_t group_end(const trc_segment *segment, size_t group) {
    const size_t end = (group + 1) * TRC_GROUP_STEPS;
    return end < segment->steps.count ? end : segment->steps.count;
}

/* A bit for each mode. */
static unsigned modes_in(const trc_segment *segment, const trc_track *track, size_t group) {
    unsigned modes = 0;
    for (size_t step = group * TRC_GROUP_STEPS; step < group_end(segment, group); step++)
        if (trc_track_letter(track, step) != TRC_NOT_RECORDED)
            modes |= 1U << segment->steps.items[step].mode;
    return modes;
}

bool trc_summary_next_block(const trc_segment *segment, trc_block *block) {
    for (bool started = block->mode != 0; block->modes_left == 0; started = true) {
        if (started && ++block->group * TRC_GROUP_STEPS >= segment->steps.count) {
            block->group = 0;
            block->track++;
        }
        if (block->track >= segment->tracks.count)
            return false;
        block->modes_left = modes_in(segment, &segment->tracks.items[block->track], block->group);
    }
    block->mode = (trc_mode)__builtin_ctz(block->modes_left);
    block->modes_left &= block->modes_left - 1;
    return true;
}

trc_status trc_summaries_add(trc_extents summaries[TRC_STATISTICS], const trc_segment *segment,
                             const trc_track *track, const trc_rows *rows) {
    const trc_row *row = rows->rows.items;
    for (size_t group = 0; group * TRC_GROUP_STEPS < segment->steps.count; group++) {
        const unsigned modes = modes_in(segment, track, group);
        const size_t first_cell = summaries[0].count;
        for (int i = 0; i < __builtin_popcount(modes); i++)
            for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
                TRC_TRY(TRC_ARRAY_ADD(&summaries[statistic], trc_extent_unknown()));
        for (size_t step = group * TRC_GROUP_STEPS; step < group_end(segment, group); step++) {
            if (trc_track_letter(track, step) == TRC_NOT_RECORDED)
                continue;
            const unsigned earlier_modes = modes & ((1U << segment->steps.items[step].mode) - 1);
            const size_t cell = first_cell + (size_t)__builtin_popcount(earlier_modes);
            const trc_figures figures = trc_row_figures(rows, row++);
            for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
                trc_extent_include(&summaries[statistic].items[cell], statistic,
                                   (trc_extent){figures.of[statistic], figures.of[statistic]});
        }
    }
    return TRC_OK;
}

trc_status trc_summary_encode(const trc_crc32c *crc, trc_deflater *deflater, trc_deflate_kind kind,
                              const trc_extents *summary, trc_bytes *out) {
    trc_table table;
    TRC_TRY(trc_table_encode(summary->items, sizeof(trc_extent), summary->count, &table));
    Trc__Extents message = TRC__EXTENTS__INIT;
    message.table = table.columns;
    message.n_table = table.column_count;
    const trc_status status = trc_frame_append_deflated(crc, deflater, kind, &message.base, out);
    free(table.bytes);
    return status;
}

/* Neighbouring tracks mostly share one schedule, and so have as many cells. */
static size_t cell_count(const trc_segment *segment) {
    size_t total = 0;
    for (size_t at = 0, cells = 0; at < segment->tracks.count; at++) {
        const trc_track *track = &segment->tracks.items[at];
        if (at == 0 || track->schedule.bytes != track[-1].schedule.bytes) {
            cells = 0;
            for (size_t group = 0; group * TRC_GROUP_STEPS < segment->steps.count; group++)
                cells += (size_t)__builtin_popcount(modes_in(segment, track, group));
        }
        total += cells;
    }
    return total;
}

trc_status trc_summary_decode(const trc_crc32c *crc, const trc_segment *segment, trc_span record,
                              trc_extents *summary) {
    const size_t count = cell_count(segment);
    summary->count = 0;
    if (TRC_ARRAY_OPEN(summary, 0, count) == NULL)
        return TRC_NO_MEMORY;
    void *inflated = NULL;
    TRC_TRY(trc_frame_inflate(crc, record, &trc__extents__descriptor, &inflated));
    const Trc__Extents *message = inflated;
    const bool sound =
        trc_table_decode(message->table, message->n_table, summary->items, sizeof(trc_extent), count);
    trc_message_free(inflated);
    return sound ? TRC_OK : TRC_DAMAGED;
}
