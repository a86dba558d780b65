#include "digest/summary.h"

#include <stdlib.h>

static size_t group_end(const trc_segment *segment, trc_grain grain, size_t group) {
    const size_t end = (group + 1) * trc_group_steps(grain);
    return end < segment->steps.count ? end : segment->steps.count;
}

/* A bit for each mode. */
static unsigned modes_in(const trc_segment *segment, const trc_track *track, trc_grain grain, size_t group) {
    const size_t end = group_end(segment, grain, group);
    unsigned modes = 0;
    for (size_t step = group * trc_group_steps(grain); step < end; step++)
        if (trc_track_letter(track, step) != TRC_NOT_RECORDED)
            modes |= 1U << segment->steps.items[step].mode;
    return modes;
}

trc_status trc_summary_list_blocks(const trc_segment *segment, trc_grain grain, size_t track,
                                   trc_blocks *blocks) {
    const trc_track *own = &segment->tracks.items[track];
    if (track > 0 && own->schedule.bytes == own[-1].schedule.bytes)
        return TRC_OK;
    blocks->count = 0;
    for (uint32_t group = 0; group * trc_group_steps(grain) < segment->steps.count; group++)
        for (unsigned modes = modes_in(segment, own, grain, group); modes != 0; modes &= modes - 1)
            TRC_TRY(TRC_ARRAY_ADD(blocks, (trc_block){group, (trc_mode)__builtin_ctz(modes)}));
    return TRC_OK;
}

trc_status trc_summaries_add(trc_extents summaries[TRC_STATISTICS], const trc_segment *segment,
                             const trc_track *track, const trc_rows *rows) {
    const trc_row *row = rows->rows.items;
    for (size_t group = 0; group * TRC_GROUP_STEPS < segment->steps.count; group++) {
        const unsigned modes = modes_in(segment, track, TRC_BY_GROUP, group);
        const size_t first_cell = summaries[0].count;
        for (int i = 0; i < __builtin_popcount(modes); i++)
            for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
                TRC_TRY(TRC_ARRAY_ADD(&summaries[statistic], trc_extent_unknown()));
        for (size_t step = group * TRC_GROUP_STEPS; step < group_end(segment, TRC_BY_GROUP, group); step++) {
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

static trc_status add_totals(const trc_blocks *blocks, trc_statistic statistic, const trc_extent *cells,
                             trc_extents *totals) {
    unsigned modes = 0;
    for (size_t i = 0; i < blocks->count; i++)
        modes |= 1U << blocks->items[i].mode;
    for (; modes != 0; modes &= modes - 1) {
        trc_extent total = trc_extent_unknown();
        for (size_t i = 0; i < blocks->count; i++)
            if (blocks->items[i].mode == (trc_mode)__builtin_ctz(modes))
                trc_extent_include(&total, statistic, cells[i]);
        TRC_TRY(TRC_ARRAY_ADD(totals, total));
    }
    return TRC_OK;
}

trc_status trc_summary_total(const trc_segment *segment, trc_statistic statistic, const trc_extents *summary,
                             trc_extents *totals) {
    trc_blocks blocks = {0};
    trc_status status = TRC_OK;
    totals->count = 0;
    for (size_t track = 0, cell = 0; status == TRC_OK && track < segment->tracks.count;
         track++, cell += blocks.count) {
        status = trc_summary_list_blocks(segment, TRC_BY_GROUP, track, &blocks);
        if (status == TRC_OK && blocks.count > 0)
            status = add_totals(&blocks, statistic, summary->items + cell, totals);
    }
    free(blocks.items);
    return status;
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

static trc_status count_cells(const trc_segment *segment, trc_grain grain, size_t *count) {
    trc_blocks blocks = {0};
    trc_status status = TRC_OK;
    for (size_t track = 0; status == TRC_OK && track < segment->tracks.count; track++) {
        status = trc_summary_list_blocks(segment, grain, track, &blocks);
        *count += blocks.count;
    }
    free(blocks.items);
    return status;
}

trc_status trc_summary_decode(const trc_crc32c *crc, const trc_segment *segment, trc_grain grain,
                              trc_span record, trc_extents *summary) {
    size_t count = 0;
    TRC_TRY(count_cells(segment, grain, &count));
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
