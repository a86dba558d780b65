/* What the files of the extension module, trialscope._native, share. _native.pyi describes the module.
 *
 * A function that returns false or NULL has set a Python exception. */
#ifndef TRP_BINDING_H
#define TRP_BINDING_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "buffer.h"
#include "format/event.h"
#include "format/record.h"
#include "tensor/measurement.h"

/* Before any other of these. Adds Error to the module. */
bool trp_start(PyObject *module);

/* Under the GIL. */
const trc_crc32c *trp_checksummer(void);

/* Raises _native.Error(code, message). */
PyObject *trp_raise(trc_status status, const trc_error *error);

/* Lets other threads run during work on this many bytes. For less, getting the GIL back could take longer
 * than the work. */
PyThreadState *trp_release_gil(uint64_t size);
void trp_acquire_gil(PyThreadState *state);

#define TRP_LONG_WORK UINT64_MAX

/* An object that holds a handle which one thread may use at a time, and no forked child. */
typedef struct {
    PyObject object;
    void *handle; /* NULL once closed */
    pid_t process;
    bool is_busy;
    trc_status stopped_by; /* a writer's first failure, after which its handle may only be freed */
    trc_error error;
} trp_handle;

trp_handle *trp_handle_new(PyTypeObject *type);

/* Gives the new object; or, if opening its handle failed, drops it and raises. */
PyObject *trp_opened(trp_handle *self, trc_status status);

/* Brackets a call on the handle, with the GIL released for `size` bytes. Leaving gives None, or raises. */
bool trp_enter(trp_handle *self, uint64_t size, PyThreadState **state);
PyObject *trp_leave(trp_handle *self, PyThreadState *state, trc_status status);

/* Gives the handle for the caller to free; or NULL if there is none, or it is another process's. */
void *trp_take_handle(trp_handle *self);

void trp_free_object(PyObject *self);

#define TRP_METHOD(function, flags) {#function, (PyCFunction)(function), flags, NULL}

/* "O&" converters, to a trc_shape, a trc_mode, a step's int64_t and a trc_dtype. */
int trp_to_shape(PyObject *sizes, void *shape);
int trp_to_mode(PyObject *number, void *mode);
int trp_to_step(PyObject *number, void *step);
int trp_to_dtype(PyObject *name, void *dtype);

PyObject *trp_from_shape(const trc_shape *shape);

const trc_measurement *trp_measurement_of(PyObject *object);
bool trp_is_finite(PyObject *measurement);

/* Takes ownership of the measurement, and passes on the status of making it. */
PyObject *trp_wrap_measurement(trc_measurement *measurement, trc_status status);

typedef struct {
    PyObject object;
    PyObject *measurement, *form, *label; /* each NULL until it is set */
} trp_reading;

bool trp_is_reading(PyObject *object);

/* Borrows from a list. */
trp_reading *trp_reading_at(PyObject *readings, Py_ssize_t place);

/* Takes ownership of the measurement, or passes on its NULL. */
bool trp_deliver(trp_reading *reading, PyObject *measurement);

bool trp_give_form(PyObject *reading, PyObject *form);

/* Reading, Entry and are_finite. */
bool trp_add_readings(PyObject *module);

extern PyMethodDef trp_device_functions[], trp_scan_functions[];
extern PyType_Spec trp_copies_spec;
extern PyMethodDef trp_fingerprint_functions[], trp_xla_functions[], trp_table_functions[];

extern PyTypeObject *trp_measurement_type;
extern PyType_Spec trp_measurement_spec, trp_writer_spec, trp_step_file_spec, trp_reader_spec, trp_lease_spec;
extern PyMethodDef trp_measuring_functions[], trp_format_functions[], trp_origin_functions[],
    trp_command_functions[], trp_lease_functions[], trp_graft_functions[];

/* The module keeps the type alive. */
PyTypeObject *trp_add_type(PyObject *module, PyType_Spec *spec);

/* Gate, Guard and uncounted. */
bool trp_add_guards(PyObject *module);

/* The names in format/paths.h, less their prefix. */
bool trp_add_layout_names(PyObject *module);

#endif
