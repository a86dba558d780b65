/* _native.Measurement, and the functions that compute from a tensor. */
#include "view.h"

#include "format/reduce.h"
#include "system/float_mode.h"
#include "tensor/movement.h"

#include <stdlib.h>
#include <structmember.h>

typedef struct {
    PyObject object;
    trc_measurement measurement;
} measurement_object;

const trc_measurement *trp_measurement_of(PyObject *object) {
    return &((measurement_object *)object)->measurement;
}

static void dealloc(PyObject *self) {
    free(trp_measurement_of(self)->histogram.bins.items);
    trp_free_object(self);
}

static PyObject *get_number(PyObject *self, void *unused) {
    (void)unused;
    const trc_measurement *measurement = trp_measurement_of(self);
    if (measurement->stats.count != 1)
        return Py_NewRef(Py_None);
    return PyFloat_FromDouble(trc_dtype_read(measurement->dtype, measurement->element));
}

static PyObject *get_is_finite(PyObject *self, void *unused) {
    (void)unused;
    const trc_stats *stats = &trp_measurement_of(self)->stats;
    return PyBool_FromLong(stats->nan + stats->positive_inf + stats->negative_inf == 0);
}

static PyObject *get_bins(PyObject *self, void *unused) {
    (void)unused;
    trc_intervals intervals = {0};
    const trc_status status = trc_histogram_intervals(&trp_measurement_of(self)->histogram, &intervals);
    PyObject *bins = status == TRC_OK ? PyTuple_New((Py_ssize_t)intervals.count) : PyErr_NoMemory();
    for (size_t i = 0; bins != NULL && i < intervals.count; i++) {
        const trc_interval interval = intervals.items[i];
        PyObject *bin =
            Py_BuildValue("ddK", interval.lower, interval.upper, (unsigned long long)interval.count);
        if (bin == NULL || PyTuple_SetItem(bins, (Py_ssize_t)i, bin) < 0)
            Py_CLEAR(bins);
    }
    free(intervals.items);
    return bins;
}

#define FIGURE(name, type) {#name, type, offsetof(measurement_object, measurement.stats.name), READONLY, NULL}

static PyMemberDef figures[] = {
    FIGURE(count, T_ULONGLONG),
    FIGURE(zeros, T_ULONGLONG),
    FIGURE(nan, T_ULONGLONG),
    FIGURE(positive_inf, T_ULONGLONG),
    FIGURE(negative_inf, T_ULONGLONG),
    FIGURE(min, T_DOUBLE),
    FIGURE(max, T_DOUBLE),
    FIGURE(mean, T_DOUBLE),
    FIGURE(std, T_DOUBLE),
    FIGURE(l1, T_DOUBLE),
    FIGURE(l2, T_DOUBLE),
    {0},
};

static PyGetSetDef properties[] = {{.name = "number", .get = get_number},
                                   {.name = "is_finite", .get = get_is_finite},
                                   {.name = "bins", .get = get_bins},
                                   {0}};

PyType_Spec trp_measurement_spec = {
    "trialscope._native.Measurement", sizeof(measurement_object), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    (PyType_Slot[]){{Py_tp_dealloc, dealloc}, {Py_tp_members, figures}, {Py_tp_getset, properties}, {0}}};

PyObject *trp_wrap_measurement(trc_measurement *measurement, trc_status status) {
    static const trc_error mismatch = {"The device's figures do not fit the tensor's shape."};
    PyObject *object =
        status == TRC_OK ? PyType_GenericAlloc(trp_measurement_type, 0) : trp_raise(status, &mismatch);
    if (object != NULL)
        ((measurement_object *)object)->measurement = *measurement;
    else
        free(measurement->histogram.bins.items);
    return object;
}

static bool open_numbers(PyObject *tensor, trp_view *view) {
    if (!trp_view_open(tensor, view))
        return false;
    if (view->event.dtype != TRC_STRING)
        return true;
    trp_view_close(view);
    PyErr_SetString(PyExc_TypeError, "Strings have no statistics.");
    return false;
}

static PyObject *measure(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tensor = NULL;
    trc_measurement measurement = {.shape.rank = SIZE_MAX};
    trp_view view;
    if (!PyArg_ParseTuple(arguments, "O|O&", &tensor, trp_to_shape, &measurement.shape) ||
        !open_numbers(tensor, &view))
        return NULL;
    uint64_t dense_count = 0;
    if (measurement.shape.rank == SIZE_MAX || !trc_shape_count(&measurement.shape, &dense_count) ||
        dense_count < view.event.element_count)
        measurement.shape = view.event.shape;
    measurement.dtype = view.event.dtype;

    PyThreadState *state = trp_release_gil(trc_event_content_size(&view.event));
    const trc_float_mode callers_mode = trc_float_mode_enter();
    trc_status status = trp_view_pack(&view, TRP_ANY_ORDER);
    if (status == TRC_OK)
        status = trc_measurement_take(&measurement, view.data, (size_t)view.event.element_count);
    trc_float_mode_leave(callers_mode);
    trp_acquire_gil(state);
    trp_view_close(&view);
    return trp_wrap_measurement(&measurement, status);
}

static PyObject *pool(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *parts[2] = {NULL, NULL};
    if (!PyArg_ParseTuple(arguments, "O!O!", trp_measurement_type, &parts[0], trp_measurement_type,
                          &parts[1]))
        return NULL;
    trc_measurement pooled = {0};
    const trc_float_mode callers_mode = trc_float_mode_enter();
    const trc_status status =
        trc_measurement_pool(&pooled, trp_measurement_of(parts[0]), trp_measurement_of(parts[1]));
    trc_float_mode_leave(callers_mode);
    return trp_wrap_measurement(&pooled, status);
}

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
    if (!open_numbers(tensor, &view))
        return NULL;
    PyThreadState *state = trp_release_gil(trc_event_content_size(&view.event));
    const trc_float_mode callers_mode = trc_float_mode_enter();
    const trc_status status = trp_view_pack(&view, TRP_ANY_ORDER);
    const double result = status == TRC_OK ? trc_reduce(reduction, view.event.dtype, view.data,
                                                        (size_t)view.event.element_count)
                                           : 0;
    trc_float_mode_leave(callers_mode);
    trp_acquire_gil(state);
    trp_view_close(&view);
    return status == TRC_OK ? PyFloat_FromDouble(result) : PyErr_NoMemory();
}

static PyObject *movement_between(trp_view *before, trp_view *after) {
    if (before->event.dtype != TRC_FLOAT32 || after->event.dtype != TRC_FLOAT32 ||
        before->event.element_count != after->event.element_count)
        return PyErr_Format(PyExc_ValueError, "Both tensors must be of float32, and of one size.");
    PyThreadState *state = trp_release_gil(trc_event_content_size(&before->event));
    const trc_float_mode callers_mode = trc_float_mode_enter();
    const bool are_packed =
        trp_view_pack(before, TRP_C_ORDER) == TRC_OK && trp_view_pack(after, TRP_C_ORDER) == TRC_OK;
    const trc_movement moved =
        trc_movement_of(before->data, after->data, are_packed ? (size_t)before->event.element_count : 0);
    trc_float_mode_leave(callers_mode);
    trp_acquire_gil(state);
    return are_packed ? Py_BuildValue("dd", moved.size, moved.distance) : PyErr_NoMemory();
}

static PyObject *movement(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tensors[2] = {NULL, NULL};
    trp_view before;
    trp_view after;
    if (!PyArg_ParseTuple(arguments, "OO", &tensors[0], &tensors[1]) || !trp_view_open(tensors[0], &before))
        return NULL;
    PyObject *result = NULL;
    if (trp_view_open(tensors[1], &after)) {
        result = movement_between(&before, &after);
        trp_view_close(&after);
    }
    trp_view_close(&before);
    return result;
}

PyMethodDef trp_measuring_functions[] = {TRP_METHOD(measure, METH_VARARGS),
                                         TRP_METHOD(pool, METH_VARARGS),
                                         TRP_METHOD(reduce, METH_VARARGS),
                                         TRP_METHOD(movement, METH_VARARGS),
                                         {0}};
