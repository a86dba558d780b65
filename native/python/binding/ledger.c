/* _native.Ledger: how much of a stream's memory for figures is taken, and for which readings. */
#include "ledger.h"

#include <structmember.h>

PyTypeObject *trp_ledger_type;

static PyObject *new_ledger(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    trp_ledger *self = (trp_ledger *)PyType_GenericNew(type, arguments, keywords);
    if (self == NULL)
        return NULL;
    self->readings = PyList_New(0);
    if (self->readings == NULL)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void dealloc(PyObject *self) {
    Py_XDECREF(((trp_ledger *)self)->readings);
    trp_free_object(self);
}

bool trp_ledger_claim(trp_ledger *self, trp_claim wanted, long long addresses[TRP_KINDS_OF_ROOM]) {
    for (int kind = 0; kind < TRP_KINDS_OF_ROOM; kind++)
        if (self->used.counts[kind] + wanted.counts[kind] > self->rooms[kind].count)
            return false;
    for (int kind = 0; kind < TRP_KINDS_OF_ROOM; kind++) {
        const trp_room room = self->rooms[kind];
        const long long before = self->used.counts[kind];
        self->used.counts[kind] += wanted.counts[kind];
        addresses[kind] = room.address + room.stride * (room.stride < 0 ? self->used.counts[kind] : before);
    }
    self->used.slots += wanted.slots;
    return true;
}

static PyObject *lay_out(trp_ledger *self, PyObject *arguments) {
    trp_room *rooms = self->rooms;
    return PyArg_ParseTuple(arguments, "(LLL)(LLL)(LLL)", &rooms[0].address, &rooms[0].stride,
                            &rooms[0].count, &rooms[1].address, &rooms[1].stride, &rooms[1].count,
                            &rooms[2].address, &rooms[2].stride, &rooms[2].count)
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *claim(trp_ledger *self, PyObject *arguments) {
    PyObject *readings = NULL;
    trp_claim wanted = {0};
    if (!PyArg_ParseTuple(arguments, "OLLL", &readings, &wanted.counts[TRP_RECORDS], &wanted.slots,
                          &wanted.counts[TRP_LOOSE_WORDS]))
        return NULL;
    wanted.counts[TRP_TABLES] = PySequence_Size(readings);
    if (wanted.counts[TRP_TABLES] < 0)
        return NULL;
    const trp_claim before = self->used;
    long long addresses[TRP_KINDS_OF_ROOM];
    if (!trp_ledger_claim(self, wanted, addresses))
        Py_RETURN_NONE;
    if (PyList_SetSlice(self->readings, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, readings) == 0)
        return Py_BuildValue("LLL", addresses[0], addresses[1], addresses[2]);
    self->used = before;
    return NULL;
}

bool trp_ledger_release(trp_ledger *self, Py_ssize_t count) {
    self->used.counts[TRP_TABLES] -= count;
    return PyList_SetSlice(self->readings, (Py_ssize_t)self->used.counts[TRP_TABLES], PY_SSIZE_T_MAX, NULL) ==
           0;
}

static PyObject *release(trp_ledger *self, PyObject *arguments) {
    Py_ssize_t count = 0;
    if (!PyArg_ParseTuple(arguments, "n", &count))
        return NULL;
    if (count < 0 || count > self->used.counts[TRP_TABLES])
        return PyErr_Format(PyExc_ValueError, "Not that many tables are taken.");
    return trp_ledger_release(self, count) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *clear(trp_ledger *self, PyObject *unused) {
    (void)unused;
    PyObject *empty = PyList_New(0);
    PyObject *readings = empty != NULL ? self->readings : NULL;
    if (empty != NULL) {
        self->readings = empty;
        self->used = (trp_claim){0};
    }
    return readings;
}

#define USED(name, field) {name, T_LONGLONG, offsetof(trp_ledger, used.field), READONLY, NULL}

static PyMemberDef members[] = {USED("tables", counts[TRP_TABLES]),
                                USED("records", counts[TRP_RECORDS]),
                                USED("loose_words", counts[TRP_LOOSE_WORDS]),
                                USED("slots", slots),
                                {0}};
static PyMethodDef methods[] = {TRP_METHOD(lay_out, METH_VARARGS),
                                TRP_METHOD(claim, METH_VARARGS),
                                TRP_METHOD(release, METH_VARARGS),
                                TRP_METHOD(clear, METH_NOARGS),
                                {0}};

PyType_Spec trp_ledger_spec = {"trialscope._native.Ledger", sizeof(trp_ledger), 0, Py_TPFLAGS_DEFAULT,
                               (PyType_Slot[]){{Py_tp_new, new_ledger},
                                               {Py_tp_dealloc, dealloc},
                                               {Py_tp_members, members},
                                               {Py_tp_methods, methods},
                                               {0}}};
