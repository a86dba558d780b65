#include "dlpack.h"

#include <stdlib.h>

typedef struct {
    uint32_t major_version, minor_version;
    const void *earlier;
    void (*unused[3])(void);
    int (*view)(void *object, trp_dlpack_tensor *tensor);
} exchange_api;

void trp_write_form(const trp_dlpack_tensor *tensor, int64_t *words) {
    *words++ = (int64_t)tensor->device_kind << 32 | (uint32_t)tensor->device_index;
    *words++ = (int64_t)tensor->rank << 16 | tensor->type_code << 8 | tensor->type_bits;
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        *words++ = tensor->sizes[axis];
        *words++ = tensor->strides != NULL ? tensor->strides[axis] : -1;
    }
}

bool trp_exporter_open(trp_exporter *self, PyTypeObject *type, PyObject *exchange) {
    static const char name[] = "dlpack_exchange_api";
    const exchange_api *api = PyCapsule_IsValid(exchange, name) ? PyCapsule_GetPointer(exchange, name) : NULL;
    *self =
        (trp_exporter){(PyTypeObject *)Py_NewRef((PyObject *)type), PyUnicode_InternFromString("is_sparse"),
                       api != NULL && api->major_version == 1 ? api->view : NULL};
    return self->is_sparse != NULL;
}

void trp_exporter_close(trp_exporter *self) {
    Py_XDECREF((PyObject *)self->type);
    Py_XDECREF(self->is_sparse);
}

/* PyTorch takes a millisecond to word a refusal. So it is not asked of a sparse tensor, or again after one.
 */
bool trp_export(trp_exporter *self, PyObject *object, trp_dlpack_tensor *tensor) {
    if (self->view == NULL || !PyObject_TypeCheck(object, self->type))
        return false;
    PyObject *is_sparse = PyObject_GetAttr(object, self->is_sparse);
    const bool is_exported = is_sparse == Py_False && self->view(object, tensor) == 0;
    Py_XDECREF(is_sparse);
    if (!is_exported && PyErr_Occurred() != NULL && PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear();
        self->view = NULL;
    }
    return is_exported;
}

typedef TRC_ARRAY(int64_t) words;

static bool add_fingerprint(words *into, trp_exporter *exporter, PyObject *object) {
    trp_dlpack_tensor tensor = {0};
    if (object != Py_None && !(trp_export(exporter, object, &tensor) && tensor.rank <= TRC_MAX_RANK))
        return false;
    int64_t own[2 + TRP_FORM_WORDS(TRC_MAX_RANK)];
    own[0] = (int64_t)(uintptr_t)Py_TYPE(object);
    own[1] = trp_address_of(&tensor);
    trp_write_form(&tensor, own + 2);
    trc_status status = TRC_OK;
    for (size_t at = 0; status == TRC_OK && at < 2 + TRP_FORM_WORDS(tensor.rank); at++)
        status = TRC_ARRAY_ADD(into, own[at]);
    return status == TRC_OK || PyErr_NoMemory() != NULL;
}

static PyObject *fingerprint(PyObject *module, PyObject *arguments) {
    (void)module;
    PyTypeObject *type = NULL;
    PyObject *exchange = NULL;
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(arguments, "O!OO", &PyType_Type, &type, &exchange, &given))
        return NULL;
    trp_exporter exporter;
    PyObject *tensors = trp_exporter_open(&exporter, type, exchange) ? PySequence_Tuple(given) : NULL;
    words found = {0};
    bool is_known = tensors != NULL;
    for (Py_ssize_t at = 0; is_known && at < PyTuple_Size(tensors); at++)
        is_known = add_fingerprint(&found, &exporter, PyTuple_GetItem(tensors, at));
    PyObject *result = NULL;
    if (is_known)
        result =
            PyBytes_FromStringAndSize((const char *)found.items, (Py_ssize_t)(found.count * sizeof(int64_t)));
    else if (PyErr_Occurred() == NULL)
        result = Py_NewRef(Py_None);
    free(found.items);
    Py_XDECREF(tensors);
    trp_exporter_close(&exporter);
    return result;
}

PyMethodDef trp_fingerprint_functions[] = {TRP_METHOD(fingerprint, METH_VARARGS), {0}};
