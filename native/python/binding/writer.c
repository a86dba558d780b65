/* _native.Writer: one worker's recording. */
#include "view.h"

#include "writer/recorder.h"

static PyObject *new_writer(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    const char *directory = NULL;
    trc_recorder_options options = {.queue_size_bytes = TRC_DEFAULT_QUEUE_SIZE, .keeps_digest = true};
    unsigned worker_count = 0;
    int resumes = 0;
    int syncs = 0;
    unsigned long long max_bytes = 0;
    if (!PyArg_ParseTuple(arguments, "ysIp|pKd", &directory, &options.worker, &worker_count, &resumes, &syncs,
                          &max_bytes, &options.copy_seconds))
        return NULL;
    options.worker_count = worker_count > 0 ? worker_count : 1;
    options.resumes = resumes != 0;
    options.syncs = syncs != 0;
    options.max_bytes = max_bytes;
    trp_handle *self = trp_handle_new(type);
    if (self == NULL)
        return NULL;
    trc_recorder *recorder = NULL;
    PyThreadState *state = trp_release_gil(TRP_LONG_WORK);
    const trc_status status = trc_recorder_open(directory, &options, &recorder, &self->error);
    trp_acquire_gil(state);
    self->handle = recorder;
    return trp_opened(self, status);
}

static void free_recorder(trp_handle *self) {
    trc_recorder *recorder = trp_take_handle(self);
    if (recorder != NULL)
        trc_recorder_free(recorder);
}

static void dealloc(PyObject *self) {
    free_recorder((trp_handle *)self);
    trp_free_object(self);
}

static bool enter_for_new_step(trp_handle *self, PyThreadState **state) {
    return trp_enter(
        self, self->handle != NULL && trc_recorder_awaits_restart(self->handle) ? TRP_LONG_WORK : 0, state);
}

static PyObject *begin_step(trp_handle *self, PyObject *arguments) {
    trc_step step;
    PyThreadState *state = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", trp_to_step, &step.global, trp_to_mode, &step.mode,
                          trp_to_step, &step.in_mode) ||
        !enter_for_new_step(self, &state))
        return NULL;
    return trp_leave(self, state, trc_recorder_begin_step(self->handle, step, &self->error));
}

static trc_status write_view(trp_handle *self, trp_view *view, const trc_write_options *options) {
    TRC_TRY(trp_view_prepare_record(view, &self->error));
    return trc_recorder_write(self->handle, &view->event, view->data, options, &self->error);
}

static PyObject *put_value(trp_handle *self, const char *name, PyObject *tensor, trc_write_options options) {
    trp_view view;
    if (!trp_view_open(tensor, &view))
        return NULL;
    view.event.name = name;
    options.stores_value = true;
    PyThreadState *state = NULL;
    PyObject *outcome = trp_enter(self, trc_event_content_size(&view.event), &state)
                            ? trp_leave(self, state, write_view(self, &view, &options))
                            : NULL;
    trp_view_close(&view);
    return outcome;
}

static PyObject *put_measurement(trp_handle *self, const char *name, PyObject *measured,
                                 trc_write_options options) {
    PyThreadState *state = NULL;
    if (!trp_enter(self, 0, &state))
        return NULL;
    return trp_leave(self, state,
                     trc_recorder_write_measured(self->handle, name, trp_measurement_of(measured), &options,
                                                 &self->error));
}

static PyObject *put_shape(trp_handle *self, const char *name, PyObject *sizes, trc_write_options options) {
    trc_shape shape;
    PyThreadState *state = NULL;
    if (!trp_to_shape(sizes, &shape) || !trp_enter(self, 0, &state))
        return NULL;
    return trp_leave(self, state,
                     trc_recorder_write_shape(self->handle, name, &shape, &options, &self->error));
}

/* `record` is a label, a content and perhaps a time, which overrides `wall_time`. */
static PyObject *put_record(trp_handle *self, PyObject *record, double wall_time) {
    const char *name = NULL;
    PyObject *content = NULL;
    trc_write_options options = {.said = TRC_NO_DESCRIPTION, .wall_time = wall_time};
    if (!PyArg_ParseTuple(record, "(sszssss)O|d", &name, &options.said.role, &options.collection,
                          &options.said.module, &options.said.of, &options.said.op, &options.said.source,
                          &content, &options.wall_time))
        return NULL;
    if (Py_IS_TYPE(content, trp_measurement_type))
        return put_measurement(self, name, content, options);
    return PyList_Check(content) ? put_shape(self, name, content, options)
                                 : put_value(self, name, content, options);
}

static PyObject *write_tensor(trp_handle *self, PyObject *arguments) {
    return put_record(self, arguments, 0);
}

static PyObject *merge_collections(trp_handle *self, PyObject *arguments) {
    const uint8_t *text = NULL;
    Py_ssize_t size = 0;
    PyThreadState *state = NULL;
    if (!PyArg_ParseTuple(arguments, "s#", &text, &size) || !trp_enter(self, 0, &state))
        return NULL;
    return trp_leave(
        self, state,
        trc_recorder_merge_collections(self->handle, (trc_span){text, (size_t)size}, &self->error));
}

static PyObject *wait_for(trp_handle *self, trc_status (*work)(trc_recorder *, trc_error *)) {
    PyThreadState *state = NULL;
    return trp_enter(self, TRP_LONG_WORK, &state) ? trp_leave(self, state, work(self->handle, &self->error))
                                                  : NULL;
}

static PyObject *end_step(trp_handle *self, PyObject *unused) {
    (void)unused;
    return wait_for(self, trc_recorder_end_step);
}

static bool succeeded(PyObject *outcome) {
    Py_XDECREF(outcome);
    return outcome != NULL;
}

static PyObject *write_step(trp_handle *self, PyObject *arguments) {
    trc_step step;
    double wall_time = 0;
    PyObject *tensors = NULL;
    unsigned long long kept_size = 0;
    PyThreadState *state = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&O&dO!K", trp_to_step, &step.global, trp_to_mode, &step.mode,
                          trp_to_step, &step.in_mode, &wall_time, &PyList_Type, &tensors, &kept_size) ||
        !enter_for_new_step(self, &state))
        return NULL;
    const trc_status status = trc_recorder_begin_or_revise_step(self->handle, step, kept_size, &self->error);
    bool is_sound = succeeded(trp_leave(self, state, status));
    for (Py_ssize_t i = 0; is_sound && i < PyList_Size(tensors); i++)
        is_sound = succeeded(put_record(self, PyList_GetItem(tensors, i), wall_time));
    return is_sound && succeeded(end_step(self, NULL))
               ? PyLong_FromUnsignedLongLong(trc_recorder_events_size(self->handle))
               : NULL;
}

static PyObject *attach_json(trp_handle *self, PyObject *arguments, trc_attachment_kind kind) {
    int64_t step = 0;
    const uint8_t *json = NULL;
    Py_ssize_t size = 0;
    PyThreadState *state = NULL;
    if (!PyArg_ParseTuple(arguments, "O&y#", trp_to_step, &step, &json, &size) ||
        !trp_enter(self, TRP_LONG_WORK, &state))
        return NULL;
    return trp_leave(
        self, state,
        trc_recorder_attach_json(self->handle, step, kind, (trc_span){json, (size_t)size}, &self->error));
}

static PyObject *write_trace(trp_handle *self, PyObject *arguments) {
    return attach_json(self, arguments, TRC_ATTACHED_OPS);
}

static PyObject *write_observations(trp_handle *self, PyObject *arguments) {
    return attach_json(self, arguments, TRC_ATTACHED_OBSERVATIONS);
}

static PyObject *put_replay(trp_handle *self, int64_t step, trc_chunks chunks) {
    PyThreadState *state = NULL;
    bool fits = false;
    return trp_enter(self, TRP_LONG_WORK, &state) &&
                   succeeded(
                       trp_leave(self, state,
                                 trc_recorder_write_replay(self->handle, step, chunks, &fits, &self->error)))
               ? PyBool_FromLong(fits)
               : NULL;
}

static bool open_buffer(PyObject *sequence, size_t index, Py_buffer *buffer) {
    PyObject *item = PySequence_GetItem(sequence, (Py_ssize_t)index);
    const bool is_open = item != NULL && PyObject_GetBuffer(item, buffer, PyBUF_SIMPLE) == 0;
    Py_XDECREF(item);
    return is_open;
}

static PyObject *write_replay(trp_handle *self, PyObject *arguments) {
    int64_t step = 0;
    PyObject *chunks = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O", trp_to_step, &step, &chunks))
        return NULL;
    const Py_ssize_t length = PySequence_Size(chunks);
    if (length < 0)
        return NULL;
    const size_t count = (size_t)length;
    Py_buffer *buffers = PyMem_Calloc(count, sizeof *buffers);
    trc_span *spans = PyMem_Calloc(count, sizeof *spans);
    PyObject *outcome = NULL;
    size_t opened = 0;
    if (buffers != NULL && spans != NULL) {
        for (; opened < count && open_buffer(chunks, opened, &buffers[opened]); opened++)
            spans[opened] = (trc_span){buffers[opened].buf, (size_t)buffers[opened].len};
        outcome = opened == count ? put_replay(self, step, (trc_chunks){spans, count}) : NULL;
    } else {
        PyErr_NoMemory();
    }
    while (opened > 0)
        PyBuffer_Release(&buffers[--opened]);
    PyMem_Free(buffers);
    PyMem_Free(spans);
    return outcome;
}

static PyObject *stores_values(trp_handle *self, PyObject *unused) {
    (void)unused;
    return PyBool_FromLong(self->handle != NULL && trc_recorder_stores_values(self->handle));
}

static PyObject *flush(trp_handle *self, PyObject *unused) {
    (void)unused;
    return wait_for(self, trc_recorder_flush);
}

static PyObject *finish(trp_handle *self, PyObject *unused) {
    (void)unused;
    PyObject *outcome = wait_for(self, trc_recorder_finish);
    free_recorder(self);
    return outcome;
}

static PyMethodDef methods[] = {TRP_METHOD(begin_step, METH_VARARGS),
                                TRP_METHOD(write_tensor, METH_VARARGS),
                                TRP_METHOD(write_step, METH_VARARGS),
                                TRP_METHOD(write_trace, METH_VARARGS),
                                TRP_METHOD(write_observations, METH_VARARGS),
                                TRP_METHOD(write_replay, METH_VARARGS),
                                TRP_METHOD(merge_collections, METH_VARARGS),
                                TRP_METHOD(end_step, METH_NOARGS),
                                TRP_METHOD(stores_values, METH_NOARGS),
                                TRP_METHOD(flush, METH_NOARGS),
                                TRP_METHOD(finish, METH_NOARGS),
                                {0}};

PyType_Spec trp_writer_spec = {
    "trialscope._native.Writer", sizeof(trp_handle), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, new_writer}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};
