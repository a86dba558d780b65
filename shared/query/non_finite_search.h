/* The first NaN or infinity within a stored value. It reads no further than that. */
#ifndef TRC_NON_FINITE_SEARCH_H
#define TRC_NON_FINITE_SEARCH_H

#include "query/value.h"

/* `kinds` is a sum of TRC_ROW_HAS_NAN and the two infinities' flags. NULL when out of memory. */
trc_query *trc_non_finite_search_new(trc_trial *trial, uint32_t tensor, trc_filter filter, unsigned kinds);

/* Of a finished query. False if there is none; otherwise it sets the element's place along each axis. */
bool trc_non_finite_search_answer(const trc_query *query, trc_shape *index);

#endif
