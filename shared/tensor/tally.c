/* Most tensors have the greatest shift. Their slots are simply each float's leading bits, which saves a pass,
 * and are put in order of rank only when they are flushed. */
#include "tensor/tally.h"

#include "base/endian.h"

#include <stdbool.h>
#include <stdlib.h>

/* Below this, clearing and summing four tables costs more than they save. */
enum { LEAST_COUNT_FOR_ALL_TABLES = 16384 };

enum { SWEEP = 32, UNROLLED = 4 * TRC_TALLY_TABLES, NEGATIVE_SLOTS = TRC_TALLY_SLOTS / 2 };

void trc_tally_init(trc_tally *tally, const trc_kernel *kernel) {
    tally->kernel = kernel;
    tally->cleared_count = 0;
    tally->count = tally->zeros = 0;
}

/* A flush leaves the tables clear, so each is cleared here only once. */
void trc_tally_begin(trc_tally *tally, size_t expected_count, trc_histogram *histogram) {
    tally->histogram = histogram;
    tally->table_count = expected_count >= LEAST_COUNT_FOR_ALL_TABLES ? TRC_TALLY_TABLES : 1;
    for (; tally->cleared_count < tally->table_count; tally->cleared_count++)
        memset(tally->tables[tally->cleared_count], 0, sizeof tally->tables[0]);
}

/* These count each word's `word >> shift`. Inlined, so that the shift is a constant. */
#define COUNTING_FUNCTION __attribute__((always_inline)) static inline

#if defined(__wasm_simd128__)

/* An engine spends more on working out an address than on counting there, so vectors do that first. */
COUNTING_FUNCTION void count_in_all_tables(trc_tally *tally, const uint8_t *words, size_t count,
                                           unsigned shift) {
    typedef uintptr_t addresses __attribute__((vector_size(TRC_TALLY_TABLES * sizeof(uint32_t))));
    const addresses tables = {(uintptr_t)tally->tables[0], (uintptr_t)tally->tables[1],
                              (uintptr_t)tally->tables[2], (uintptr_t)tally->tables[3]};
    uint32_t *counters[TRC_STATS_BLOCK];
#pragma GCC unroll 4
    for (size_t at = 0; at < count; at += TRC_TALLY_TABLES) {
        addresses found;
        memcpy(&found, words + at * sizeof(uint32_t), sizeof found);
        found = tables + (found >> shift << 2);
        memcpy(counters + at, &found, sizeof found);
    }
    for (uint32_t **next = counters; next < counters + count; next += UNROLLED) {
#pragma GCC unroll 16
        for (size_t i = 0; i < UNROLLED; i++)
            ++*next[i];
    }
}

#else

/* Counting leaves the memory idle, so it fetches the next block meanwhile. */
COUNTING_FUNCTION void count_in_all_tables(trc_tally *tally, const uint8_t *words, size_t count,
                                           unsigned shift) {
    for (size_t at = 0; at < count; at += UNROLLED) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the end, where no pointer can point */
        __builtin_prefetch((const void *)((uintptr_t)words + (at + TRC_STATS_BLOCK) * sizeof(uint32_t)));
#pragma GCC unroll 8
        for (size_t i = 0; i < UNROLLED; i += 2) {
            const uint64_t pair = trc_load_u64(words + (at + i) * sizeof(uint32_t));
            tally->tables[i % TRC_TALLY_TABLES][(uint32_t)pair >> shift]++;
            tally->tables[i % TRC_TALLY_TABLES + 1][pair >> 32 >> shift]++;
        }
    }
}

#endif

COUNTING_FUNCTION void count_words(trc_tally *tally, const uint8_t *words, size_t count, unsigned shift) {
    size_t at = tally->table_count == TRC_TALLY_TABLES ? count - count % UNROLLED : 0;
    count_in_all_tables(tally, words, at, shift);
#pragma GCC unroll 4
    for (; at < count; at++)
        tally->tables[0][trc_load_u32(words + at * sizeof(uint32_t)) >> shift]++;
}

static uint32_t count_in(const trc_tally *tally, uint32_t slot) {
    uint32_t count = 0;
    for (size_t table = 0; table < tally->table_count; table++)
        count += tally->tables[table][slot];
    return count;
}

static uint32_t count_negative_zeros(const uint8_t *floats, size_t count) {
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += trc_load_u32(floats + i * sizeof(float)) == TRC_FLOAT_SIGN;
    return found;
}

/* Here and below, one table may wrap when zeros are taken out of it; the sum over tables is right. */
static void count_by_leading_bits(trc_tally *tally, const uint8_t *floats, size_t count, uint32_t zeros) {
    const uint32_t positive_before = count_in(tally, 0);
    const uint32_t negative_before = count_in(tally, NEGATIVE_SLOTS);
    count_words(tally, floats, count, TRC_HISTOGRAM_MAX_SHIFT);
    /* A zero shares its slot with the least subnormals of its sign, which are rare. */
    uint32_t negative_zeros = count_in(tally, NEGATIVE_SLOTS) - negative_before;
    if (count_in(tally, 0) - positive_before + negative_zeros != zeros)
        negative_zeros = count_negative_zeros(floats, count);
    tally->tables[0][NEGATIVE_SLOTS] -= negative_zeros;
    tally->tables[0][0] -= zeros - negative_zeros;
}

static void count_by_rank(trc_tally *tally, const uint8_t *floats, size_t count, uint32_t zeros) {
    uint32_t slots[TRC_STATS_BLOCK];
    const size_t in_groups = count - count % TRC_KERNEL_GROUP;
    tally->kernel->find_slots(floats, in_groups, tally->shift, slots);
    for (size_t i = in_groups; i < count; i++)
        slots[i] = trc_tally_slot(trc_load_u32(floats + i * sizeof(float)), tally->shift);
    count_words(tally, (const uint8_t *)slots, count, 0);
    tally->tables[0][trc_tally_slot(0, tally->shift)] -= zeros;
}

trc_status trc_tally_add(trc_tally *tally, const uint8_t *floats, size_t count, const trc_sums *sums) {
    const double min = tally->count > 0 ? trc_lesser(tally->min, sums->min) : sums->min;
    const double max = tally->count > 0 ? trc_greater(tally->max, sums->max) : sums->max;
    const bool is_as_wide = tally->count > 0 && tally->shift == TRC_HISTOGRAM_MAX_SHIFT;
    const unsigned shift = is_as_wide ? tally->shift : trc_histogram_shift(min, max);
    if (tally->count > 0 && (shift != tally->shift || tally->count > UINT32_MAX - count))
        TRC_TRY(trc_tally_flush(tally));
    tally->min = min;
    tally->max = max;
    tally->shift = shift;
    tally->count += (uint32_t)count;
    tally->zeros += (uint32_t)sums->zeros;
    (shift == TRC_HISTOGRAM_MAX_SHIFT ? count_by_leading_bits : count_by_rank)(tally, floats, count,
                                                                               (uint32_t)sums->zeros);
    return TRC_OK;
}

/* Moves the counts of SWEEP slots into the first table. False if all are zero, as most are. */
static bool gather(trc_tally *tally, uint32_t first_slot) {
    uint32_t *counts = tally->tables[0] + first_slot;
    for (size_t table = 1; table < tally->table_count; table++) {
        uint32_t *more = tally->tables[table] + first_slot;
        for (size_t i = 0; i < SWEEP; i++)
            counts[i] += more[i];
        memset(more, 0, SWEEP * sizeof *more);
    }
    uint32_t any = 0;
    for (size_t i = 0; i < SWEEP; i++)
        any |= counts[i];
    return any != 0;
}

/* What XOR turns a key's low bits into its slot with. It is the same throughout a sweep. */
static uint32_t slot_flips(unsigned shift, uint32_t key) {
    if (shift < TRC_HISTOGRAM_MAX_SHIFT)
        return 0;
    return key < NEGATIVE_SLOTS ? TRC_TALLY_SLOTS - 1 : NEGATIVE_SLOTS;
}

/* Clears the tables into a histogram that is empty. */
static trc_status move_counts(trc_tally *tally, trc_histogram *counted) {
    const unsigned shift = tally->shift;
    const uint32_t last_key = trc_histogram_key(tally->max, shift);
    for (uint32_t key = trc_histogram_key(tally->min, shift) / SWEEP * SWEEP; key <= last_key; key += SWEEP) {
        const uint32_t flips = slot_flips(shift, key);
        const uint32_t first_slot = (key % TRC_TALLY_SLOTS ^ flips) / SWEEP * SWEEP;
        if (!gather(tally, first_slot))
            continue;
        uint32_t *counts = tally->tables[0] + first_slot;
        trc_bin *bin = TRC_ARRAY_OPEN(&counted->bins, counted->bins.count, SWEEP);
        if (bin == NULL)
            return TRC_NO_MEMORY;
        for (uint32_t i = 0; i < SWEEP; i++) {
            const uint32_t count = counts[(i ^ flips) % SWEEP];
            *bin = (trc_bin){key + i, count};
            bin += count > 0;
        }
        counted->bins.count = (size_t)(bin - counted->bins.items);
        memset(counts, 0, SWEEP * sizeof *counts);
    }
    if (shift == TRC_HISTOGRAM_MAX_SHIFT)
        (void)gather(tally, NEGATIVE_SLOTS); /* -0 was counted there, even if the minimum is 0 */
    *counted = (trc_histogram){tally->min, tally->max, tally->zeros, shift, counted->bins};
    tally->count = tally->zeros = 0;
    return TRC_OK;
}

trc_status trc_tally_flush(trc_tally *tally) {
    if (tally->count == 0)
        return TRC_OK;
    if (trc_histogram_is_empty(tally->histogram))
        return move_counts(tally, tally->histogram);
    trc_histogram counted = {0};
    trc_status status = move_counts(tally, &counted);
    if (status == TRC_OK)
        status = trc_histogram_merge(tally->histogram, &counted);
    free(counted.bins.items);
    return status;
}
