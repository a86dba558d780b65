/* The histograms that go with some rows. Each count is a code that keeps its five leading bits. */
#ifndef TRC_BIN_ROWS_H
#define TRC_BIN_ROWS_H

#include "digest/rows.h"

/* A histogram is two runs of neighbouring bins: the negative and the positive. These are a table's columns.
 */
typedef struct {
    struct {
        uint64_t first_key, length;
    } runs[2];
} trc_bin_row;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_bin_row) rows;
    TRC_ARRAY(size_t) starts; /* by row, in `codes` */
    TRC_ARRAY(uint16_t) codes;
} trc_bin_rows;

/* Adds a row. NULL stands for no bins, which is what a tensor of one element is given. */
trc_status trc_bin_rows_add(trc_bin_rows *bins, const trc_histogram *histogram);
trc_status trc_bin_rows_add_from(trc_bin_rows *bins, const trc_bin_rows *from, size_t index);

/* True if each row's bins could be those of its statistics, as trc_bin_rows_read requires. */
bool trc_bin_rows_fit(const trc_bin_rows *bins, const trc_rows *rows);

/* Replaces the content of `histogram`. Its counts add up to the true total. */
trc_status trc_bin_rows_read(const trc_bin_rows *bins, const trc_rows *rows, size_t index,
                             trc_histogram *histogram);

/* Must stay where it is. */
typedef struct {
    Trc__Bins message;
    trc_table table;
} trc_encoded_bins;

/* The caller releases `encoded`, after a failure too. */
trc_status trc_bin_rows_encode(const trc_bin_rows *bins, trc_encoded_bins *encoded);
void trc_encoded_bins_release(trc_encoded_bins *encoded);

/* Replaces the content of `bins`. A NULL message is damage. */
trc_status trc_bin_rows_decode(const Trc__Bins *message, size_t row_count, trc_bin_rows *bins);

void trc_bin_rows_clear(trc_bin_rows *bins);
void trc_bin_rows_release(trc_bin_rows *bins);

#endif
