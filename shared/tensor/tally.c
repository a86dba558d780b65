#include "tensor/tally.h"

#include "base/endian.h"

/* Below this, clearing and summing four tables costs more than they save. */
enum { LEAST_COUNT_FOR_ALL_TABLES = 16384 };

static void clear(trc_tally *tally) {
    tally->count = tally->zeros = 0;
    memset(tally->tables, 0, tally->table_count * sizeof tally->tables[0]);
}

void trc_tally_init(trc_tally *tally, const trc_kernel *kernel, size_t expected_count,
                    trc_histogram *histogram) {
    tally->kernel = kernel;
    tally->histogram = histogram;
    tally->table_count = expected_count >= LEAST_COUNT_FOR_ALL_TABLES ? TRC_TALLY_TABLES : 1;
    clear(tally);
}

static void count_slots(trc_tally *tally, const uint32_t *slots, size_t count) {
    size_t at = 0;
    if (tally->table_count == TRC_TALLY_TABLES) {
        for (; at + TRC_TALLY_TABLES <= count; at += TRC_TALLY_TABLES) {
            tally->tables[0][slots[at]]++;
            tally->tables[1][slots[at + 1]]++;
            tally->tables[2][slots[at + 2]]++;
            tally->tables[3][slots[at + 3]]++;
        }
    }
    for (; at < count; at++)
        tally->tables[0][slots[at]]++;
}

trc_status trc_tally_add(trc_tally *tally, const uint8_t *floats, size_t count, const trc_sums *sums) {
    const double min = tally->count > 0 ? trc_lesser(tally->min, sums->min) : sums->min;
    const double max = tally->count > 0 ? trc_greater(tally->max, sums->max) : sums->max;
    const unsigned shift = trc_histogram_shift(min, max);
    if (tally->count > 0 && (shift != tally->shift || tally->count > UINT32_MAX - count))
        TRC_TRY(trc_tally_flush(tally));
    tally->min = min;
    tally->max = max;
    tally->shift = shift;
    tally->count += (uint32_t)count;
    tally->zeros += (uint32_t)sums->zeros;

    uint32_t slots[TRC_STATS_BLOCK];
    const size_t in_groups = count - count % TRC_KERNEL_GROUP;
    tally->kernel->find_slots(floats, in_groups, shift, slots);
    for (size_t i = in_groups; i < count; i++)
        slots[i] = trc_tally_slot(trc_load_u32(floats + i * sizeof(float)), shift);
    count_slots(tally, slots, count);
    return TRC_OK;
}

trc_status trc_tally_flush(trc_tally *tally) {
    if (tally->count == 0)
        return TRC_OK;
    const unsigned shift = tally->shift;
    tally->tables[0][trc_tally_slot(0, shift)] -= tally->zeros; /* may wrap; the sum over tables is right */

    const uint32_t first_key = trc_histogram_key(tally->min, shift);
    const uint32_t key_count = trc_histogram_key(tally->max, shift) - first_key + 1;
    trc_bin bins[TRC_TALLY_SLOTS];
    trc_histogram counted = {tally->min, tally->max, tally->zeros, shift, {.items = bins}};
    for (uint32_t key = first_key; key - first_key < key_count; key++) {
        uint32_t count = 0;
        for (size_t table = 0; table < tally->table_count; table++)
            count += tally->tables[table][key % TRC_TALLY_SLOTS];
        if (count > 0)
            bins[counted.bins.count++] = (trc_bin){key, count};
    }
    clear(tally);
    return trc_histogram_merge(tally->histogram, &counted);
}
