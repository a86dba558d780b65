/* Tables of 64-bit cells, coded so that they deflate well: column by column, each cell as its difference from
 * the one above, and those differences byte by byte. In memory a row is a struct of 8-byte members. */
#ifndef TRC_TABLE_H
#define TRC_TABLE_H

#include "base/status.h"

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

enum { TRC_MAX_TABLE_COLUMNS = 20 };

/* For a `repeated bytes` field. free(table.bytes) releases it. */
typedef struct {
    ProtobufCBinaryData columns[TRC_MAX_TABLE_COLUMNS];
    size_t column_count;
    uint8_t *bytes;
} trc_table;

trc_status trc_table_encode(const void *rows, size_t row_size, size_t row_count, trc_table *table);

/* Fills `rows`. Columns that the table lacks are zeros, and those that the struct lacks are skipped.
 * False if the table is not one of `row_count` rows. */
bool trc_table_decode(const ProtobufCBinaryData *columns, size_t column_count, void *rows, size_t row_size,
                      size_t row_count);

#endif
