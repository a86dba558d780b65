/* _native.Copies: earlier values of some tensors, and how far those have moved since. */
#include "view.h"

#include "measure/team.h"
#include "tensor/finiteness.h"
#include "tensor/movement.h"

#include <math.h>
#include <stdatomic.h>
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

/* One tensor's part of a call. */
typedef struct {
    trp_view view;
    copy *copy; /* NULL if there is nothing to do */
    bool is_open, is_done;
    trc_movement moved;
    bool is_finite;
} task;

typedef struct {
    bool (*work)(task *, bool tests_all); /* false for lack of memory */
    bool tests_all;
    task *tasks;
    size_t count;
    atomic_size_t next;
} job;

static bool take_sample(task *self, bool unused) {
    (void)unused;
    self->copy->form = form_of(&self->view);
    return sample_into(self->copy, &self->view);
}

static bool find_move(task *self, bool tests_all) {
    const copy *old = self->copy;
    const trc_dtype dtype = self->view.event.dtype;
    const size_t count = (size_t)self->view.event.element_count;
    const size_t sample_count = trc_sample_count(count, old->stride);
    copy new = {.stride = old->stride};
    if (old->stride > 1 && !sample_into(&new, &self->view))
        return false;
    const uint8_t *sample = old->stride > 1 ? new.sample.items : self->view.data;
    self->moved = trc_movement_of(dtype, old->sample.items, sample, sample_count);
    if (tests_all && old->stride > 1)
        self->is_finite = trc_finiteness_of(dtype, self->view.data, count) == TRC_ALL_FINITE;
    else
        self->is_finite = isfinite(self->moved.distance) ||
                          trc_finiteness_of(dtype, sample, sample_count) == TRC_ALL_FINITE;
    free(new.sample.items);
    return true;
}

static void work_through(void *context) {
    job *self = context;
    const trc_float_mode callers_mode = trc_float_mode_enter();
    for (size_t at = 0; (at = atomic_fetch_add(&self->next, 1)) < self->count;) {
        task *each = &self->tasks[at];
        each->is_done = each->copy == NULL || (trp_view_pack(&each->view, TRP_ANY_ORDER) == TRC_OK &&
                                               self->work(each, self->tests_all));
        free(each->view.owned); /* so that there are few packed copies at a time */
        each->view.owned = NULL;
    }
    trc_float_mode_leave(callers_mode);
}

/* Does the job for each tensor but None. The caller frees the tasks, whatever comes of it. */
static bool run(copies_object *self, job *todo, PyObject *tensors, unsigned threads) {
    enum { LEAST_SHARED_SIZE = 1 << 20 };
    todo->tasks = calloc(todo->count + 1, sizeof *todo->tasks);
    if (todo->tasks == NULL) {
        PyErr_NoMemory();
        return false;
    }
    bool is_sound = true;
    uint64_t size = 0;
    for (size_t i = 0; is_sound && i < todo->count; i++) {
        task *each = &todo->tasks[i];
        PyObject *tensor = PyList_GetItem(tensors, (Py_ssize_t)i);
        each->is_open = tensor != NULL && tensor != Py_None && trp_view_open_numbers(tensor, &each->view);
        is_sound = each->is_open || tensor == Py_None;
        if (each->is_open &&
            (todo->work == take_sample || form_of(&each->view) == self->copies.items[i].form)) {
            each->copy = &self->copies.items[i];
            size += trc_event_content_size(&each->view.event);
        }
    }
    if (is_sound) {
        self->is_busy = true;
        PyThreadState *state = trp_release_gil(size);
        trc_team_run(work_through, todo, size >= LEAST_SHARED_SIZE ? threads : 1);
        trp_acquire_gil(state);
        self->is_busy = false;
    }
    for (size_t i = 0; i < todo->count; i++) {
        if (todo->tasks[i].is_open)
            trp_view_close(&todo->tasks[i].view);
        is_sound = is_sound && (todo->tasks[i].is_done || PyErr_NoMemory() != NULL);
    }
    return is_sound;
}

static bool is_free(const copies_object *self) {
    if (self->is_busy)
        PyErr_SetString(PyExc_RuntimeError, "Another thread is using these copies.");
    return !self->is_busy;
}

static bool set_strides(copies_object *self, PyObject *strides, size_t count) {
    keep_first(self, count);
    for (size_t i = 0; i < count; i++) {
        PyObject *item = PyList_GetItem(strides, (Py_ssize_t)i);
        const size_t stride = item != NULL ? PyLong_AsSize_t(item) : 0;
        if (PyErr_Occurred() != NULL)
            return false;
        const trc_status status = i < self->copies.count ? TRC_OK : TRC_ARRAY_ADD(&self->copies, (copy){0});
        if (status != TRC_OK)
            return PyErr_NoMemory() != NULL;
        self->copies.items[i].form = 0;
        self->copies.items[i].stride = stride > 0 ? stride : 1;
    }
    return true;
}

static PyObject *take(copies_object *self, PyObject *arguments) {
    PyObject *tensors = NULL;
    PyObject *strides = NULL;
    unsigned threads = 1;
    if (!PyArg_ParseTuple(arguments, "O!O!I", &PyList_Type, &tensors, &PyList_Type, &strides, &threads) ||
        !is_free(self))
        return NULL;
    job todo = {.work = take_sample, .count = (size_t)PyList_Size(tensors)};
    const bool is_taken = set_strides(self, strides, todo.count) && run(self, &todo, tensors, threads);
    free(todo.tasks);
    if (!is_taken)
        keep_first(self, 0);
    return is_taken ? Py_NewRef(Py_None) : NULL;
}

static PyObject *compare(copies_object *self, PyObject *arguments) {
    PyObject *tensors = NULL;
    int tests_all = 0;
    unsigned threads = 1;
    if (!PyArg_ParseTuple(arguments, "O!pI", &PyList_Type, &tensors, &tests_all, &threads) || !is_free(self))
        return NULL;
    job todo = {.work = find_move, .tests_all = tests_all != 0, .count = self->copies.count};
    if ((size_t)PyList_Size(tensors) != todo.count)
        return PyErr_Format(PyExc_ValueError, "There must be a tensor for each copy.");
    PyObject *moves = run(self, &todo, tensors, threads) ? PyList_New((Py_ssize_t)todo.count) : NULL;
    for (size_t i = 0; moves != NULL && i < todo.count; i++) {
        const task *each = &todo.tasks[i];
        PyObject *move = each->copy == NULL ? Py_NewRef(Py_None)
                                            : Py_BuildValue("ddO", each->moved.size, each->moved.distance,
                                                            each->is_finite ? Py_True : Py_False);
        if (move == NULL || PyList_SetItem(moves, (Py_ssize_t)i, move) < 0)
            Py_CLEAR(moves);
    }
    free(todo.tasks);
    return moves;
}

static PyMethodDef methods[] = {TRP_METHOD(take, METH_VARARGS), TRP_METHOD(compare, METH_VARARGS), {0}};

PyType_Spec trp_copies_spec = {
    "trialscope._native.Copies", sizeof(copies_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, PyType_GenericNew}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};
