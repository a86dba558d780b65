/* A histogram from exact tails and a sample of the rest, whichever processor counted them. */
#ifndef TRC_ESTIMATE_H
#define TRC_ESTIMATE_H

#include "tensor/histogram.h"

/* Sets the shift and the bins of a histogram whose extremes are set. `binned` values are finite and not zero.
 * `exact` counts some of them one by one, and `sampled` counts an even sample of the others, which is scaled
 * to make up the total. Each has a count for every key from the minimum's to the maximum's.
 *
 * TRC_BAD_ARGUMENT, with no message, if they hold too many values, or too few and no sample. */
trc_status trc_histogram_estimate(trc_histogram *histogram, uint64_t binned, const uint32_t *exact,
                                  const uint32_t *sampled);

#endif
