/* Rewrites the events of a TensorBoard log or a tfdbg dump for sharing. Only the fields that are listed here
 * are copied, so a kind of record that is not known is left out. */
#ifndef TRC_EVENT_FILTER_H
#define TRC_EVENT_FILTER_H

#include "base/names.h"
#include "format/tensorflow/tensor_proto.h"

/* The reader lists the tags of a plugin that it does not know, under its name. */
#define TRC_LEFT_OUT_PLUGIN "left out by pack"

/* Start from zeros. */
typedef struct {
    trc_names tags;
    TRC_ARRAY(uint8_t) plugins; /* by tag, since a writer may name one with the first value alone */
    trc_tensor_proto tensor;
    trc_bytes text;
} trc_event_filter;

/* Both append to `out`. The first keeps scalars, histograms, and hyperparameters that are no secrets. The
 * second keeps ops, places in the code, and counts of each output's elements by their kind. */
trc_status trc_filter_tensorboard_event(trc_event_filter *filter, trc_span event, trc_bytes *out);
trc_status trc_filter_dump_event(trc_event_filter *filter, trc_span event, trc_bytes *out);

void trc_event_filter_release(trc_event_filter *filter);

/* A field that other readers skip marks the first event of each file that has been filtered. */
trc_status trc_event_mark_as_filtered(trc_bytes *event);
bool trc_event_is_filtered(trc_span event);

#endif
