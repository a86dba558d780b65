/* The pieces of the formats that Python needs one at a time: paths, single records and TensorBoard's
 * summaries. */
#include "binding.h"

#include "base/endian.h"
#include "base/secrets.h"
#include "digest/manifest.h"
#include "format/paths.h"
#include "format/record.h"
#include "format/tensorflow/tensorboard.h"
#include "system/crc32c_hardware.h"

#include <stdlib.h>

const trc_crc32c *trp_checksummer(void) {
    static trc_crc32c crc;
    static bool is_ready;
    if (!is_ready) {
        trc_crc32c_init(&crc);
        trc_crc32c_use_hardware(&crc);
        is_ready = true;
    }
    return &crc;
}

static PyObject *step_paths(PyObject *module, PyObject *arguments) {
    (void)module;
    int64_t step = 0;
    const char *worker = NULL;
    trc_error error;
    if (!PyArg_ParseTuple(arguments, "O&s", trp_to_step, &step, &worker))
        return NULL;
    const trc_status status = trc_worker_check(worker, &error);
    if (status != TRC_OK)
        return trp_raise(status, &error);
    return Py_BuildValue("ss", trc_path_of_events(step, worker).text, trc_path_of_index(step, worker).text);
}

static PyObject *step_of_file(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path = NULL, *wanted = NULL;
    if (!PyArg_ParseTuple(arguments, "ss", &path, &wanted))
        return NULL;
    const char *slash = strrchr(path, '/'), *name = slash != NULL ? slash + 1 : path;
    int64_t step = 0;
    trc_worker_name worker;
    const bool is_step_file = trc_parse_step_file(name, TRC_EVENTS_SUFFIX, &step, &worker) ||
                              trc_parse_step_file(name, TRC_INDEX_SUFFIX, &step, &worker);
    return is_step_file && strcmp(worker.text, wanted) == 0 ? PyLong_FromLongLong(step) : Py_NewRef(Py_None);
}

static PyObject *worker_paths(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *worker = NULL;
    trc_error error;
    if (!PyArg_ParseTuple(arguments, "s", &worker))
        return NULL;
    const trc_status status = trc_worker_check(worker, &error);
    if (status != TRC_OK)
        return trp_raise(status, &error);
    return Py_BuildValue("sss", trc_path_of_collections(worker).text, trc_path_in_digest(worker, "").text,
                         trc_path_of_closed_marker(worker).text);
}

static PyObject *names_a_secret(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name = NULL;
    return PyArg_ParseTuple(arguments, "s", &name) ? PyBool_FromLong(trc_names_a_secret(name)) : NULL;
}

/* Frees the record, whose encoding can only have failed for lack of memory. */
static PyObject *take_record(trc_status status, trc_bytes *record) {
    PyObject *bytes = status == TRC_OK
                          ? PyBytes_FromStringAndSize((char *)record->items, (Py_ssize_t)record->count)
                          : PyErr_NoMemory();
    free(record->items);
    return bytes;
}

static PyObject *roster(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *listing = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "s#", &listing, &size))
        return NULL;
    trc_names workers = {0};
    trc_worker_name worker;
    trc_status status = TRC_OK;
    for (const char *name = listing; status == TRC_OK && name < listing + size; name += strlen(name) + 1)
        if (trc_parse_worker_folder(name, &worker))
            status = trc_names_add(&workers, worker.text, NULL);
    trc_bytes record = {0};
    if (status == TRC_OK)
        status = trc_roster_encode(trp_checksummer(), &workers, &record);
    trc_names_release(&workers);
    return take_record(status, &record);
}

static PyObject *summary(PyObject *module, PyObject *arguments) {
    (void)module;
    trc_summary_label label;
    PyObject *content = NULL;
    if (!PyArg_ParseTuple(arguments, "sO&dO", &label.tag, trp_to_step, &label.step, &label.wall_time,
                          &content))
        return NULL;
    const bool is_histogram = PyObject_TypeCheck(content, trp_measurement_type);
    const double number = is_histogram ? 0 : PyFloat_AsDouble(content);
    if (PyErr_Occurred())
        return NULL;
    trc_bytes record = {0};
    const trc_status status =
        is_histogram
            ? trc_tensorboard_histogram(trp_checksummer(), label, trp_measurement_of(content), &record)
            : trc_tensorboard_scalar(trp_checksummer(), label, number, &record);
    return take_record(status, &record);
}

/* As a value crosses in shared/api/: narrow floats widened, and each string after its length. */
static PyObject *elements_of(const trc_event *event, const uint8_t *content) {
    const size_t count = (size_t)event->element_count;
    const bool widens = trc_dtype_is_narrow_float(event->dtype);
    size_t size = widens ? count * sizeof(float) : (size_t)trc_event_content_size(event);
    for (size_t i = 0; event->dtype == TRC_STRING && i < count; i++)
        size += sizeof(uint32_t) + event->strings[i].len;
    PyObject *elements = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (elements == NULL || size == 0)
        return elements;
    void *room = PyByteArray_AsString(elements);
    if (widens)
        trc_dtype_to_floats(event->dtype, content, count, room);
    else if (event->dtype != TRC_STRING)
        memcpy(room, content, size);
    uint8_t *next = room;
    for (size_t i = 0; event->dtype == TRC_STRING && i < count; i++) {
        trc_store_u32(next, (uint32_t)event->strings[i].len);
        next += sizeof(uint32_t);
        if (event->strings[i].len > 0)
            memcpy(next, event->strings[i].data, event->strings[i].len);
        next += event->strings[i].len;
    }
    return elements;
}

/* A message completes the phrase "the record ...". */
static trc_status decode(trc_span rest, bool checks, uint64_t *size, trc_event *event,
                         const uint8_t **content, trc_error *error) {
    if (rest.size >= TRC_RECORD_HEADER_SIZE && !trc_record_decode_header(trp_checksummer(), rest.bytes, size))
        return TRC_FAIL(error, TRC_DAMAGED, "has no valid header");
    if (rest.size < TRC_RECORD_FRAMING_SIZE || *size > rest.size)
        return TRC_FAIL(error, TRC_DAMAGED, "is cut short");
    const uint8_t *payload = rest.bytes + TRC_RECORD_HEADER_SIZE;
    const size_t payload_size = (size_t)*size - TRC_RECORD_FRAMING_SIZE;
    const uint32_t footer = trc_load_u32(payload + payload_size);
    if (checks && footer != TRC_RECORD_UNCHECKED_FOOTER &&
        footer != trc_record_checked_footer(trc_crc32c_extend(trp_checksummer(), 0, payload, payload_size)))
        return TRC_FAIL(error, TRC_DAMAGED, "does not match its checksum");
    const trc_event_layout layout = trc_event_locate(payload, payload_size, payload_size);
    *content = payload + layout.head_size;
    return trc_event_decode(&layout, payload, *content + layout.content_size,
                            payload_size - (size_t)(layout.head_size + layout.content_size), event, error);
}

static PyObject *decode_record(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer rest;
    int checks = 0;
    if (!PyArg_ParseTuple(arguments, "y*p", &rest, &checks))
        return NULL;
    uint64_t size = 0;
    trc_event event = {0};
    const uint8_t *content = NULL;
    trc_error error;
    const trc_status status =
        decode((trc_span){rest.buf, (size_t)rest.len}, checks != 0, &size, &event, &content, &error);
    PyObject *record =
        status != TRC_OK
            ? trp_raise(status, &error)
            : Py_BuildValue("KsLiLsNN", (unsigned long long)size, event.name, (long long)event.step.global,
                            (int)event.step.mode, (long long)event.step.in_mode, trc_dtype_name(event.dtype),
                            trp_from_shape(&event.shape), elements_of(&event, content));
    trc_event_release(&event);
    PyBuffer_Release(&rest);
    return record;
}

PyMethodDef trp_format_functions[] = {
    TRP_METHOD(step_paths, METH_VARARGS),    TRP_METHOD(step_of_file, METH_VARARGS),
    TRP_METHOD(worker_paths, METH_VARARGS),  TRP_METHOD(names_a_secret, METH_VARARGS),
    TRP_METHOD(roster, METH_VARARGS),        TRP_METHOD(summary, METH_VARARGS),
    TRP_METHOD(decode_record, METH_VARARGS), {0}};

bool trp_add_layout_names(PyObject *module) {
#define NAMED(name)                                                                                          \
    {                                                                                                        \
        #name, TRC_##name                                                                                    \
    }
    static const char *const names[][2] = {
        NAMED(ATTEMPTS_FOLDER), NAMED(CLOSED_FOLDER),         NAMED(COLLECTIONS_FOLDER),
        NAMED(DIGEST_FOLDER),   NAMED(DIGEST_WORKERS_FOLDER), NAMED(END_MARKER),
        NAMED(EVENTS_FOLDER),   NAMED(INDEX_FOLDER),          NAMED(JOURNAL),
        NAMED(ROSTER),          NAMED(TRACES_FOLDER),         NAMED(UNFINISHED_SUFFIX)};
    for (size_t i = 0; i < TRC_COUNT_OF(names); i++)
        if (PyModule_AddStringConstant(module, names[i][0], names[i][1]) < 0)
            return false;
    return true;
}
