#include "tensor/tally.h"

#include "tensor/estimate.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static void clear(uint32_t *table, size_t slot_count) {
    memset(table, 0, slot_count * sizeof *table);
    memset(table + TRC_TALLY_SLOTS, 0, TRC_SPARE_SLOTS * sizeof *table);
}

void trc_tally_begin(trc_tally *tally, const trc_kernel *kernel, const trc_stats_state *chunk) {
    tally->kernel = kernel;
    tally->chunk = chunk;
    tally->shift = trc_histogram_shift(chunk->min, chunk->max);
    tally->first_key = trc_histogram_key(chunk->min, tally->shift);
    tally->last_key = trc_histogram_key(chunk->max, tally->shift);
    clear(tally->exact, tally->last_key - tally->first_key + 1);
    clear(tally->sampled, tally->last_key - tally->first_key + 1);
}

void trc_tally_add(const trc_tally *tally, const uint8_t *floats, size_t count, float lowest, float highest,
                   uint32_t *even_table, uint32_t *odd_table) {
    const trc_slotting slotting = {lowest, highest, tally->first_key, tally->shift};
    _Alignas(32) uint32_t slots[TRC_MOST_DRAWN];
    const size_t in_groups = count - count % TRC_KERNEL_GROUP;
    tally->kernel->find_slots(floats, in_groups, slotting, slots);
    for (const uint32_t *group = slots; group < slots + in_groups; group += TRC_KERNEL_GROUP) {
        for (size_t i = 0; i < TRC_KERNEL_GROUP; i += 2) {
            even_table[group[i]]++;
            odd_table[group[i + 1]]++;
        }
    }
    for (size_t i = in_groups; i < count; i++)
        even_table[trc_tally_slot(floats, i, slotting)]++;
}

static uint64_t bits_of(double number) {
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* trc_histogram_narrow, except that what is not finite stays so. The first loop vectorises, and is right for
 * all that float32 has the range for. */
static void narrow(trc_dtype dtype, const uint8_t *elements, size_t count, float *out) {
    double values[TRC_MOST_DRAWN];
    trc_dtype_to_doubles(dtype, elements, count, values);
    uint64_t wrong_bits = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t magnitude = bits_of(values[i]) & INT64_MAX;
        const uint64_t is_subnormal = ((magnitude - bits_of(DBL_MIN)) & (0 - magnitude)) >> 63;
        const uint64_t kept = bits_of(values[i]) & UINT64_MAX << (DBL_MANT_DIG - FLT_MANT_DIG);
        double truncated = 0;
        memcpy(&truncated, &kept, sizeof kept);
        out[i] = (float)truncated;
        wrong_bits |= (bits_of((double)out[i]) ^ kept) | is_subnormal;
    }
    for (size_t i = 0; wrong_bits != 0 && i < count; i++)
        out[i] = isfinite(values[i]) ? trc_histogram_narrow(values[i]) : NAN;
}

/* With nothing left over, a sample's weight is 1. So both tables serve, and equal values wait less on each
 * other.
 */
void trc_tally_add_all(trc_tally *tally, const trc_elements *elements) {
    if (tally->first_key == tally->last_key) {
        tally->exact[0] = (uint32_t)(tally->chunk->finite - tally->chunk->zeros);
        return;
    }
    float converted[TRC_MOST_DRAWN];
    for (size_t done = 0; done < elements->count; done += TRC_MOST_DRAWN) {
        const size_t count = trc_at_most(elements->count - done, TRC_MOST_DRAWN);
        const uint8_t *floats = elements->bytes + done * trc_dtype_size(elements->dtype);
        if (elements->dtype != TRC_FLOAT32) {
            (trc_dtype_fits_float(elements->dtype) ? trc_dtype_to_floats : narrow)(elements->dtype, floats,
                                                                                   count, converted);
            floats = (const uint8_t *)converted;
        }
        trc_tally_add(tally, floats, count, -FLT_MAX, FLT_MAX, tally->exact, tally->sampled);
    }
}

static trc_status fill(const trc_tally *tally, trc_histogram *histogram) {
    const trc_stats_state *chunk = tally->chunk;
    const uint64_t binned = chunk->finite - chunk->zeros;
    histogram->min = chunk->min;
    histogram->max = chunk->max;
    histogram->zeros = chunk->zeros;
    const trc_status status = trc_histogram_estimate(histogram, binned, tally->exact, tally->sampled);
    if (status != TRC_BAD_ARGUMENT)
        return status;

    /* Another thread wrote to the tensor between the passes, as in Hogwild. What was counted is then a
     * sample, which is thinned until it fits. */
    static const uint32_t none[TRC_TALLY_SLOTS];
    uint32_t thinned[TRC_TALLY_SLOTS];
    const size_t last = tally->last_key - tally->first_key;
    uint64_t counted = 1;
    for (size_t slot = 0; slot <= last; slot++)
        counted += (uint64_t)tally->exact[slot] + tally->sampled[slot];
    const uint64_t room = binned > 2 ? binned - 2 : 0;
    for (size_t slot = 0; slot <= last; slot++)
        thinned[slot] = (uint32_t)(((uint64_t)tally->exact[slot] + tally->sampled[slot]) * room / counted);
    thinned[0] += chunk->min != 0;
    thinned[last] += chunk->max != 0 && chunk->max != chunk->min;
    return trc_histogram_estimate(histogram, binned, none, thinned);
}

trc_status trc_tally_end(const trc_tally *tally, trc_histogram *histogram) {
    if (trc_histogram_is_empty(histogram))
        return fill(tally, histogram);
    trc_histogram counted = {0};
    trc_status status = fill(tally, &counted);
    if (status == TRC_OK)
        status = trc_histogram_merge(histogram, &counted);
    free(counted.bins.items);
    return status;
}
