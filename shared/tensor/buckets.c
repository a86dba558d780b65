#include "tensor/buckets.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_EDGES = 129 };

static int compare_numbers(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Evenly by rank, which suits edges of equal widths and of equal ratios alike. Gives how many are left. */
static size_t thin_edges(double *edges, size_t count) {
    qsort(edges, count, sizeof *edges, compare_numbers);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++)
        if (edges[i] != edges[distinct - 1])
            edges[distinct++] = edges[i];
    if (distinct <= MOST_EDGES)
        return distinct;
    for (size_t i = 0; i < MOST_EDGES; i++)
        edges[i] = edges[(uint64_t)i * (distinct - 1) / (MOST_EDGES - 1)];
    return MOST_EDGES;
}

static void spread(trc_interval interval, const double *edges, size_t bucket_count, double *counts) {
    size_t at = 0;
    TRC_SEEK(at, bucket_count - 1, edges[at + 1] <= interval.lower);
    double left = (double)interval.count;
    /* In halves, since the widest interval has no finite width. */
    const double width = interval.upper / 2 - interval.lower / 2;
    for (; at + 1 < bucket_count && edges[at + 1] < interval.upper && width > 0; at++) {
        const double share = (edges[at + 1] / 2 - fmax(edges[at], interval.lower) / 2) / width;
        counts[at] += (double)interval.count * share;
        left -= (double)interval.count * share;
    }
    counts[at] += fmax(left, 0);
}

trc_status trc_buckets_merge(trc_intervals *intervals) {
    const size_t count = intervals->count;
    if (count < 2)
        return TRC_OK;
    double *edges = calloc(count, 2 * sizeof *edges);
    if (edges == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        edges[2 * i] = intervals->items[i].lower;
        edges[2 * i + 1] = intervals->items[i].upper;
    }
    const size_t edge_count = thin_edges(edges, 2 * count);
    const size_t bucket_count = edge_count > 1 ? edge_count - 1 : 1;
    double counts[MOST_EDGES] = {0};
    for (size_t i = 0; i < count; i++)
        spread(intervals->items[i], edges, bucket_count, counts);

    trc_status status = TRC_OK;
    intervals->count = 0;
    double total = 0;
    for (size_t i = 0; status == TRC_OK && i < bucket_count; total += counts[i++]) {
        const double whole = fmin(round(total + counts[i]) - round(total), 0x1p53);
        if (whole > 0)
            status = TRC_ARRAY_ADD(intervals, (trc_interval){edges[i], edges[i + 1], (uint64_t)whole});
    }
    free(edges);
    return status;
}
