/* The cells' extremes tell where a tail begins and which few cells reach into it, so only those are read
 * again. */
#include "tensor/sample.h"

#include <float.h>

/* The stride is the greatest power of two that leaves this many elements, and this many binned values. */
enum { LEAST_DRAWN = 1024, LEAST_BINNED = 256, LEAST_STRIDE = 4 };

/* A tail is at least the outermost bins that hold TAIL values. It goes on to any gap of GAP bins that has at
 * most one value in RARITY beyond it. */
enum { TAIL = 16, GAP = 2, RARITY = 256 };

/* With many cells, the search for an edge takes them four at a time. */
enum { MOST_CELLS = TRC_STATS_CHUNK / TRC_CELL, LEAST_CELLS_TO_JOIN = MOST_CELLS / 4 };

/* The upper end of the values, or that of their negatives. */
typedef struct {
    const trc_tally *tally;
    const float *extremes;
    size_t cell_count;
    uint32_t first_key, last_key;
} side;

static float top_of(const side *end, uint32_t key) {
    return trc_float_of_rank(((key + 1) << end->tally->shift) - 1);
}

static size_t cells_above(const side *end, uint32_t key) {
    return end->tally->kernel->count_above(end->extremes, end->cell_count, top_of(end, key));
}

/* Goes down from `key` as long as at most `most` cells reach above it. */
static uint32_t descend(const side *end, uint32_t key, size_t most) {
    bool has_overshot = false;
    for (uint32_t step = 1; step > 0; step = has_overshot ? step / 2 : step * 2) {
        if (key - end->first_key >= step && cells_above(end, key - step) <= most)
            key -= step;
        else
            has_overshot = true;
    }
    return key;
}

static float greater(float a, float b) {
    return a > b ? a : b;
}

static void join_cells(side *end, float *restrict joined) {
    const size_t count = end->cell_count / 4;
    if (end->cell_count < LEAST_CELLS_TO_JOIN || count % TRC_KERNEL_GROUP != 0)
        return;
    const float *cells = end->extremes;
    for (size_t i = 0; i < count; i++)
        joined[i] =
            greater(greater(cells[i], cells[i + count]), greater(cells[i + 2 * count], cells[i + 3 * count]));
    end->extremes = joined;
    end->cell_count = count;
}

/* The outermost value that the bulk may have. */
static float edge_of(side searched, size_t stride, size_t binned) {
    _Alignas(32) float joined[MOST_CELLS / 4];
    join_cells(&searched, joined);
    const side *end = &searched;
    uint32_t edge = descend(end, end->last_key, stride / 2 > TAIL ? stride / 2 : TAIL);
    size_t beyond = 0;
    for (uint32_t key = edge; key - end->first_key >= GAP;) {
        key -= GAP;
        const size_t reached = cells_above(end, key);
        if (reached > binned / RARITY)
            break;
        if (reached == beyond)
            edge = key = descend(end, key, beyond);
        beyond = reached;
    }
    return top_of(end, edge);
}

/* Counts what lies beyond `edge`, which is negated for the lower end. */
static void count_tail(trc_tally *tally, const trc_elements *elements, const float *extremes, float edge,
                       bool is_lower) {
    uint16_t cells[MOST_CELLS];
    const size_t total =
        TRC_CELL * tally->kernel->find_above(extremes, elements->count / TRC_CELL, edge, cells);
    const float start = trc_float_of_rank(trc_float_rank(trc_bits_of_float(edge)) + 1);
    for (size_t done = 0; done < total; done += TRC_MOST_DRAWN) {
        _Alignas(32) float values[TRC_MOST_DRAWN];
        const size_t count = trc_at_most(total - done, TRC_MOST_DRAWN);
        trc_elements_of_cells(elements, cells + done / TRC_CELL, count, values);
        trc_tally_add(tally, (const uint8_t *)values, count, is_lower ? -FLT_MAX : start,
                      is_lower ? -start : FLT_MAX, tally->exact, tally->exact);
    }
}

static void count_tails(trc_tally *tally, const trc_elements *elements, const trc_cells *cells, float lowest,
                        float highest) {
    count_tail(tally, elements, cells->heights, highest, false);
    count_tail(tally, elements, cells->depths, -lowest, true);
}

/* Gives how many values it counted. */
static size_t count_sample(trc_tally *tally, const trc_elements *elements, size_t stride, float lowest,
                           float highest) {
    const size_t total = elements->count / stride;
    for (size_t done = 0; done < total; done += TRC_MOST_DRAWN) {
        _Alignas(32) float values[TRC_MOST_DRAWN];
        const size_t count = trc_at_most(total - done, TRC_MOST_DRAWN);
        trc_elements_draw(elements, done * stride, stride, count, values);
        trc_tally_add(tally, (const uint8_t *)values, count, lowest, highest, tally->sampled, tally->sampled);
    }
    size_t counted = total;
    for (size_t i = 0; i < TRC_SPARE_SLOTS; i++)
        counted -= tally->sampled[TRC_TALLY_SLOTS + i];
    return counted;
}

void trc_tally_sample(trc_tally *tally, const trc_elements *elements, const trc_cells *cells) {
    const size_t binned = (size_t)(tally->chunk->finite - tally->chunk->zeros);
    const size_t most_stride = trc_at_most(elements->count / LEAST_DRAWN, binned / LEAST_BINNED);
    if (most_stride < LEAST_STRIDE) {
        count_tails(tally, elements, cells, 0, 0);
        return;
    }
    const size_t stride = (size_t)1 << (31 - __builtin_clz((unsigned)most_stride));
    const size_t cell_count = elements->count / TRC_CELL;
    const uint32_t mirror = UINT32_MAX >> tally->shift;
    const side upper = {tally, cells->heights, cell_count, tally->first_key, tally->last_key};
    const side lower = {tally, cells->depths, cell_count, mirror - tally->last_key,
                        mirror - tally->first_key};
    const float highest = edge_of(upper, stride, binned);
    const float lowest = -edge_of(lower, stride, binned);
    if (count_sample(tally, elements, stride, lowest, highest) >= LEAST_BINNED / 2) {
        count_tails(tally, elements, cells, lowest, highest);
        return;
    }
    /* The sample all but missed the bulk, or the tails leave none. */
    trc_tally_begin(tally, tally->kernel, tally->chunk);
    trc_tally_add_all(tally, elements);
}
