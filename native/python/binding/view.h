/* A tensor's memory as it lies in a Python object: a buffer, a DLPack capsule, or a tuple of a dtype's name,
 * a shape, and either a C-ordered buffer or a tuple of bytes objects. */
#ifndef TRP_VIEW_H
#define TRP_VIEW_H

#include "binding.h"

typedef struct {
    trc_event event; /* its dtype, shape, count and strings */
    const uint8_t *data;
    int64_t strides[TRC_MAX_RANK]; /* in bytes */

    Py_buffer buffer;
    void *owned; /* the strings, or a copy of the elements */
} trp_view;

/* `object` must outlive the view. After success, the caller closes that. */
bool trp_view_open(PyObject *object, trp_view *view);
void trp_view_close(trp_view *view);

typedef enum { TRP_C_ORDER, TRP_ANY_ORDER } trp_order;

/* Makes `data` all the elements, side by side, by a copy if need be. It does not need the GIL. */
trc_status trp_view_pack(trp_view *view, trp_order order);

/* Checks that the view, with a name given to its event, fits a record, and packs it for that. */
trc_status trp_view_prepare_record(trp_view *view, trc_error *error);

#endif
