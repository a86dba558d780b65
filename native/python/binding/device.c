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

static bool read_form(const trp_reading *reading, trc_measurement *measurement) {
    if (reading->form == NULL || !PyTuple_Check(reading->form) || PyTuple_Size(reading->form) < 2)
        return PyErr_Format(PyExc_TypeError, "The reading has no form.") != NULL;
    return trp_to_dtype(PyTuple_GetItem(reading->form, 0), &measurement->dtype) &&
           trp_to_shape(PyTuple_GetItem(reading->form, 1), &measurement->shape);
}

static bool deliver_row(trp_reading *reading, const trc_device_row *row, const uint64_t *slots,
                        size_t slot_count) {
    const trc_device_sums *sums = &row->sums;
    if (sums->finite + sums->nan + sums->positive_inf + sums->negative_inf == 0)
        return true; /* its kernel was never launched */
    trc_measurement measurement = {0};
    if (!read_form(reading, &measurement))
        return false;
    const trc_float_mode callers_mode = trc_float_mode_enter();
    trc_status status = TRC_BAD_ARGUMENT;
    if (row->first_slot <= slot_count && row->slot_count <= slot_count - row->first_slot &&
        measurement.dtype != TRC_STRING)
        status = trc_measurement_from_row(&measurement, row, slots + row->first_slot);
    trc_float_mode_leave(callers_mode);
    return trp_deliver(reading, trp_wrap_measurement(&measurement, status));
}

static PyObject *from_device_rows(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *readings = NULL;
    Py_buffer parcel;
    if (!PyArg_ParseTuple(arguments, "y*O!", &parcel, &PyList_Type, &readings))
        return NULL;
    const size_t count = (size_t)PyList_Size(readings);
    const trc_device_row *rows = parcel.buf;
    bool is_done = holds_words(&parcel) && count <= (size_t)parcel.len / sizeof *rows;
    if (!is_done)
        PyErr_SetString(PyExc_ValueError, "The device's parcel lacks rows.");
    for (size_t i = 0; is_done && i < count; i++) {
        trp_reading *reading = trp_reading_at(readings, (Py_ssize_t)i);
        is_done =
            reading != NULL && deliver_row(reading, &rows[i], (const uint64_t *)(rows + count),
                                           ((size_t)parcel.len - count * sizeof *rows) / sizeof(uint64_t));
    }
    PyBuffer_Release(&parcel);
    return is_done ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef trp_device_functions[] = {TRP_METHOD(from_device, METH_VARARGS),
                                      TRP_METHOD(from_device_blocks, METH_VARARGS),
                                      TRP_METHOD(from_device_rows, METH_VARARGS),
                                      {0}};
