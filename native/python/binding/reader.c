/* _native.Reader: a trial behind the calls of shared/api/. Its bytes come from disk, or from Python. */
#include "binding.h"

#include "reader/file_host.h"
#include "system/float_mode.h"

static PyObject *new_reader(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    const char *location = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &location))
        return NULL;
    trp_handle *self = trp_handle_new(type);
    if (self == NULL)
        return NULL;
    self->handle = trc_file_host_trial_new(location);
    return trp_opened(self, self->handle != NULL ? TRC_OK : TRC_NO_MEMORY);
}

static void dealloc(PyObject *self) {
    trc_trial_free(((trp_handle *)self)->handle);
    trp_free_object(self);
}

typedef struct {
    PyThreadState *thread;
    trc_float_mode float_mode;
} python_state;

static python_state leave_python(void) {
    PyThreadState *thread = trp_release_gil(TRP_LONG_WORK);
    return (python_state){thread, trc_float_mode_enter()};
}

static void return_to_python(python_state state) {
    trc_float_mode_leave(state.float_mode);
    trp_acquire_gil(state.thread);
}

static PyObject *describe_batch(const trc_call *call, size_t count) {
    PyObject *batch = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; batch != NULL && i < count; i++) {
        const trc_request *request = &call->query->batch.items[i]->request;
        PyObject *item =
            Py_BuildValue("iNKK", (int)request->kind, PyUnicode_DecodeFSDefault(request->path),
                          (unsigned long long)request->offset, (unsigned long long)request->size);
        if (item == NULL || PyList_SetItem(batch, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(batch);
    }
    return batch;
}

static bool supply(trc_call *call, size_t batch_index, PyObject *replies, trc_status *status) {
    PyObject *item = PySequence_GetItem(replies, (Py_ssize_t)batch_index);
    int outcome = 0;
    const uint8_t *bytes = NULL;
    Py_ssize_t size = 0;
    const bool is_valid = item != NULL && PyArg_ParseTuple(item, "iy#", &outcome, &bytes, &size);
    if (is_valid) {
        const python_state state = leave_python();
        *status =
            trc_call_supply(call, batch_index, &(trc_reply){(trc_reply_outcome)outcome, bytes, (size_t)size});
        return_to_python(state);
    }
    Py_XDECREF(item);
    return is_valid;
}

/* Goes on from a call that has started, until it has its answer or fails. False if `serve` has raised. */
static bool serve_from_python(trc_call *call, PyObject *serve, trc_status *status) {
    bool is_served = true;
    while (is_served && *status == TRC_OK) {
        size_t count = 0;
        const python_state state = leave_python();
        *status = trc_call_step(call, &count);
        return_to_python(state);
        if (*status != TRC_OK || count == 0)
            break;
        PyObject *replies = PyObject_CallFunction(serve, "(N)", describe_batch(call, count));
        is_served = replies != NULL;
        for (size_t i = 0; is_served && *status == TRC_OK && i < count; i++)
            is_served = supply(call, i, replies, status);
        Py_XDECREF(replies);
    }
    return is_served;
}

static PyObject *answer_of(const trc_call *call, trc_status status) {
    if (status != TRC_OK)
        return trp_raise(status, &call->error);
    return Py_BuildValue("yN", call->answer_json,
                         PyByteArray_FromStringAndSize(call->answer_bytes, (Py_ssize_t)call->answer_size));
}

/* Unlike a writer, a reader goes on after a failure, and in a forked child. */
static PyObject *ask(trp_handle *self, PyObject *arguments) {
    const uint8_t *request = NULL;
    Py_ssize_t size = 0;
    PyObject *serve = NULL;
    if (!PyArg_ParseTuple(arguments, "y#O", &request, &size, &serve))
        return NULL;
    if (self->is_busy)
        return PyErr_Format(PyExc_RuntimeError, "Another thread is using the trial.");
    self->is_busy = true;
    const bool is_on_disk = serve == Py_None;
    trc_call call;
    const python_state state = leave_python();
    trc_status status = is_on_disk
                            ? trc_file_host_call(self->handle, (trc_span){request, (size_t)size}, &call)
                            : trc_call_start(&call, self->handle, request, (size_t)size);
    return_to_python(state);
    PyObject *answer =
        is_on_disk || serve_from_python(&call, serve, &status) ? answer_of(&call, status) : NULL;
    trc_call_release(&call);
    self->is_busy = false;
    return answer;
}

static PyObject *reloads(trp_handle *self, PyObject *unused) {
    (void)unused;
    return PyLong_FromUnsignedLong(((const trc_trial *)self->handle)->reloads.count);
}

static PyMethodDef methods[] = {TRP_METHOD(ask, METH_VARARGS), TRP_METHOD(reloads, METH_NOARGS), {0}};

PyType_Spec trp_reader_spec = {
    "trialscope._native.Reader", sizeof(trp_handle), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, new_reader}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};
