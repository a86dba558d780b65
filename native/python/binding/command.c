/* _native.run_command: the command of shared/command/, with a Python function for its actions. */
#include "binding.h"

#include "command/main.h"
#include "reader/file_host.h"

#include <errno.h>
#include <string.h>

typedef struct {
    trc_host host;
    PyObject *act;
    PyThreadState *thread;
} python_host;

/* With an exception set, every action fails, so that the command ends and the exception is raised. */
static bool act_with_gil(PyObject *function, const char *action, trc_span payload, trc_bytes *reply) {
    if (PyErr_Occurred())
        return false;
    PyObject *result =
        PyObject_CallFunction(function, "yy#", action, payload.size > 0 ? (const char *)payload.bytes : "",
                              (Py_ssize_t)payload.size);
    int is_done = false;
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    if (result != NULL && PyArg_ParseTuple(result, "py#", &is_done, &bytes, &size) &&
        trc_bytes_append(reply, bytes, (size_t)size) != TRC_OK)
        PyErr_NoMemory();
    Py_XDECREF(result);
    return is_done && !PyErr_Occurred();
}

static bool act(trc_host *host, const char *action, trc_span payload, trc_bytes *reply) {
    python_host *self = (python_host *)host;
    PyEval_RestoreThread(self->thread);
    const bool is_done = act_with_gil(self->act, action, payload, reply);
    self->thread = PyEval_SaveThread();
    return is_done;
}

static bool read_disk(trc_host *host, const trc_request *request, trc_bytes *reply) {
    python_host *self = (python_host *)host;
    PyEval_RestoreThread(self->thread);
    const bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0; /* which runs their handlers */
    self->thread = PyEval_SaveThread();
    const int code = has_raised ? ENOMEM : trc_file_host_read(request->path, request, reply);
    if (code == ENOMEM) {
        reply->count = 0;
        (void)trc_bytes_append(reply, "ENOMEM", strlen("ENOMEM"));
    } else if (code != 0) {
        trc_error unused;
        (void)TRC_ACT(host, reply, &unused, "errorName", {"code", TRC_NUMBER(code)});
    }
    return code == 0;
}

static PyObject *run_command(PyObject *module, PyObject *function) {
    (void)module;
    python_host self = {{act, read_disk, trc_file_host_trial_new}, function, PyEval_SaveThread()};
    const int status = trc_command_main(&self.host);
    PyEval_RestoreThread(self.thread);
    return PyErr_Occurred() ? NULL : PyLong_FromLong(status);
}

PyMethodDef trp_command_functions[] = {TRP_METHOD(run_command, METH_O), {0}};
