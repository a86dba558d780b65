/* Counts a large chunk's tails exactly, and a sample of its bulk. docs/reference/histograms.md has the
 * promises. */
#ifndef TRC_SAMPLE_H
#define TRC_SAMPLE_H

#include "tensor/tally.h"

/* The elements and cells are those of trc_sum_in_floats, and the tally has just begun. */
void trc_tally_sample(trc_tally *tally, const trc_elements *elements, const trc_cells *cells);

#endif
