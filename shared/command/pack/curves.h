/* A run's points, track by track, for an excerpt. A log and a dump give all of theirs. A trial gives those of
 * its losses and metrics, and of the tensors that findings name, each at its mode's own steps. */
#ifndef TRC_PACK_CURVES_H
#define TRC_PACK_CURVES_H

#include "command/framework/reader.h"
#include "load/excerpt/records.h"

/* From the most telling. */
typedef enum {
    TRC_NAMED_CURVE, /* by a finding */
    TRC_MAIN_CURVE,  /* a loss, an accuracy, or the result of an evaluation */
    TRC_OTHER_CURVE,
    TRC_STATISTICS_CURVE, /* of histograms, or of a dump's outputs */
    TRC_DATA_CURVE,       /* of images, text or tensors */
} trc_curve_rank;

typedef struct {
    trc_named_track of; /* it has points, and is settled */
    trc_curve_rank rank;
    bool is_data; /* it may be training data, whatever its rank */
} trc_curve;

typedef struct {
    uint32_t tensor; /* among the names; or TRC_NO_ID for a rule's first finding, which bears on all */
    int64_t step;
} trc_named_step;

/* What a check's findings are about. All zeros is nothing. */
typedef struct {
    trc_names tensors;
    TRC_ARRAY(trc_named_step) steps;
} trc_named_places;

trc_status trc_named_places_find(const cJSON *report, trc_named_places *named);
void trc_named_places_release(trc_named_places *named);

typedef trc_status trc_curve_visitor(void *context, const trc_curve *curve);

trc_status trc_curves_visit(trc_reader *run, const trc_named_places *named, trc_curve_visitor *visit,
                            void *context);

#endif
