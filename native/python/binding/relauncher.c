/* _native.Relauncher: measures a tensor on a GPU as one of the same form was measured before.
 *
 * A step does that hundreds of times, while the GPU waits for the host. */
#include "dlpack.h"
#include "ledger.h"

enum { MOST_LAUNCHES = 4096, MOST_RANK = 8 };

/* A launch is a tuple of these. The kernel's arguments that change are at the places that BLANKS gives. */
enum { LEDGER, FORM, RECORDS, SLOTS, START, ARGUMENTS, BLANKS, CONDITIONS };
enum { TENSOR_BLANK, DIVISOR_BLANK, TABLE_BLANK, RECORDS_BLANK, BLANK_COUNT };

typedef struct {
    PyObject object;
    trp_exporter exporter;
    PyObject *launches; /* by form */
} relauncher;

static PyObject *new_relauncher(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyTypeObject *tensor_type = NULL;
    PyObject *exchange = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyType_Type, &tensor_type, &exchange))
        return NULL;
    relauncher *self = (relauncher *)PyType_GenericNew(type, arguments, keywords);
    if (self == NULL)
        return NULL;
    self->launches = trp_exporter_open(&self->exporter, tensor_type, exchange) ? PyDict_New() : NULL;
    if (self->launches == NULL)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void dealloc(PyObject *self) {
    trp_exporter_close(&((relauncher *)self)->exporter);
    Py_XDECREF(((relauncher *)self)->launches);
    trp_free_object(self);
}

typedef struct {
    PyObject *key; /* NULL if there is none, with an exception only if that is a failure */
    long long values[BLANK_COUNT];
} sighting;

static bool is_number_beside(const trp_dlpack_tensor *number, const trp_dlpack_tensor *tensor) {
    return number->type_code == TRP_DLPACK_REAL && number->type_bits == 32 &&
           number->device_kind == tensor->device_kind && number->device_index == tensor->device_index;
}

static sighting look_at(relauncher *self, PyObject *object, PyObject *divisor) {
    trp_dlpack_tensor tensor;
    trp_dlpack_tensor number = {0};
    if (!trp_export(&self->exporter, object, &tensor) || tensor.rank > MOST_RANK ||
        (divisor != Py_None &&
         !(trp_export(&self->exporter, divisor, &number) && is_number_beside(&number, &tensor))))
        return (sighting){0};
    int64_t key[1 + TRP_FORM_WORDS(MOST_RANK)] = {divisor != Py_None};
    trp_write_form(&tensor, key + 1);
    const Py_ssize_t size = (Py_ssize_t)((1 + TRP_FORM_WORDS(tensor.rank)) * sizeof *key);
    return (sighting){PyBytes_FromStringAndSize((const char *)key, size),
                      {[TENSOR_BLANK] = trp_address_of(&tensor), [DIVISOR_BLANK] = trp_address_of(&number)}};
}

static bool is_well_formed(PyObject *launch) {
    PyObject *ledger = NULL, *form = NULL, *start = NULL, *arguments = NULL, *conditions = NULL;
    long long records = 0, slots = 0;
    Py_ssize_t blanks[BLANK_COUNT] = {0};
    return PyArg_ParseTuple(launch, "O!OLLOO!(nnnn)O!", trp_ledger_type, &ledger, &form, &records, &slots,
                            &start, &PyTuple_Type, &arguments, &blanks[0], &blanks[1], &blanks[2], &blanks[3],
                            &PyTuple_Type, &conditions) != 0;
}

static PyObject *remember(relauncher *self, PyObject *arguments) {
    PyObject *tensor = NULL, *divisor = NULL, *launch = NULL;
    if (!PyArg_ParseTuple(arguments, "OOO!", &tensor, &divisor, &PyTuple_Type, &launch) ||
        !is_well_formed(launch))
        return NULL;
    if (PyDict_Size(self->launches) >= MOST_LAUNCHES)
        PyDict_Clear(self->launches);
    PyObject *key = look_at(self, tensor, divisor).key;
    if (key != NULL)
        (void)PyDict_SetItem(self->launches, key, launch);
    Py_XDECREF(key);
    return PyErr_Occurred() == NULL ? Py_NewRef(Py_None) : NULL;
}

/* Whether each function, in (function, answer, ...), gives the answer that follows it. */
static bool all_hold(PyObject *conditions) {
    int holds = 1;
    for (Py_ssize_t at = 0; holds == 1 && at + 1 < PyTuple_Size(conditions); at += 2) {
        PyObject *answer = PyObject_CallNoArgs(PyTuple_GetItem(conditions, at));
        holds = answer == NULL ? -1
                               : PyObject_RichCompareBool(answer, PyTuple_GetItem(conditions, at + 1), Py_EQ);
        Py_XDECREF(answer);
    }
    return holds == 1;
}

static PyObject *filled_in(PyObject *launch, const long long values[BLANK_COUNT]) {
    PyObject *model = PyTuple_GetItem(launch, ARGUMENTS);
    PyObject *arguments = PyTuple_New(PyTuple_Size(model));
    for (Py_ssize_t at = 0; arguments != NULL && at < PyTuple_Size(model); at++)
        (void)PyTuple_SetItem(arguments, at, Py_NewRef(PyTuple_GetItem(model, at)));
    for (int blank = 0; arguments != NULL && blank < BLANK_COUNT; blank++) {
        PyObject *place = PyTuple_GetItem(PyTuple_GetItem(launch, BLANKS), blank);
        PyObject *value = place != NULL ? PyLong_FromLongLong(values[blank]) : NULL;
        if (value == NULL || PyTuple_SetItem(arguments, PyLong_AsSsize_t(place), value) < 0)
            Py_CLEAR(arguments);
    }
    return arguments;
}

/* An empty ledger is left to Python, which notes that the stream owes figures. So is a launch that fails. */
static bool relaunch(PyObject *launch, sighting seen, PyObject *reading) {
    trp_ledger *ledger = (trp_ledger *)PyTuple_GetItem(launch, LEDGER);
    const trp_claim wanted = {
        {[TRP_TABLES] = 1, [TRP_RECORDS] = PyLong_AsLongLong(PyTuple_GetItem(launch, RECORDS))},
        PyLong_AsLongLong(PyTuple_GetItem(launch, SLOTS))};
    long long addresses[TRP_KINDS_OF_ROOM];
    if (!all_hold(PyTuple_GetItem(launch, CONDITIONS)) || ledger->used.counts[TRP_TABLES] == 0 ||
        !trp_give_form(reading, PyTuple_GetItem(launch, FORM)) ||
        !trp_ledger_claim(ledger, wanted, addresses))
        return false;
    seen.values[TABLE_BLANK] = addresses[TRP_TABLES];
    seen.values[RECORDS_BLANK] = addresses[TRP_RECORDS];
    PyObject *arguments =
        PyList_Append(ledger->readings, reading) == 0 ? filled_in(launch, seen.values) : NULL;
    PyObject *result =
        arguments != NULL ? PyObject_Call(PyTuple_GetItem(launch, START), arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    Py_XDECREF(result);
    if (result == NULL && PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear();
        (void)trp_ledger_release(ledger, 1);
    }
    return result != NULL;
}

static PyObject *measure(relauncher *self, PyObject *const *arguments, Py_ssize_t count) {
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "A tensor, a reading and a divisor are needed.");
    if (PyDict_Size(self->launches) == 0)
        Py_RETURN_FALSE;
    const sighting seen = look_at(self, arguments[0], arguments[2]);
    PyObject *launch =
        seen.key != NULL ? Py_XNewRef(PyDict_GetItemWithError(self->launches, seen.key)) : NULL;
    const bool is_launched = launch != NULL && relaunch(launch, seen, arguments[1]);
    Py_XDECREF(launch);
    Py_XDECREF(seen.key);
    return PyErr_Occurred() == NULL ? PyBool_FromLong(is_launched) : NULL;
}

static PyObject *forget(relauncher *self, PyObject *unused) {
    (void)unused;
    PyDict_Clear(self->launches);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {TRP_METHOD(remember, METH_VARARGS),
                                {"measure", (PyCFunction)(void (*)(void))measure, METH_FASTCALL, NULL},
                                TRP_METHOD(forget, METH_NOARGS),
                                {0}};

PyType_Spec trp_relauncher_spec = {
    "trialscope._native.Relauncher", sizeof(relauncher), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, new_relauncher}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};
