/* Unpacks what an accelerator has measured. */
#include "binding.h"

#include "system/float_mode.h"
#include "tensor/device_blocks.h"
#include "tensor/device_rows.h"

static PyObject *from_device(PyObject *module, PyObject *arguments) {
    (void)module;
    trc_measurement measurement = {0};
    Py_buffer row;
    if (!PyArg_ParseTuple(arguments, "O&O&y*", trp_to_dtype, &measurement.dtype, trp_to_shape,
                          &measurement.shape, &row))
        return NULL;
    const bool fits = row.len == sizeof(trc_device_figures) && measurement.dtype != TRC_STRING &&
                      (uintptr_t)row.buf % _Alignof(trc_device_figures) == 0;
    const trc_float_mode callers_mode = trc_float_mode_enter();
    const trc_status status = fits ? trc_measurement_from_device(&measurement, row.buf) : TRC_BAD_ARGUMENT;
    trc_float_mode_leave(callers_mode);
    PyBuffer_Release(&row);
    return trp_wrap_measurement(&measurement, status);
}

static bool holds_words(const Py_buffer *buffer) {
    return (uintptr_t)buffer->buf % sizeof(uint64_t) == 0;
}

static PyObject *from_device_blocks(PyObject *module, PyObject *arguments) {
    (void)module;
    trc_measurement measurement = {0};
    Py_buffer blocks;
    Py_buffer sample;
    if (!PyArg_ParseTuple(arguments, "O&O&y*y*", trp_to_dtype, &measurement.dtype, trp_to_shape,
                          &measurement.shape, &blocks, &sample))
        return NULL;
    const trc_float_mode callers_mode = trc_float_mode_enter();
    trc_status status = TRC_BAD_ARGUMENT;
    if (holds_words(&blocks) && holds_words(&sample) && measurement.dtype != TRC_STRING)
        status = trc_measurement_from_blocks(&measurement, blocks.buf,
                                             (size_t)blocks.len / sizeof(trc_device_block), sample.buf,
                                             (size_t)sample.len / sizeof(double));
    trc_float_mode_leave(callers_mode);
    PyBuffer_Release(&blocks);
    PyBuffer_Release(&sample);
    return trp_wrap_measurement(&measurement, status);
}

static bool deliver_row(PyObject *taker, PyObject *attribute, const trc_device_row *row,
                        const uint64_t *slots, size_t slot_count) {
    const trc_device_sums *sums = &row->sums;
    if (sums->finite + sums->nan + sums->positive_inf + sums->negative_inf == 0)
        return true; /* its kernel was never launched */
    trc_measurement measurement = {0};
    PyObject *reading = NULL;
    if (!PyArg_Parse(taker, "(OO&O&)", &reading, trp_to_dtype, &measurement.dtype, trp_to_shape,
                     &measurement.shape))
        return false;
    const trc_float_mode callers_mode = trc_float_mode_enter();
    trc_status status = TRC_BAD_ARGUMENT;
    if (row->first_slot <= slot_count && row->slot_count <= slot_count - row->first_slot &&
        measurement.dtype != TRC_STRING)
        status = trc_measurement_from_row(&measurement, row, slots + row->first_slot);
    trc_float_mode_leave(callers_mode);
    PyObject *object = trp_wrap_measurement(&measurement, status);
    const bool is_set = object != NULL && PyObject_SetAttr(reading, attribute, object) == 0;
    Py_XDECREF(object);
    return is_set;
}

static PyObject *from_device_rows(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *takers = NULL;
    Py_buffer parcel;
    if (!PyArg_ParseTuple(arguments, "y*O!", &parcel, &PyList_Type, &takers))
        return NULL;
    const size_t count = (size_t)PyList_Size(takers);
    const trc_device_row *rows = parcel.buf;
    const bool fits = holds_words(&parcel) && count <= (size_t)parcel.len / sizeof *rows;
    PyObject *attribute = fits ? PyUnicode_InternFromString("measurement")
                               : PyErr_Format(PyExc_ValueError, "The device's parcel lacks rows.");
    bool is_done = attribute != NULL;
    for (size_t i = 0; is_done && i < count; i++) {
        PyObject *taker = PyList_GetItem(takers, (Py_ssize_t)i);
        is_done =
            taker != NULL && deliver_row(taker, attribute, &rows[i], (const uint64_t *)(rows + count),
                                         ((size_t)parcel.len - count * sizeof *rows) / sizeof(uint64_t));
    }
    Py_XDECREF(attribute);
    PyBuffer_Release(&parcel);
    return is_done ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef trp_device_functions[] = {TRP_METHOD(from_device, METH_VARARGS),
                                      TRP_METHOD(from_device_blocks, METH_VARARGS),
                                      TRP_METHOD(from_device_rows, METH_VARARGS),
                                      {0}};
