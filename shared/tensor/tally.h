/* Counts values into a histogram at speed, through dense tables that are emptied into it now and then. */
#ifndef TRC_TALLY_H
#define TRC_TALLY_H

#include "tensor/histogram.h"
#include "tensor/kernel.h"

#include <stdbool.h>

/* A slot for every key at the greatest shift. At a lesser one, the keys in use are few, and wrap around. */
#define TRC_TALLY_SLOTS (1U << (32 - TRC_HISTOGRAM_MAX_SHIFT))

/* Neighbouring values go to different tables, so that a run of equal ones does not wait on one counter. */
enum { TRC_TALLY_TABLES = 4 };

static inline uint32_t trc_tally_slot(uint32_t float_bits, unsigned shift) {
    return trc_float_rank(float_bits) >> shift & (TRC_TALLY_SLOTS - 1);
}

typedef struct {
    const trc_kernel *kernel;
    trc_histogram *histogram;
    size_t table_count, cleared_count;

    /* Of what is in the tables */
    uint32_t count, zeros;
    double min, max;
    unsigned shift;
    uint32_t tables[TRC_TALLY_TABLES]
                   [TRC_TALLY_SLOTS + 16]; /* padded, or one slot's four would share a cache set */
} trc_tally;

void trc_tally_init(trc_tally *tally, const trc_kernel *kernel);

/* Starts on a tensor, once any earlier one has been flushed. `expected_count` only tunes it. */
void trc_tally_begin(trc_tally *tally, size_t expected_count, trc_histogram *histogram);

/* Adds 1 to TRC_STATS_BLOCK finite floats, whose extremes and zeros are in `sums`. */
trc_status trc_tally_add(trc_tally *tally, const uint8_t *floats, size_t count, const trc_sums *sums);

/* Moves what has been counted into the histogram. */
trc_status trc_tally_flush(trc_tally *tally);

#endif
