#include "digest/table.h"

#include "base/endian.h"

#include <stdlib.h>

/* A column starts with its first cell, and a byte whose bits tell which planes follow. */
enum { CELL_SIZE = 8, PREAMBLE_SIZE = CELL_SIZE + 1 };

static uint64_t change_at(const uint8_t *cells, size_t row_size, size_t row) {
    return trc_load_u64(cells + row * row_size) ^ trc_load_u64(cells + (row - 1) * row_size);
}

/* Returns how many bytes it wrote. */
static size_t encode_column(const uint8_t *cells, size_t row_size, size_t row_count, uint8_t *out) {
    uint64_t changed = 0;
    for (size_t row = 1; row < row_count; row++)
        changed |= change_at(cells, row_size, row);
    if (changed == 0 && trc_load_u64(cells) == 0)
        return 0;
    memcpy(out, cells, CELL_SIZE);
    uint8_t *next = out + PREAMBLE_SIZE;
    out[CELL_SIZE] = 0;
    for (unsigned plane = 0; plane < CELL_SIZE; plane++) {
        if ((changed >> 8 * plane & 0xFF) == 0)
            continue;
        out[CELL_SIZE] |= (uint8_t)(1U << plane);
        for (size_t row = 1; row < row_count; row++)
            *next++ = (uint8_t)(change_at(cells, row_size, row) >> 8 * plane);
    }
    return (size_t)(next - out);
}

trc_status trc_table_encode(const void *rows, size_t row_size, size_t row_count, trc_table *table) {
    *table = (trc_table){.column_count = row_count > 0 ? row_size / CELL_SIZE : 0};
    uint8_t *next = table->bytes = malloc(row_size * (row_count + 1));
    if (next == NULL)
        return TRC_NO_MEMORY;
    for (size_t column = 0; column < table->column_count; column++) {
        const size_t size =
            encode_column((const uint8_t *)rows + column * CELL_SIZE, row_size, row_count, next);
        table->columns[column] = (ProtobufCBinaryData){size, next};
        next += size;
    }
    return TRC_OK;
}

/* `next` is where the planes begin. */
static void decode_changes(uint64_t cell, unsigned planes, const uint8_t *next, uint8_t *cells,
                           size_t row_size, size_t row_count) {
    /* A plane that is not there is read from the first that is, and masked, so that the loop has no branch.
     */
    const uint8_t *of[CELL_SIZE];
    const uint8_t *first = next;
    uint64_t mask = 0;
    for (unsigned plane = 0; plane < CELL_SIZE; plane++) {
        const bool is_there = planes >> plane & 1;
        of[plane] = is_there ? next : first;
        next += is_there ? row_count - 1 : 0;
        mask |= is_there ? UINT64_C(0xFF) << 8 * plane : 0;
    }
    for (size_t at = 0; at + 1 < row_count; at++) {
        const uint64_t change = of[0][at] | (uint64_t)of[1][at] << 8 | (uint64_t)of[2][at] << 16 |
                                (uint64_t)of[3][at] << 24 | (uint64_t)of[4][at] << 32 |
                                (uint64_t)of[5][at] << 40 | (uint64_t)of[6][at] << 48 |
                                (uint64_t)of[7][at] << 56;
        trc_store_u64(cells + (at + 1) * row_size, cell ^= change & mask);
    }
}

/* The cells start as zeros. */
static bool decode_column(ProtobufCBinaryData column, uint8_t *cells, size_t row_size, size_t row_count) {
    if (column.len < PREAMBLE_SIZE || row_count == 0)
        return column.len == 0;
    const unsigned planes = column.data[CELL_SIZE];
    if (column.len != PREAMBLE_SIZE + (size_t)__builtin_popcount(planes) * (row_count - 1))
        return false;
    const uint64_t first = trc_load_u64(column.data);
    for (size_t row = 0; row < (planes == 0 ? row_count : 1); row++)
        trc_store_u64(cells + row * row_size, first);
    if (planes != 0)
        decode_changes(first, planes, column.data + PREAMBLE_SIZE, cells, row_size, row_count);
    return true;
}

bool trc_table_decode(const ProtobufCBinaryData *columns, size_t column_count, void *rows, size_t row_size,
                      size_t row_count) {
    memset(rows, 0, row_size * row_count);
    for (size_t column = 0; column < column_count && column < row_size / CELL_SIZE; column++)
        if (!decode_column(columns[column], (uint8_t *)rows + column * CELL_SIZE, row_size, row_count))
            return false;
    return true;
}
