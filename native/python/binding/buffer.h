/* The buffer protocol, which joined the limited API in Python 3.11. Python 3.10 exports the same functions,
 * with the same struct, but its limited headers do not declare them. */
#ifndef TRP_BUFFER_H
#define TRP_BUFFER_H

#include <Python.h>

#ifndef PyBUF_SIMPLE
typedef struct {
    void *buf;
    PyObject *obj;
    Py_ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    Py_ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;

#define PyBUF_SIMPLE 0
#define PyBUF_RECORDS_RO 0x1C /* with the format, the shape and the strides */

PyAPI_FUNC(int) PyObject_GetBuffer(PyObject *object, Py_buffer *buffer, int flags);
PyAPI_FUNC(void) PyBuffer_Release(Py_buffer *buffer);
#endif

#endif
