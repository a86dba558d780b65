/* A tensor's memory as it lies in a Python object: a buffer, a DLPack capsule, or a tuple of a dtype's name,
 * a shape, and either a C-ordered buffer or a tuple of bytes objects. */
#ifndef TRP_VIEW_H
#define TRP_VIEW_H

#include "binding.h"

#include "system/float_mode.h"

typedef struct {
    trc_event event; /* its dtype, shape, count and strings */
    const uint8_t *data;
    int64_t strides[TRC_MAX_RANK]; /* in bytes */

    Py_buffer buffer;
    void *owned; /* the strings, or a copy of the elements */
} trp_view;

/* `object` must outlive the view. After success, the caller closes that. */
bool trp_view_open(PyObject *object, trp_view *view);
bool trp_view_open_numbers(PyObject *object, trp_view *view); /* which refuses strings */
void trp_view_close(trp_view *view);

typedef enum { TRP_C_ORDER, TRP_ANY_ORDER } trp_order;

/* Makes `data` all the elements, side by side, by a copy if need be. It does not need the GIL. */
trc_status trp_view_pack(trp_view *view, trp_order order);

/* Checks that the view, with a name given to its event, fits a record, and packs it for that. */
trc_status trp_view_prepare_record(trp_view *view, trc_error *error);

/* Brackets arithmetic on this many bytes: in the default float mode, and without the GIL if they are many. */
typedef struct {
    PyThreadState *state;
    trc_float_mode callers_mode;
} trp_work;

static inline trp_work trp_work_begin(uint64_t size) {
    PyThreadState *state = trp_release_gil(size);
    return (trp_work){state, trc_float_mode_enter()};
}

static inline void trp_work_end(trp_work work) {
    trc_float_mode_leave(work.callers_mode);
    trp_acquire_gil(work.state);
}

#endif
