/* _native.Measurement, and the functions that make one. */
#include "view.h"

#include "measure/measure_all.h"

#include <stdlib.h>
#include <string.h>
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

bool trp_is_finite(PyObject *measurement) {
    const trc_stats *stats = &trp_measurement_of(measurement)->stats;
    return stats->nan + stats->positive_inf + stats->negative_inf == 0;
}

static PyObject *get_is_finite(PyObject *self, void *unused) {
    (void)unused;
    return PyBool_FromLong(trp_is_finite(self));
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

static PyObject *measure(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tensor = NULL;
    trc_measurement measurement = {.shape.rank = SIZE_MAX};
    trp_view view;
    if (!PyArg_ParseTuple(arguments, "O|O&", &tensor, trp_to_shape, &measurement.shape) ||
        !trp_view_open_numbers(tensor, &view))
        return NULL;
    uint64_t dense_count = 0;
    if (measurement.shape.rank == SIZE_MAX || !trc_shape_count(&measurement.shape, &dense_count) ||
        dense_count < view.event.element_count)
        measurement.shape = view.event.shape;
    measurement.dtype = view.event.dtype;

    const trp_work work = trp_work_begin(trc_event_content_size(&view.event));
    trc_status status = trp_view_pack(&view, TRP_ANY_ORDER);
    if (status == TRC_OK)
        status = trc_measurement_take(&measurement, view.data, (size_t)view.event.element_count);
    trp_work_end(work);
    trp_view_close(&view);
    return trp_wrap_measurement(&measurement, status);
}

/* Few enough for the stack. Threads share a large tensor, so more at once would gain little. */
enum { BATCH = 32 };

/* A batch also ends at a tensor that has to be copied, so that there is one copy at a time. */
typedef struct {
    trp_view views[BATCH];
    trc_measure_job jobs[BATCH];
    size_t count;
    uint64_t size;
} batch;

static bool add_to_batch(batch *self, PyObject *tensor, float divisor, PyObject *results, Py_ssize_t place) {
    trp_view *view = &self->views[self->count];
    PyObject *result = PyType_GenericAlloc(trp_measurement_type, 0);
    if (result == NULL || PyList_SetItem(results, place, result) < 0 || tensor == NULL ||
        !trp_view_open_numbers(tensor, view))
        return false;
    trc_measurement *measurement = &((measurement_object *)result)->measurement;
    measurement->dtype = view->event.dtype;
    measurement->shape.rank = view->event.shape.rank;
    memcpy(measurement->shape.sizes, view->event.shape.sizes, measurement->shape.rank * sizeof(int64_t));
    const bool is_packed = trp_view_pack(view, TRP_ANY_ORDER) == TRC_OK;
    self->jobs[self->count++] = (trc_measure_job){measurement, view->data, (size_t)view->event.element_count,
                                                  divisor == 1 ? 0 : divisor};
    self->size += trc_event_content_size(&view->event);
    if (divisor != 1 && !trc_dtype_fits_float(view->event.dtype))
        PyErr_SetString(PyExc_TypeError, "Only what fits float32 can be divided.");
    else if (!is_packed)
        PyErr_NoMemory();
    return PyErr_Occurred() == NULL;
}

static bool measure_batch(batch *self, unsigned threads) {
    PyThreadState *state = trp_release_gil(self->size);
    const trc_status status = trc_measure_all(self->jobs, self->count, threads);
    trp_acquire_gil(state);
    return status == TRC_OK || PyErr_NoMemory() != NULL;
}

static PyObject *measure_all(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *tensors = NULL;
    unsigned threads = 1;
    float divisor = 1;
    if (!PyArg_ParseTuple(arguments, "O!|If", &PyList_Type, &tensors, &threads, &divisor))
        return NULL;
    const Py_ssize_t count = PyList_Size(tensors);
    PyObject *results = PyList_New(count);
    batch next;
    for (Py_ssize_t done = 0; results != NULL && done < count;) {
        next.count = next.size = 0;
        bool is_sound = true;
        do {
            is_sound = add_to_batch(&next, PyList_GetItem(tensors, done), divisor, results, done);
        } while (is_sound && ++done < count && next.count < BATCH &&
                 next.views[next.count - 1].owned == NULL);
        if (!is_sound || !measure_batch(&next, threads))
            Py_CLEAR(results);
        while (next.count > 0)
            trp_view_close(&next.views[--next.count]);
    }
    return results;
}

static PyObject *measure_number(PyObject *module, PyObject *number) {
    (void)module;
    const double value = PyFloat_AsDouble(number);
    if (PyErr_Occurred() != NULL)
        return NULL;
    trc_measurement measurement = {.dtype = TRC_FLOAT64};
    const trp_work work = trp_work_begin(0);
    const trc_status status = trc_measurement_take(&measurement, (const uint8_t *)&value, 1);
    trp_work_end(work);
    return trp_wrap_measurement(&measurement, status);
}

static PyObject *pool(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *parts[2] = {NULL, NULL};
    if (!PyArg_ParseTuple(arguments, "O!O!", trp_measurement_type, &parts[0], trp_measurement_type,
                          &parts[1]))
        return NULL;
    trc_measurement pooled = {0};
    const trp_work work = trp_work_begin(0);
    const trc_status status =
        trc_measurement_pool(&pooled, trp_measurement_of(parts[0]), trp_measurement_of(parts[1]));
    trp_work_end(work);
    return trp_wrap_measurement(&pooled, status);
}

PyMethodDef trp_measuring_functions[] = {TRP_METHOD(measure, METH_VARARGS),
                                         TRP_METHOD(measure_all, METH_VARARGS),
                                         TRP_METHOD(measure_number, METH_O),
                                         TRP_METHOD(pool, METH_VARARGS),
                                         {0}};
