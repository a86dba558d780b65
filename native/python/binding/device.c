/* Unpacks what an accelerator has measured. */
#include "binding.h"

#include "system/float_mode.h"
#include "tensor/device_figures.h"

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

PyMethodDef trp_device_functions[] = {TRP_METHOD(from_device, METH_VARARGS), {0}};
