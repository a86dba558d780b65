/* The images that were logged under one name at one step. */
#ifndef TRC_IMAGES_H
#define TRC_IMAGES_H

#include "catalog/lookup.h"
#include "fetch/query.h"
#include "format/tensorflow/summary_value.h"

typedef struct {
    trc_images images; /* with the sizes of their bytes, but no pointers */
    trc_bytes encoded; /* those bytes, one image after another */
} trc_image_set;

/* Reads the sample that trc_lookup_sample finds. NULL when out of memory. */
trc_query *trc_images_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter);

/* The answer of a finished query, which still owns it. */
const trc_image_set *trc_images_query_answer(const trc_query *query);

#endif
