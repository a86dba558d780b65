/* What the digest knows of one tensor at one step, histogram aside: a row. */
#ifndef TRC_ROWS_H
#define TRC_ROWS_H

#include "digest.pb-c.h"
#include "digest/table.h"
#include "tensor/statistic.h"

/* The members are the table's columns, in order. */
typedef struct {
    uint64_t order;             /* of execution, within the step */
    uint64_t dtype;             /* 0 if only the shape was saved */
    uint64_t rank, shape_start; /* in `sizes` */
    uint64_t offset, size, crc; /* of its record in the event file; the size is 0 if there is none */
    /* Zeros for a tensor of one element. Read them through trc_row_stats. */
    uint64_t zeros, nan, positive_inf, negative_inf;
    double min, max, mean, std, l1, l2;
    uint8_t element[TRC_MAX_ELEMENT_SIZE]; /* of a tensor that has just one */
    uint64_t chunks_start;                 /* in `chunk_crcs`, plus 1; or 0 */
} trc_row;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_row) rows;
    TRC_ARRAY(int64_t) sizes;
    trc_ids chunk_crcs; /* see format/chunks.h */
} trc_rows;

/* Sets a row's dtype and figures. `content` is read only if there is one element. */
void trc_row_describe(trc_row *row, trc_dtype dtype, const trc_stats *stats, const uint8_t *content);

/* Appends `row`, with this shape. */
trc_status trc_rows_add(trc_rows *rows, const trc_row *row, size_t rank, const int64_t *sizes);
trc_status trc_rows_add_from(trc_rows *rows, const trc_rows *from, size_t index);

/* Gives the last row all the CRCs at its chunks' boundaries, or none. */
trc_status trc_rows_add_chunk_crcs(trc_rows *rows, const uint32_t *crcs, size_t count);

void trc_rows_clear(trc_rows *rows);

/* The rest take a row of `rows`. The first gives NULL, and a count of 0, if there are none. */
const uint32_t *trc_row_chunk_crcs(const trc_rows *rows, const trc_row *row, size_t *count);
void trc_row_shape(const trc_rows *rows, const trc_row *row, trc_shape *shape);
bool trc_row_has_element(const trc_rows *rows, const trc_row *row);
trc_stats trc_row_stats(const trc_rows *rows, const trc_row *row);
trc_figures trc_row_figures(const trc_rows *rows, const trc_row *row);

/* Borrows from the rows, and must stay where it is. free(encoded.table.bytes) releases it. */
typedef struct {
    Trc__Rows message;
    trc_table table;
} trc_encoded_rows;

trc_status trc_rows_encode(const trc_rows *rows, trc_encoded_rows *encoded);

/* Replaces the content of `rows`. A NULL message is damage. */
trc_status trc_rows_decode(const Trc__Rows *message, size_t row_count, trc_rows *rows);

void trc_rows_release(trc_rows *rows);

#endif
