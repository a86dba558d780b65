/* Questions about a tensor that need less than its statistics do. */
#include "view.h"

#include "format/reduce.h"
#include "tensor/finiteness.h"
#include "tensor/units.h"

#include <string.h>

static PyObject *reduce(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tensor = NULL;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "Os", &tensor, &name))
        return NULL;
    trc_reduction reduction = 0;
    while (reduction < TRC_REDUCTION_COUNT && strcmp(name, trc_reduction_name(reduction)) != 0)
        reduction++;
    if (reduction == TRC_REDUCTION_COUNT)
        return PyErr_Format(PyExc_ValueError, "There is no reduction named %s.", name);
    trp_view view;
    if (!trp_view_open_numbers(tensor, &view))
        return NULL;
    const trp_work work = trp_work_begin(trc_event_content_size(&view.event));
    const trc_status status = trp_view_pack(&view, TRP_ANY_ORDER);
    const double result = status == TRC_OK ? trc_reduce(reduction, view.event.dtype, view.data,
                                                        (size_t)view.event.element_count)
                                           : 0;
    trp_work_end(work);
    trp_view_close(&view);
    return status == TRC_OK ? PyFloat_FromDouble(result) : PyErr_NoMemory();
}

static PyObject *finiteness(PyObject *module, PyObject *tensor) {
    (void)module;
    trp_view view;
    if (!trp_view_open_numbers(tensor, &view))
        return NULL;
    const trp_work work = trp_work_begin(trc_event_content_size(&view.event));
    const bool is_packed = trp_view_pack(&view, TRP_ANY_ORDER) == TRC_OK;
    const trc_finiteness found =
        trc_finiteness_of(view.event.dtype, view.data, is_packed ? (size_t)view.event.element_count : 0);
    trp_work_end(work);
    trp_view_close(&view);
    return is_packed ? PyLong_FromLong((long)found) : PyErr_NoMemory();
}

/* Once the view is packed in any order, which has the axes by their strides. */
static trc_unit_layout layout_along(const trp_view *view, size_t axis) {
    const trc_shape *shape = &view->event.shape;
    trc_unit_layout layout = {1, (size_t)shape->sizes[axis], 1};
    for (size_t other = 0; other < shape->rank; other++) {
        const int64_t gap = view->strides[axis] - view->strides[other];
        if (other != axis)
            *(gap > 0 || (gap == 0 && other > axis) ? &layout.run : &layout.rows) *=
                (size_t)shape->sizes[other];
    }
    return layout;
}

static PyObject *dead_share(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tensor = NULL;
    unsigned axis = 0;
    trp_view view;
    if (!PyArg_ParseTuple(arguments, "OI", &tensor, &axis) || !trp_view_open_numbers(tensor, &view))
        return NULL;
    if (axis >= view.event.shape.rank || view.event.element_count == 0) {
        trp_view_close(&view);
        return PyErr_Format(PyExc_ValueError, "The tensor has no units along that axis.");
    }
    const trc_unit_layout layout = layout_along(&view, axis);
    size_t dead = 0;
    const trp_work work = trp_work_begin(trc_event_content_size(&view.event));
    const bool is_counted = trp_view_pack(&view, TRP_ANY_ORDER) == TRC_OK &&
                            trc_count_dead_units(view.event.dtype, view.data, layout, &dead) == TRC_OK;
    trp_work_end(work);
    trp_view_close(&view);
    return is_counted ? PyFloat_FromDouble((double)dead / (double)layout.units) : PyErr_NoMemory();
}

PyMethodDef trp_scan_functions[] = {TRP_METHOD(reduce, METH_VARARGS),
                                    TRP_METHOD(finiteness, METH_O),
                                    TRP_METHOD(dead_share, METH_VARARGS),
                                    {0}};
