/* The module's exception, and the handles and conversions that its types share. */
#include "binding.h"

#include <pthread.h>
#include <unistd.h>

static PyObject *error_type;
PyTypeObject *trp_measurement_type;

/* Kept, since getpid is a system call. */
static pid_t this_process;

static void note_process(void) {
    this_process = getpid();
}

bool trp_start(PyObject *module) {
    note_process();
    pthread_atfork(NULL, NULL, note_process);
    error_type = PyErr_NewException("trialscope._native.Error", NULL, NULL);
    return error_type != NULL && PyModule_AddObjectRef(module, "Error", error_type) == 0;
}

PyObject *trp_raise(trc_status status, const trc_error *error) {
    PyObject *arguments = Py_BuildValue("sN", trc_status_code(status),
                                        PyUnicode_DecodeFSDefault(trc_error_message(status, error)));
    if (arguments != NULL)
        PyErr_SetObject(error_type, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

PyThreadState *trp_release_gil(uint64_t size) {
    enum { LEAST_SIZE = 32 << 10 };
    return size >= LEAST_SIZE ? PyEval_SaveThread() : NULL;
}

void trp_acquire_gil(PyThreadState *state) {
    if (state != NULL)
        PyEval_RestoreThread(state);
}

trp_handle *trp_handle_new(PyTypeObject *type) {
    trp_handle *self = (trp_handle *)PyType_GenericAlloc(type, 0);
    if (self != NULL)
        self->process = this_process;
    return self;
}

PyObject *trp_opened(trp_handle *self, trc_status status) {
    if (status == TRC_OK)
        return &self->object;
    trp_raise(status, &self->error);
    Py_DECREF(&self->object);
    return NULL;
}

bool trp_enter(trp_handle *self, uint64_t size, PyThreadState **state) {
    const char *refusal = NULL;
    if (self->handle == NULL)
        refusal = "It has been closed.";
    else if (self->process != this_process)
        refusal = "It belongs to the process that this one was forked from.";
    else if (self->is_busy)
        refusal = "Another thread is using it.";
    if (refusal != NULL) {
        PyErr_SetString(PyExc_RuntimeError, refusal);
        return false;
    }
    if (self->stopped_by != TRC_OK) {
        trp_raise(self->stopped_by, &self->error);
        return false;
    }
    self->is_busy = true;
    *state = trp_release_gil(size);
    return true;
}

PyObject *trp_leave(trp_handle *self, PyThreadState *state, trc_status status) {
    trp_acquire_gil(state);
    self->is_busy = false;
    if (status != TRC_BAD_ARGUMENT)
        self->stopped_by = status;
    return status == TRC_OK ? Py_NewRef(Py_None) : trp_raise(status, &self->error);
}

/* A child has no copy of the writing thread to wait for, and freeing would give up its parent's locks. */
void *trp_take_handle(trp_handle *self) {
    if (self->is_busy)
        return NULL;
    void *handle = self->process == this_process ? self->handle : NULL;
    self->handle = NULL;
    return handle;
}

void trp_free_object(PyObject *self) {
    PyObject *type = (PyObject *)Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

static int refuse(const char *message) {
    if (!PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, message);
    return 0;
}

int trp_to_shape(PyObject *sizes, void *shape) {
    trc_shape *read = shape;
    const Py_ssize_t rank = PySequence_Size(sizes);
    if (rank < 0 || rank > TRC_MAX_RANK)
        return refuse("A shape may have at most 64 sizes.");
    read->rank = (size_t)rank;
    for (Py_ssize_t axis = 0; axis < rank && !PyErr_Occurred(); axis++) {
        PyObject *size = PySequence_GetItem(sizes, axis);
        read->sizes[axis] = size != NULL ? PyLong_AsLongLong(size) : -1;
        Py_XDECREF(size);
    }
    uint64_t count = 0;
    return !PyErr_Occurred() && trc_shape_count(read, &count) ? 1
                                                              : refuse("A shape's sizes must be 0 or more.");
}

int trp_to_mode(PyObject *number, void *mode) {
    const long long read = PyLong_AsLongLong(number);
    if (!trc_mode_is_known(read))
        return refuse("The mode must be TRAIN, EVAL, PREDICT or GLOBAL.");
    *(trc_mode *)mode = (trc_mode)read;
    return 1;
}

int trp_to_step(PyObject *number, void *step) {
    const long long read = PyLong_AsLongLong(number);
    *(int64_t *)step = read;
    return read >= 0 && read <= TRC_MAX_INTEGER ? 1 : refuse("A step must be 0 or more, and below 2**53.");
}

int trp_to_dtype(PyObject *name, void *dtype) {
    for (trc_dtype candidate = TRC_FLOAT32; PyUnicode_Check(name) && candidate <= TRC_FLOAT8_E4M3FN;
         candidate++)
        if (trc_dtype_is_known(candidate) &&
            PyUnicode_CompareWithASCIIString(name, trc_dtype_name(candidate)) == 0) {
            *(trc_dtype *)dtype = candidate;
            return 1;
        }
    PyErr_Format(PyExc_TypeError, "A trial cannot hold the dtype %S.", name);
    return 0;
}

PyObject *trp_from_shape(const trc_shape *shape) {
    PyObject *sizes = PyTuple_New((Py_ssize_t)shape->rank);
    for (size_t axis = 0; sizes != NULL && axis < shape->rank; axis++) {
        PyObject *size = PyLong_FromLongLong(shape->sizes[axis]);
        if (size == NULL || PyTuple_SetItem(sizes, (Py_ssize_t)axis, size) < 0)
            Py_CLEAR(sizes);
    }
    return sizes;
}
