/* _native.Copies: earlier values of some tensors, and how far those have moved since. */
#include "view.h"

#include "tensor/finiteness.h"
#include "tensor/movement.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    uint64_t form;
    size_t stride;
    TRC_ARRAY(uint8_t) sample;
} copy;

typedef struct {
    PyObject object;
    TRC_ARRAY(copy) copies;
    bool is_busy;
} copies_object;

/* Two tensors of one form have each element in the same place. */
static uint64_t form_of(const trp_view *view) {
    const uint64_t prime = 0x100000001B3;
    uint64_t form = (uint64_t)view->event.dtype * prime;
    for (size_t axis = 0; axis < view->event.shape.rank; axis++) {
        const int64_t size = view->event.shape.sizes[axis];
        form = ((form ^ (uint64_t)size) * prime ^ (uint64_t)(size > 1 ? view->strides[axis] : 0)) * prime;
    }
    return form;
}

static void keep_first(copies_object *self, size_t count) {
    while (self->copies.count > count)
        free(self->copies.items[--self->copies.count].sample.items);
}

static void dealloc(PyObject *self) {
    keep_first((copies_object *)self, 0);
    free(((copies_object *)self)->copies.items);
    trp_free_object(self);
}

static bool sample_into(copy *into, const trp_view *view) {
    const size_t count = (size_t)view->event.element_count;
    const size_t size = trc_sample_count(count, into->stride) * trc_dtype_size(view->event.dtype);
    if (size != into->sample.count) {
        free(into->sample.items);
        into->sample.items = malloc(size + 1);
        into->sample.count = into->sample.items != NULL ? size : 0;
    }
    if (size > 0 && into->sample.items != NULL)
        trc_take_sample(view->event.dtype, view->data, count, into->stride, into->sample.items);
    return into->sample.count == size;
}

static bool take_one(copy *into, PyObject *tensor, PyObject *stride) {
    trp_view view;
    into->form = 0;
    into->stride = PyLong_AsSize_t(stride);
    if (PyErr_Occurred() != NULL || !trp_view_open_numbers(tensor, &view))
        return false;
    into->stride += into->stride == 0;
    const trp_work work = trp_work_begin(trc_event_content_size(&view.event));
    const bool is_taken = trp_view_pack(&view, TRP_ANY_ORDER) == TRC_OK && sample_into(into, &view);
    trp_work_end(work);
    into->form = is_taken ? form_of(&view) : 0;
    trp_view_close(&view);
    return is_taken || PyErr_NoMemory() != NULL;
}

/* The GIL is let go meanwhile. */
static bool claim(copies_object *self) {
    if (self->is_busy)
        PyErr_SetString(PyExc_RuntimeError, "Another thread is using these copies.");
    return !self->is_busy && (self->is_busy = true);
}

static PyObject *take(copies_object *self, PyObject *arguments) {
    PyObject *tensors = NULL;
    PyObject *strides = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyList_Type, &tensors, &PyList_Type, &strides) || !claim(self))
        return NULL;
    const size_t count = (size_t)PyList_Size(tensors);
    keep_first(self, count);
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < count; i++) {
        PyObject *stride = PyList_GetItem(strides, (Py_ssize_t)i);
        if (i == self->copies.count && TRC_ARRAY_ADD(&self->copies, (copy){0}) != TRC_OK)
            PyErr_NoMemory();
        is_sound = PyErr_Occurred() == NULL &&
                   take_one(&self->copies.items[i], PyList_GetItem(tensors, (Py_ssize_t)i), stride);
    }
    self->is_busy = false;
    return is_sound ? Py_NewRef(Py_None) : NULL;
}

static bool find_move(const copy *old, trp_view *view, bool tests_all, trc_movement *moved, bool *is_finite) {
    const trc_dtype dtype = view->event.dtype;
    const size_t count = (size_t)view->event.element_count;
    const size_t sample_count = trc_sample_count(count, old->stride);
    copy new = {.stride = old->stride};
    if (trp_view_pack(view, TRP_ANY_ORDER) != TRC_OK || (old->stride > 1 && !sample_into(&new, view)))
        return false;
    const uint8_t *sample = old->stride > 1 ? new.sample.items : view->data;
    *moved = trc_movement_of(dtype, old->sample.items, sample, sample_count);
    if (tests_all && old->stride > 1)
        *is_finite = trc_finiteness_of(dtype, view->data, count) == TRC_ALL_FINITE;
    else
        *is_finite =
            isfinite(moved->distance) || trc_finiteness_of(dtype, sample, sample_count) == TRC_ALL_FINITE;
    free(new.sample.items);
    return true;
}

static PyObject *compare_one(const copy *old, PyObject *tensor, bool tests_all) {
    trp_view view;
    if (tensor == Py_None)
        return Py_NewRef(Py_None);
    if (!trp_view_open_numbers(tensor, &view))
        return NULL;
    PyObject *move = NULL;
    if (form_of(&view) == old->form) {
        trc_movement moved = {0};
        bool is_finite = false;
        const trp_work work = trp_work_begin(trc_event_content_size(&view.event));
        const bool is_found = find_move(old, &view, tests_all, &moved, &is_finite);
        trp_work_end(work);
        move = is_found ? Py_BuildValue("ddO", moved.size, moved.distance, is_finite ? Py_True : Py_False)
                        : PyErr_NoMemory();
    } else {
        move = Py_NewRef(Py_None);
    }
    trp_view_close(&view);
    return move;
}

static PyObject *compare(copies_object *self, PyObject *arguments) {
    PyObject *tensors = NULL;
    int tests_all = 0;
    if (!PyArg_ParseTuple(arguments, "O!p", &PyList_Type, &tensors, &tests_all))
        return NULL;
    if ((size_t)PyList_Size(tensors) != self->copies.count)
        return PyErr_Format(PyExc_ValueError, "There must be a tensor for each copy.");
    if (!claim(self))
        return NULL;
    PyObject *moves = PyList_New(PyList_Size(tensors));
    for (Py_ssize_t i = 0; moves != NULL && i < PyList_Size(moves); i++) {
        PyObject *move = compare_one(&self->copies.items[i], PyList_GetItem(tensors, i), tests_all != 0);
        if (move == NULL || PyList_SetItem(moves, i, move) < 0)
            Py_CLEAR(moves);
    }
    self->is_busy = false;
    return moves;
}

static PyMethodDef methods[] = {TRP_METHOD(take, METH_VARARGS), TRP_METHOD(compare, METH_VARARGS), {0}};

PyType_Spec trp_copies_spec = {
    "trialscope._native.Copies", sizeof(copies_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, PyType_GenericNew}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};
