/* _native.StepFile: what smdebug's FileWriter writes. */
#include "view.h"

#include "writer/step_file.h"

static PyObject *new_step_file(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    const char *directory = NULL;
    const char *worker = NULL;
    int64_t step = 0;
    int checksums = 0;
    if (!PyArg_ParseTuple(arguments, "ysO&p", &directory, &worker, trp_to_step, &step, &checksums))
        return NULL;
    trp_handle *self = trp_handle_new(type);
    if (self == NULL)
        return NULL;
    trc_step_file *file = NULL;
    PyThreadState *state = trp_release_gil(TRP_LONG_WORK);
    const trc_status status =
        trc_step_file_open(directory, worker, step, checksums != 0, &file, &self->error);
    trp_acquire_gil(state);
    self->handle = file;
    return trp_opened(self, status);
}

static void dealloc(PyObject *self) {
    trc_step_file_free(trp_take_handle((trp_handle *)self));
    trp_free_object(self);
}

static trc_status write_view(trp_handle *self, trp_view *view, bool is_indexed) {
    TRC_TRY(trp_view_prepare_record(view, &self->error));
    return trc_step_file_write(self->handle, &view->event, view->data, is_indexed, &self->error);
}

static PyObject *write_value(trp_handle *self, PyObject *arguments) {
    const char *name = NULL;
    PyObject *tensor = NULL;
    trc_step step = {0};
    int is_indexed = 0;
    double wall_time = 0;
    trp_view view;
    if (!PyArg_ParseTuple(arguments, "sOO&O&pd", &name, &tensor, trp_to_mode, &step.mode, trp_to_step,
                          &step.in_mode, &is_indexed, &wall_time) ||
        !trp_view_open(tensor, &view))
        return NULL;
    view.event.name = name;
    view.event.step = step;
    view.event.wall_time = wall_time;
    PyThreadState *state = NULL;
    PyObject *outcome = trp_enter(self, trc_event_content_size(&view.event), &state)
                            ? trp_leave(self, state, write_view(self, &view, is_indexed != 0))
                            : NULL;
    trp_view_close(&view);
    return outcome;
}

static PyObject *write_shape(trp_handle *self, PyObject *arguments) {
    trc_event event = {0};
    PyThreadState *state = NULL;
    if (!PyArg_ParseTuple(arguments, "sO&O&O&", &event.name, trp_to_shape, &event.shape, trp_to_mode,
                          &event.step.mode, trp_to_step, &event.step.in_mode) ||
        !trp_enter(self, 0, &state))
        return NULL;
    return trp_leave(self, state, trc_step_file_write_shape(self->handle, &event, &self->error));
}

static PyObject *finish(trp_handle *self, PyObject *unused) {
    (void)unused;
    PyThreadState *state = NULL;
    PyObject *outcome = trp_enter(self, TRP_LONG_WORK, &state)
                            ? trp_leave(self, state, trc_step_file_finish(self->handle, &self->error))
                            : NULL;
    trc_step_file_free(trp_take_handle(self));
    return outcome;
}

static PyMethodDef methods[] = {TRP_METHOD(write_value, METH_VARARGS),
                                TRP_METHOD(write_shape, METH_VARARGS),
                                TRP_METHOD(finish, METH_NOARGS),
                                {0}};

PyType_Spec trp_step_file_spec = {
    "trialscope._native.StepFile", sizeof(trp_handle), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, new_step_file}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};
