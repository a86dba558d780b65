/* _native.Writer: one worker's recording. */
#include "view.h"

#include "writer/recorder.h"

#include <stdlib.h>

typedef struct {
    trp_handle base;
    TRC_ARRAY(PyObject *) labels; /* by slot: the one that it was last written with, or NULL */
    trc_stopwatch stopwatch;
} writer_object;

static writer_object *writer_of(trp_handle *self) {
    return (writer_object *)self;
}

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
    writer_object *writer = (writer_object *)self;
    free_recorder(&writer->base);
    for (size_t slot = 0; slot < writer->labels.count; slot++)
        Py_XDECREF(writer->labels.items[slot]);
    free(writer->labels.items);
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

static bool succeeded(PyObject *outcome) {
    Py_XDECREF(outcome);
    return outcome != NULL;
}

static trc_status write_view(trp_handle *self, trp_view *view, const trc_write_options *options) {
    view->event.name = trc_recorder_name_of(self->handle, options->slot);
    TRC_TRY(trp_view_prepare_record(view, &self->error));
    return trc_recorder_write(self->handle, &view->event, view->data, options, &self->error);
}

static bool put_value(trp_handle *self, PyObject *tensor, trc_write_options options) {
    trp_view view;
    if (!trp_view_open(tensor, &view))
        return false;
    options.stores_value = true;
    PyThreadState *state = NULL;
    const bool is_written = trp_enter(self, trc_event_content_size(&view.event), &state) &&
                            succeeded(trp_leave(self, state, write_view(self, &view, &options)));
    trp_view_close(&view);
    return is_written;
}

static bool put_measurement(trp_handle *self, PyObject *measured, const trc_write_options *options) {
    PyThreadState *state = NULL;
    return trp_enter(self, 0, &state) &&
           succeeded(trp_leave(self, state,
                               trc_recorder_write_measured(self->handle, trp_measurement_of(measured),
                                                           options, &self->error)));
}

static bool put_shape(trp_handle *self, PyObject *sizes, const trc_write_options *options) {
    trc_shape shape;
    PyThreadState *state = NULL;
    return trp_to_shape(sizes, &shape) && trp_enter(self, 0, &state) &&
           succeeded(
               trp_leave(self, state, trc_recorder_write_shape(self->handle, &shape, options, &self->error)));
}

/* The texts are the label's own. */
static bool read_label(PyObject *label, const char **name, trc_tensor_news *news) {
    if (!PyTuple_Check(label)) {
        PyErr_SetString(PyExc_TypeError, "A tensor's label must be a Label.");
        return false;
    }
    return PyArg_ParseTuple(label, "sszssss", name, &news->said.role, &news->collection, &news->said.module,
                            &news->said.of, &news->said.op, &news->said.source);
}

static trc_status find_slot(writer_object *writer, const char *name, uint32_t *slot) {
    TRC_TRY(trc_recorder_find_slot(writer->base.handle, name, slot, &writer->base.error));
    while (writer->labels.count <= *slot)
        TRC_TRY(TRC_ARRAY_ADD(&writer->labels, NULL));
    return TRC_OK;
}

/* 1 if the slot was last written with such a label, 0 if not, and -1 with an exception. */
static int has_label(const writer_object *writer, uint32_t slot, PyObject *label) {
    PyObject *known = slot < writer->labels.count ? writer->labels.items[slot] : NULL;
    return known != NULL ? PyObject_RichCompareBool(known, label, Py_EQ) : 0;
}

typedef struct {
    PyObject *label, *content;
    double wall_time;
    bool may_repeat; /* a name of its step, and is then left out */
} record;

static bool put_record(trp_handle *self, record given) {
    writer_object *writer = writer_of(self);
    PyThreadState *state = NULL;
    if (!trp_enter(self, 0, &state))
        return false;
    trc_write_options options = {.slot = trc_recorder_likely_slot(self->handle),
                                 .wall_time = given.wall_time};
    const char *name = "";
    trc_tensor_news news;
    const int is_known = has_label(writer, options.slot, given.label);
    const bool is_read = is_known > 0 || (is_known == 0 && read_label(given.label, &name, &news));
    const trc_status status = is_read && is_known == 0 ? find_slot(writer, name, &options.slot) : TRC_OK;
    if (!succeeded(trp_leave(self, state, status)) || !is_read)
        return false;
    if (given.may_repeat && trc_recorder_has_written(self->handle, options.slot))
        return true;

    options.news = is_known ? NULL : &news;
    bool is_written = false;
    if (Py_IS_TYPE(given.content, trp_measurement_type))
        is_written = put_measurement(self, given.content, &options);
    else if (PyList_Check(given.content))
        is_written = put_shape(self, given.content, &options);
    else
        is_written = put_value(self, given.content, options);
    if (is_written && writer->labels.items[options.slot] != given.label) {
        PyObject *replaced = writer->labels.items[options.slot];
        writer->labels.items[options.slot] = Py_NewRef(given.label);
        Py_XDECREF(replaced);
    }
    return is_written;
}

static bool put_tuple(trp_handle *self, PyObject *tuple, record given) {
    return PyArg_ParseTuple(tuple, "OO|d", &given.label, &given.content, &given.wall_time) &&
           put_record(self, given);
}

static bool put_entry(trp_handle *self, const trp_reading *entry, record given) {
    if (entry == NULL)
        return false;
    if (entry->label == NULL || entry->measurement == NULL) {
        PyErr_SetString(PyExc_AttributeError, "An entry needs its label and its measurement.");
        return false;
    }
    given.label = Py_NewRef(entry->label);
    given.content = Py_NewRef(entry->measurement);
    const bool is_written = put_record(self, given);
    Py_DECREF(given.label);
    Py_DECREF(given.content);
    return is_written;
}

/* NULL for a tuple, and past the end. */
static PyObject *measurement_at(PyObject *tensors, Py_ssize_t place) {
    PyObject *item = place < PyList_Size(tensors) ? PyList_GetItem(tensors, place) : NULL;
    return item != NULL && trp_is_reading(item) ? ((trp_reading *)item)->measurement : NULL;
}

/* A step's figures have long left the caches, and waiting for each would take most of the time. */
static void fetch_ahead(PyObject *tensors, Py_ssize_t place) {
    enum { LINE = 64 };
    PyObject *later = measurement_at(tensors, place + 4);
    if (later != NULL) {
        __builtin_prefetch(later);
        __builtin_prefetch(&trp_measurement_of(later)->stats);
        __builtin_prefetch(&trp_measurement_of(later)->histogram);
    }
    PyObject *soon = measurement_at(tensors, place + 1);
    if (soon == NULL || !Py_IS_TYPE(soon, trp_measurement_type))
        return;
    const trc_histogram *histogram = &trp_measurement_of(soon)->histogram;
    for (size_t at = 0; at < histogram->bins.count; at += LINE / sizeof(trc_bin))
        __builtin_prefetch(&histogram->bins.items[at]);
}

static PyObject *write_tensor(trp_handle *self, PyObject *arguments) {
    return put_tuple(self, arguments, (record){0}) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *note_cost(trp_handle *self, PyObject *const *arguments, Py_ssize_t count) {
    const double most_seconds = 4e9; /* whose differences fit, as nanoseconds */
    const double began = count == 2 ? PyFloat_AsDouble(arguments[0]) : -1;
    const double ended = began >= 0 ? PyFloat_AsDouble(arguments[1]) : -1;
    if (began >= 0 && began <= ended && ended < most_seconds)
        trc_stopwatch_add(&writer_of(self)->stopwatch, (int64_t)(began * 1e9), (int64_t)(ended * 1e9));
    else if (count != 2)
        PyErr_SetString(PyExc_TypeError, "A beginning and an end are needed.");
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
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

static PyObject *set_settings(trp_handle *self, PyObject *arguments) {
    const char *hyperparameters = NULL, *environment = NULL;
    PyThreadState *state = NULL;
    if (!PyArg_ParseTuple(arguments, "ss", &hyperparameters, &environment) ||
        !trp_enter(self, TRP_LONG_WORK, &state))
        return NULL;
    return trp_leave(self, state,
                     trc_recorder_set_settings(self->handle, hyperparameters, environment, &self->error));
}

static PyObject *wait_for(trp_handle *self, trc_status (*work)(trc_recorder *, trc_error *)) {
    PyThreadState *state = NULL;
    return trp_enter(self, TRP_LONG_WORK, &state) ? trp_leave(self, state, work(self->handle, &self->error))
                                                  : NULL;
}

static PyObject *end_step(trp_handle *self, PyObject *unused) {
    (void)unused;
    PyThreadState *state = NULL;
    if (!trp_enter(self, 0, &state))
        return NULL;
    trc_recorder_note_cost(self->handle, &writer_of(self)->stopwatch);
    state = trp_release_gil(trc_recorder_may_wait(self->handle) ? TRP_LONG_WORK : 0);
    return trp_leave(self, state, trc_recorder_end_step(self->handle, &self->error));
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
    const record blank = {.wall_time = wall_time, .may_repeat = true};
    for (Py_ssize_t i = 0; is_sound && i < PyList_Size(tensors); i++) {
        PyObject *item = Py_NewRef(PyList_GetItem(tensors, i));
        fetch_ahead(tensors, i);
        is_sound = PyTuple_Check(item) ? put_tuple(self, item, blank)
                                       : put_entry(self, trp_reading_at(tensors, i), blank);
        Py_DECREF(item);
    }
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
                                TRP_METHOD(set_settings, METH_VARARGS),
                                {"note_cost", (PyCFunction)(void (*)(void))note_cost, METH_FASTCALL, NULL},
                                TRP_METHOD(end_step, METH_NOARGS),
                                TRP_METHOD(stores_values, METH_NOARGS),
                                TRP_METHOD(flush, METH_NOARGS),
                                TRP_METHOD(finish, METH_NOARGS),
                                {0}};

PyType_Spec trp_writer_spec = {
    "trialscope._native.Writer", sizeof(writer_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, new_writer}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};
