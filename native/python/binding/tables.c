/* Keeps the contents of dicts, as of the attributes of each of a model's modules. */
#include "binding.h"

static bool put(PyObject *tuple, Py_ssize_t *place, PyObject *owned) {
    return owned != NULL && PyTuple_SetItem(tuple, (*place)++, owned) == 0;
}

static bool put_table(PyObject *tuple, Py_ssize_t *place, PyObject *table) {
    PyObject *key = NULL;
    PyObject *value = NULL;
    bool is_put = table != NULL && put(tuple, place, PyLong_FromSsize_t(PyDict_Size(table)));
    for (Py_ssize_t at = 0; is_put && PyDict_Next(table, &at, &key, &value);)
        is_put = put(tuple, place, Py_NewRef(key)) && put(tuple, place, Py_NewRef(value));
    return is_put;
}

/* One object, since copies by the hundred would keep the garbage collector busy. */
static PyObject *pack_tables(PyObject *module, PyObject *tables) {
    (void)module;
    const Py_ssize_t count = PyList_Size(tables);
    Py_ssize_t size = count;
    for (Py_ssize_t at = 0; at < count; at++)
        size += 2 * PyDict_Size(PyList_GetItem(tables, at));
    PyObject *packed = PyErr_Occurred() == NULL ? PyTuple_New(size) : NULL;
    Py_ssize_t place = 0;
    for (Py_ssize_t at = 0; packed != NULL && at < count; at++)
        if (!put_table(packed, &place, PyList_GetItem(tables, at)))
            Py_CLEAR(packed);
    if (packed != NULL && place < size) { /* allocating it may have run a finalizer */
        Py_CLEAR(packed);
        PyErr_SetString(PyExc_RuntimeError, "A table has changed its size.");
    }
    return packed;
}

PyMethodDef trp_table_functions[] = {TRP_METHOD(pack_tables, METH_O), {0}};
