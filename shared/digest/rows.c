#include "digest/rows.h"

#include "base/endian.h"
#include "base/text.h"
#include "format/chunks.h"
#include "format/record.h"

#include <math.h>
#include <stdlib.h>

_Static_assert(sizeof(trc_row) == 20 * sizeof(uint64_t), "a row has padding, or a new column");

/* Keeps 29 bits, which is over eight digits. The rest would be noise that does not deflate. */
static double shorten(double number) {
    enum { DROPPED_BITS = 24 };
    const uint64_t unit = UINT64_C(1) << DROPPED_BITS;
    const double rounded = trc_double_of_bits((trc_bits_of_double(number) + unit / 2) & ~(unit - 1));
    return isnormal(number) && isnormal(rounded) ? rounded : number;
}

static uint64_t finite_count(const trc_stats *stats) {
    return stats->count - stats->nan - stats->positive_inf - stats->negative_inf;
}

void trc_row_describe(trc_row *row, trc_dtype dtype, const trc_stats *stats, const uint8_t *content) {
    row->dtype = dtype;
    if (dtype == TRC_STRING)
        return;
    if (stats->count == 1) {
        memcpy(row->element, content, trc_dtype_size(dtype));
        return;
    }
    row->zeros = stats->zeros;
    row->nan = stats->nan;
    row->positive_inf = stats->positive_inf;
    row->negative_inf = stats->negative_inf;
    if (finite_count(stats) == 0)
        return;
    row->min = stats->min;
    row->max = stats->max;
    row->mean = shorten(stats->mean);
    row->std = shorten(stats->std);
    row->l1 = shorten(stats->l1);
    row->l2 = shorten(stats->l2);
}

trc_status trc_rows_add(trc_rows *rows, const trc_row *row, size_t rank, const int64_t *sizes) {
    const size_t bytes = rank * sizeof *sizes;
    const bool repeats =
        rank == 0 || (rank <= rows->sizes.count &&
                      memcmp(rows->sizes.items + rows->sizes.count - rank, sizes, bytes) == 0);
    if (!repeats) {
        int64_t *room = TRC_ARRAY_OPEN(&rows->sizes, rows->sizes.count, rank);
        if (room == NULL)
            return TRC_NO_MEMORY;
        memcpy(room, sizes, bytes);
    }
    trc_row added = *row;
    added.rank = rank;
    added.chunks_start = 0;
    added.shape_start = rows->sizes.count - rank;
    return TRC_ARRAY_ADD(&rows->rows, added);
}

static const int64_t *sizes_of(const trc_rows *rows, const trc_row *row) {
    return row->rank > 0 ? rows->sizes.items + row->shape_start : NULL;
}

trc_status trc_rows_add_from(trc_rows *rows, const trc_rows *from, size_t index) {
    const trc_row *row = &from->rows.items[index];
    TRC_TRY(trc_rows_add(rows, row, (size_t)row->rank, sizes_of(from, row)));
    size_t count = 0;
    const uint32_t *crcs = trc_row_chunk_crcs(from, row, &count);
    return trc_rows_add_chunk_crcs(rows, crcs, count);
}

trc_status trc_rows_add_chunk_crcs(trc_rows *rows, const uint32_t *crcs, size_t count) {
    rows->rows.items[rows->rows.count - 1].chunks_start = count > 0 ? rows->chunk_crcs.count + 1 : 0;
    return trc_ids_append(&rows->chunk_crcs, crcs, count);
}

void trc_rows_clear(trc_rows *rows) {
    rows->rows.count = rows->sizes.count = rows->chunk_crcs.count = 0;
}

void trc_row_shape(const trc_rows *rows, const trc_row *row, trc_shape *shape) {
    shape->rank = (size_t)row->rank;
    for (size_t axis = 0; axis < shape->rank; axis++)
        shape->sizes[axis] = rows->sizes.items[row->shape_start + axis];
}

static uint64_t element_count(const trc_rows *rows, const trc_row *row) {
    uint64_t count = 1;
    for (size_t axis = 0; axis < row->rank; axis++)
        count *= (uint64_t)rows->sizes.items[row->shape_start + axis];
    return count;
}

static bool is_numeric(const trc_row *row) {
    return row->dtype != 0 && row->dtype != TRC_STRING;
}

static size_t boundary_count(const trc_rows *rows, const trc_row *row) {
    return is_numeric(row)
               ? trc_chunk_boundary_count(element_count(rows, row) * trc_dtype_size((trc_dtype)row->dtype))
               : 0;
}

const uint32_t *trc_row_chunk_crcs(const trc_rows *rows, const trc_row *row, size_t *count) {
    *count = row->chunks_start > 0 ? boundary_count(rows, row) : 0;
    return *count > 0 ? rows->chunk_crcs.items + row->chunks_start - 1 : NULL;
}

bool trc_row_has_element(const trc_rows *rows, const trc_row *row) {
    return is_numeric(row) && element_count(rows, row) == 1;
}

trc_stats trc_row_stats(const trc_rows *rows, const trc_row *row) {
    if (trc_row_has_element(rows, row))
        return trc_stats_of_one(trc_dtype_read((trc_dtype)row->dtype, row->element));
    trc_stats stats = {element_count(rows, row),
                       row->zeros,
                       row->nan,
                       row->positive_inf,
                       row->negative_inf,
                       row->min,
                       row->max,
                       trc_lesser(trc_greater(row->mean, row->min), row->max), /* it was rounded */
                       row->std,
                       row->l1,
                       row->l2};
    if (finite_count(&stats) == 0)
        stats.min = stats.max = stats.mean = stats.std = stats.l1 = stats.l2 = (double)NAN;
    return stats;
}

trc_figures trc_row_figures(const trc_rows *rows, const trc_row *row) {
    const trc_stats stats = trc_row_stats(rows, row);
    return trc_figures_of(is_numeric(row) ? (trc_dtype)row->dtype : TRC_STRING, &stats);
}

trc_status trc_rows_encode(const trc_rows *rows, trc_encoded_rows *encoded) {
    trc__rows__init(&encoded->message);
    TRC_TRY(trc_table_encode(rows->rows.items, sizeof(trc_row), rows->rows.count, &encoded->table));
    encoded->message.table = encoded->table.columns;
    encoded->message.n_table = encoded->table.column_count;
    encoded->message.sizes = rows->sizes.items;
    encoded->message.n_sizes = rows->sizes.count;
    encoded->message.chunk_crcs = rows->chunk_crcs.items;
    encoded->message.n_chunk_crcs = rows->chunk_crcs.count;
    return TRC_OK;
}

static bool has_sound_figures(const trc_row *row, uint64_t count) {
    const uint64_t parts[] = {row->zeros, row->nan, row->positive_inf, row->negative_inf};
    for (size_t i = 0; i < TRC_COUNT_OF(parts); i++) {
        if (parts[i] > count)
            return false;
        count -= parts[i];
    }
    return isfinite(row->min) && isfinite(row->max) && row->min <= row->max;
}

static bool has_sound_chunks(const trc_rows *rows, const trc_row *row) {
    const size_t held = rows->chunk_crcs.count;
    return row->chunks_start == 0 ||
           (row->chunks_start <= held && boundary_count(rows, row) <= held - (row->chunks_start - 1));
}

static bool is_sound(const trc_rows *rows, const trc_row *row) {
    if (row->rank > TRC_MAX_RANK || row->rank > rows->sizes.count ||
        row->shape_start > rows->sizes.count - row->rank)
        return false;
    trc_shape shape;
    uint64_t count = 0;
    trc_row_shape(rows, row, &shape);
    return trc_shape_count(&shape, &count) && has_sound_figures(row, count) &&
           (row->dtype == 0 || trc_dtype_is_known((int64_t)row->dtype)) && row->order <= UINT32_MAX &&
           (row->size == 0 || row->size >= TRC_RECORD_FRAMING_SIZE) && row->size <= TRC_MAX_INTEGER &&
           row->offset <= TRC_MAX_INTEGER - row->size && has_sound_chunks(rows, row);
}

trc_status trc_rows_decode(const Trc__Rows *message, size_t row_count, trc_rows *rows) {
    trc_rows_clear(rows);
    if (message == NULL)
        return TRC_DAMAGED;
    TRC_TRY(trc_ids_append(&rows->chunk_crcs, message->chunk_crcs, message->n_chunk_crcs));
    trc_row *decoded = TRC_ARRAY_OPEN(&rows->rows, 0, row_count);
    int64_t *sizes = TRC_ARRAY_OPEN(&rows->sizes, 0, message->n_sizes);
    if (decoded == NULL || sizes == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < message->n_sizes; i++)
        sizes[i] = message->sizes[i];
    bool sound = trc_table_decode(message->table, message->n_table, decoded, sizeof *decoded, row_count);
    for (size_t i = 0; sound && i < row_count; i++)
        sound = is_sound(rows, &decoded[i]);
    return sound ? TRC_OK : TRC_DAMAGED;
}

void trc_rows_release(trc_rows *rows) {
    free(rows->rows.items);
    free(rows->sizes.items);
    free(rows->chunk_crcs.items);
    *rows = (trc_rows){0};
}
