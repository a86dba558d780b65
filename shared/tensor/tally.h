/* Counts one chunk's values in dense tables, which then go into a histogram. */
#ifndef TRC_TALLY_H
#define TRC_TALLY_H

#include "tensor/elements.h"
#include "tensor/histogram.h"
#include "tensor/moments.h"

_Static_assert(TRC_TALLY_SLOTS == 1U << (32 - TRC_HISTOGRAM_MAX_SHIFT), "every key has a slot");

static inline uint32_t trc_tally_slot(const uint8_t *floats, size_t index, trc_slotting slotting) {
    const uint32_t bits = trc_load_u32(floats + index * sizeof bits);
    const float x = trc_float_of_bits(bits);
    return x >= slotting.lowest && x <= slotting.highest && x != 0
               ? ((trc_float_rank(bits) >> slotting.shift) - slotting.first_key) % TRC_TALLY_SLOTS
               : TRC_TALLY_SLOTS + (uint32_t)index % TRC_SPARE_SLOTS;
}

typedef struct {
    const trc_kernel *kernel;
    const trc_stats_state *chunk;
    uint32_t first_key, last_key;
    unsigned shift;
    /* As for trc_histogram_estimate */
    uint32_t exact[TRC_TALLY_SLOTS + TRC_SPARE_SLOTS], sampled[TRC_TALLY_SLOTS + TRC_SPARE_SLOTS];
} trc_tally;

/* Starts on a chunk that has finite values. */
void trc_tally_begin(trc_tally *tally, const trc_kernel *kernel, const trc_stats_state *chunk);

/* Counts those from `lowest` to `highest` but the zeros, of at most TRC_MOST_DRAWN floats. They go to the two
 * tables in turns, which may be the same one. */
void trc_tally_add(const trc_tally *tally, const uint8_t *floats, size_t count, float lowest, float highest,
                   uint32_t *even_table, uint32_t *odd_table);

/* Counts the whole chunk. */
void trc_tally_add_all(trc_tally *tally, const trc_elements *elements);

/* Adds the chunk to the histogram. */
trc_status trc_tally_end(const trc_tally *tally, trc_histogram *histogram);

#endif
