/* _native.Reading and _native.Entry: where a tensor's measurement is put.
 *
 * A step keeps thousands. They can be part of no cycle, so the garbage collector is not told of them. It
 * would otherwise search the whole heap every few dozen steps. */
#include "binding.h"

#include <structmember.h>

static PyTypeObject *reading_type;

static void dealloc(PyObject *self) {
    const trp_reading *reading = (trp_reading *)self;
    Py_XDECREF(reading->measurement);
    Py_XDECREF(reading->form);
    Py_XDECREF(reading->label);
    trp_free_object(self);
}

static PyObject *get_is_delivered(PyObject *self, void *unused) {
    (void)unused;
    return PyBool_FromLong(((trp_reading *)self)->measurement != NULL);
}

static PyObject *new_entry(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *label = NULL;
    PyObject *measurement = Py_None;
    if (keywords != NULL)
        return PyErr_Format(PyExc_TypeError, "An Entry takes no keywords.");
    if (!PyArg_UnpackTuple(arguments, "Entry", 1, 2, &label, &measurement))
        return NULL;
    trp_reading *self = (trp_reading *)PyType_GenericAlloc(type, 0);
    if (self == NULL)
        return NULL;
    self->label = Py_NewRef(label);
    self->measurement = measurement != Py_None ? Py_NewRef(measurement) : NULL;
    return (PyObject *)self;
}

bool trp_is_reading(PyObject *object) {
    return PyObject_TypeCheck(object, reading_type);
}

trp_reading *trp_reading_at(PyObject *readings, Py_ssize_t place) {
    PyObject *object = PyList_GetItem(readings, place);
    if (object == NULL || trp_is_reading(object))
        return (trp_reading *)object;
    return (trp_reading *)PyErr_Format(PyExc_TypeError, "Only a Reading takes a measurement.");
}

bool trp_deliver(trp_reading *reading, PyObject *measurement) {
    if (measurement == NULL)
        return false;
    PyObject *earlier = reading->measurement;
    reading->measurement = measurement;
    Py_XDECREF(earlier);
    return true;
}

bool trp_give_form(PyObject *reading, PyObject *form) {
    if (!trp_is_reading(reading))
        return PyErr_Format(PyExc_TypeError, "Only a Reading takes a form.") != NULL;
    PyObject *earlier = ((trp_reading *)reading)->form;
    ((trp_reading *)reading)->form = Py_NewRef(form);
    Py_XDECREF(earlier);
    return true;
}

static PyObject *are_finite(PyObject *module, PyObject *readings) {
    (void)module;
    const Py_ssize_t count = PyList_Size(readings);
    for (Py_ssize_t at = 0; at < count; at++) {
        const trp_reading *reading = trp_reading_at(readings, at);
        if (reading == NULL)
            return NULL;
        if (reading->measurement == NULL || !Py_IS_TYPE(reading->measurement, trp_measurement_type))
            return PyErr_Format(PyExc_AttributeError, "A reading has no measurement yet.");
        if (!trp_is_finite(reading->measurement))
            Py_RETURN_FALSE;
    }
    return count < 0 ? NULL : Py_NewRef(Py_True);
}

#define PART(name) {#name, T_OBJECT_EX, offsetof(trp_reading, name), 0, NULL}

static PyMemberDef reading_members[] = {PART(measurement), PART(form), {0}};
static PyMemberDef entry_members[] = {PART(label), {0}};
static PyGetSetDef properties[] = {{.name = "is_delivered", .get = get_is_delivered}, {0}};

static PyType_Spec reading_spec = {"trialscope._native.Reading", sizeof(trp_reading), 0,
                                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                                   (PyType_Slot[]){{Py_tp_new, PyType_GenericNew},
                                                   {Py_tp_dealloc, dealloc},
                                                   {Py_tp_members, reading_members},
                                                   {Py_tp_getset, properties},
                                                   {0}}};

bool trp_add_readings(PyObject *module) {
    static PyMethodDef functions[] = {TRP_METHOD(are_finite, METH_O), {0}};
    reading_type = trp_add_type(module, &reading_spec);
    PyType_Spec entry_spec = {"trialscope._native.Entry", sizeof(trp_reading), 0, Py_TPFLAGS_DEFAULT,
                              (PyType_Slot[]){{Py_tp_base, reading_type},
                                              {Py_tp_new, new_entry},
                                              {Py_tp_dealloc, dealloc},
                                              {Py_tp_members, entry_members},
                                              {0}}};
    return reading_type != NULL && trp_add_type(module, &entry_spec) != NULL &&
           PyModule_AddFunctions(module, functions) == 0;
}
