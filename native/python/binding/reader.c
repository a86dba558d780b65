/* _native.Reader: a trial on disk, behind the calls of shared/api/. */
#include "binding.h"

#include "file_host.h"
#include "float_mode.h"

static PyObject *new_reader(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    const char *directory = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &directory))
        return NULL;
    trp_handle *self = trp_handle_new(type);
    if (self == NULL)
        return NULL;
    self->handle = trc_file_host_trial_new(directory);
    return trp_opened(self, self->handle != NULL ? TRC_OK : TRC_NO_MEMORY);
}

static void dealloc(PyObject *self) {
    trc_trial_free(((trp_handle *)self)->handle);
    trp_free_object(self);
}

/* Unlike a writer, a reader goes on after a failure, and in a forked child. */
static PyObject *ask(trp_handle *self, PyObject *arguments) {
    const uint8_t *request = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "y#", &request, &size))
        return NULL;
    if (self->is_busy)
        return PyErr_Format(PyExc_RuntimeError, "Another thread is using the trial.");
    self->is_busy = true;
    trc_call call;
    PyThreadState *state = trp_release_gil(TRP_LONG_WORK);
    const trc_float_mode callers_mode = trc_float_mode_enter();
    const trc_status status = trc_file_host_call(self->handle, (trc_span){request, (size_t)size}, &call);
    trc_float_mode_leave(callers_mode);
    trp_acquire_gil(state);
    PyObject *answer =
        status == TRC_OK
            ? Py_BuildValue("yN", call.answer_json,
                            PyByteArray_FromStringAndSize(call.answer_bytes, (Py_ssize_t)call.answer_size))
            : trp_raise(status, &call.error);
    trc_call_release(&call);
    self->is_busy = false;
    return answer;
}

static PyMethodDef methods[] = {TRP_METHOD(ask, METH_VARARGS), {0}};

PyType_Spec trp_reader_spec = {
    "trialscope._native.Reader", sizeof(trp_handle), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, new_reader}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};
