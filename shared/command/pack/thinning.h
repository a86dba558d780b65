/* Chooses the points that stand for a whole curve. */
#ifndef TRC_PACK_THINNING_H
#define TRC_PACK_THINNING_H

#include "command/pack/curves.h"

/* Appends about `quota` of the track's indices, in the order of writing; or all, if there are no more.
 *
 * Numbers always keep their ends, their extremes, the steps that findings name, and the first point that is
 * not finite with the one before it. Other points are large, so they keep as many of these as the quota
 * allows. It sets *loses_non_finite if those that are not finite were too many to keep. */
trc_status trc_thin(const trc_curve *curve, const trc_named_places *named, size_t quota, trc_ids *kept,
                    bool *loses_non_finite);

#endif
