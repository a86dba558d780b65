/* _native.Gate and _native.Guard: what stands between a training loop and each of our hooks.
 *
 * A step passes it dozens of times, so it makes no Python frame. Ctrl-C cannot cut it short either. */
#include "binding.h"

#include <structmember.h>

static struct {
    PyObject *clock, *enter, *exit, *fail, *note_cost;
} known;

static _Thread_local double seconds_left_out;

/* An exception that is set aside while other calls are made. */
typedef struct {
    PyObject *type, *value, *traceback;
} raised;

static raised set_aside(void) {
    raised error;
    PyErr_Fetch(&error.type, &error.value, &error.traceback);
    return error;
}

/* Takes the result of a call that only tidies up, and so has nothing to report. */
static void tidied(PyObject *result) {
    if (result == NULL)
        PyErr_Clear();
    Py_XDECREF(result);
}

static double now(void) {
    PyObject *time = PyObject_CallNoArgs(known.clock);
    const double seconds = time == NULL ? 0 : PyFloat_AsDouble(time);
    tidied(time);
    return seconds;
}

static void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    if (PyType_GetFlags(type) & Py_TPFLAGS_HAVE_GC)
        PyObject_GC_Del(self);
    else
        PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

/* The gate */

typedef struct {
    PyObject object;
    char is_on;
    PyThread_type_lock lock;
    unsigned long owner, depth; /* the thread that is within, and how many times */
    double last_left;
} gate;

static PyObject *new_gate(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    gate *self = (gate *)PyType_GenericNew(type, arguments, keywords);
    if (self == NULL)
        return NULL;
    self->lock = PyThread_allocate_lock();
    if (self->lock == NULL) {
        Py_DECREF((PyObject *)self);
        return PyErr_NoMemory();
    }
    return (PyObject *)self;
}

static void free_gate(PyObject *self) {
    if (((gate *)self)->lock != NULL)
        PyThread_free_lock(((gate *)self)->lock);
    free_instance(self);
}

static bool wait_for(PyThread_type_lock lock) {
    while (true) {
        PyThreadState *state = trp_release_gil(TRP_LONG_WORK);
        const PyLockStatus status = PyThread_acquire_lock_timed(lock, -1, 1);
        trp_acquire_gil(state);
        if (status == PY_LOCK_ACQUIRED)
            return true;
        if (PyErr_CheckSignals() < 0)
            return false;
    }
}

static bool enter_gate(gate *self) {
    const unsigned long thread = PyThread_get_thread_ident();
    const bool is_within = self->depth > 0 && self->owner == thread;
    if (!is_within && !PyThread_acquire_lock(self->lock, NOWAIT_LOCK) && !wait_for(self->lock))
        return false;
    self->owner = thread;
    self->depth++;
    return true;
}

/* The time in which another thread was within has been counted already. */
static void note_cost(gate *self, double began) {
    const double ended = now();
    began = began > self->last_left ? began : self->last_left;
    self->last_left = ended;
    PyObject *note = PyObject_GetAttr((PyObject *)self, known.note_cost);
    if (note != NULL && note != Py_None)
        tidied(PyObject_CallFunction(note, "dd", began, ended));
    tidied(note);
}

static void leave_gate(gate *self, double began) {
    if (self->depth == 1)
        note_cost(self, began);
    if (--self->depth == 0)
        PyThread_release_lock(self->lock);
}

/* Gives the exception that has been raised to the gate, which may raise one of its own. */
static PyObject *fail(gate *self) {
    raised error = set_aside();
    PyErr_NormalizeException(&error.type, &error.value, &error.traceback);
    if (error.traceback != NULL)
        PyException_SetTraceback(error.value, error.traceback);
    PyObject *result = PyObject_CallMethodObjArgs((PyObject *)self, known.fail, error.value, NULL);
    Py_XDECREF(error.type);
    Py_XDECREF(error.value);
    Py_XDECREF(error.traceback);
    return result;
}

static PyMemberDef gate_members[] = {{"is_on", T_BOOL, offsetof(gate, is_on), 0, NULL}, {0}};

static PyType_Spec gate_spec = {
    "trialscope._native.Gate", sizeof(gate), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    (PyType_Slot[]){{Py_tp_new, new_gate}, {Py_tp_dealloc, free_gate}, {Py_tp_members, gate_members}, {0}}};

static PyTypeObject *gate_type;

/* The guard */

/* The objects that it holds. Only the first is always there. */
enum { WORK, GATE, SWITCH, BLOCK, SIGNS, OTHERWISE, ATTRIBUTES, PART_COUNT };

typedef struct {
    PyObject object;
    PyObject *parts[PART_COUNT];
    int outlasts;
} guard;

static PyObject *new_guard(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"work", "gate", "outlasts", "switch", "block", "signs", "otherwise", NULL};
    PyObject *parts[PART_COUNT] = {0};
    int outlasts = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O!$pOOO!O", names, &parts[WORK], gate_type,
                                     &parts[GATE], &outlasts, &parts[SWITCH], &parts[BLOCK], &PyTuple_Type,
                                     &parts[SIGNS], &parts[OTHERWISE]))
        return NULL;
    guard *self = (guard *)PyType_GenericAlloc(type, 0);
    if (self == NULL)
        return NULL;
    self->outlasts = outlasts;
    for (int at = 0; at < PART_COUNT; at++)
        self->parts[at] = Py_XNewRef(parts[at]);
    return (PyObject *)self;
}

static int visit_guard(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT((PyObject *)Py_TYPE(self));
    for (int at = 0; at < PART_COUNT; at++)
        Py_VISIT(((guard *)self)->parts[at]);
    return 0;
}

static void free_guard(PyObject *self) {
    PyObject_GC_UnTrack(self);
    for (int at = 0; at < PART_COUNT; at++)
        Py_CLEAR(((guard *)self)->parts[at]);
    free_instance(self);
}

/* Whether each of its tests is true. Like the next, it gives -1 if one has raised. */
static int shows(PyObject *sign) {
    const Py_ssize_t count = PyTuple_Size(sign);
    int is_true = count < 0 ? -1 : 1;
    for (Py_ssize_t at = 0; at < count && is_true == 1; at++) {
        PyObject *answer = PyObject_CallNoArgs(PyTuple_GetItem(sign, at));
        is_true = answer == NULL ? -1 : PyObject_IsTrue(answer);
        Py_XDECREF(answer);
    }
    return is_true;
}

static int is_unusual(const guard *self) {
    PyObject *signs = self->parts[SIGNS];
    const Py_ssize_t count = signs == NULL || self->parts[OTHERWISE] == NULL ? 0 : PyTuple_Size(signs);
    int is_shown = 0;
    for (Py_ssize_t at = 0; at < count && is_shown == 0; at++)
        is_shown = shows(PyTuple_GetItem(signs, at));
    if (is_shown < 0 && PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear();
        return 1;
    }
    return is_shown;
}

static PyObject *call_in_block(const guard *self, PyObject *arguments, PyObject *keywords) {
    if (self->parts[BLOCK] == NULL)
        return PyObject_Call(self->parts[WORK], arguments, keywords);
    PyObject *block = PyObject_CallNoArgs(self->parts[BLOCK]);
    PyObject *entered = block == NULL ? NULL : PyObject_CallMethodObjArgs(block, known.enter, NULL);
    PyObject *result = NULL;
    if (entered != NULL) {
        result = PyObject_Call(self->parts[WORK], arguments, keywords);
        const raised error = set_aside();
        tidied(PyObject_CallMethodObjArgs(block, known.exit, Py_None, Py_None, Py_None, NULL));
        PyErr_Restore(error.type, error.value, error.traceback);
    }
    Py_XDECREF(entered);
    Py_XDECREF(block);
    return result;
}

/* PyTorch would take a hook's result for a new output or gradient, so there is none. */
static PyObject *call_harmlessly(const guard *self, gate *through, PyObject *arguments, PyObject *keywords) {
    const bool was_on = through->is_on;
    if (!was_on && !self->outlasts)
        Py_RETURN_NONE;
    PyObject *result = call_in_block(self, arguments, keywords);
    if (result == NULL && PyErr_ExceptionMatches(PyExc_Exception)) {
        if (was_on)
            return fail(through);
        PyErr_Clear(); /* the one warning has been given */
    } else if (result == NULL) {
        return NULL;
    }
    Py_XDECREF(result);
    Py_RETURN_NONE;
}

static PyObject *call_guard(PyObject *object, PyObject *arguments, PyObject *keywords) {
    const guard *self = (guard *)object;
    gate *through = (gate *)self->parts[GATE];
    const bool is_on = through != NULL && through->is_on;
    if (through != NULL && !is_on && !self->outlasts)
        Py_RETURN_NONE;
    const double began = is_on ? now() - seconds_left_out : 0;
    PyObject *turn = self->parts[SWITCH];
    PyObject *prior = turn == NULL ? Py_NewRef(Py_None) : PyObject_CallFunctionObjArgs(turn, Py_None, NULL);
    if (prior == NULL)
        return NULL;

    /* Before the lock, which a thread that waits for this one may hold. */
    const int unusual = is_unusual(self);
    const bool is_within = unusual == 0 && is_on && enter_gate(through);
    PyObject *result = NULL;
    if (unusual > 0)
        result = PyObject_Call(self->parts[OTHERWISE], arguments, keywords);
    else if (unusual == 0 && through == NULL)
        result = call_in_block(self, arguments, keywords);
    else if (unusual == 0 && is_within == is_on)
        result = call_harmlessly(self, through, arguments, keywords);

    const raised error = set_aside();
    if (is_within)
        leave_gate(through, began + seconds_left_out);
    if (prior != Py_None)
        tidied(PyObject_CallFunctionObjArgs(turn, prior, NULL));
    Py_DECREF(prior);
    PyErr_Restore(error.type, error.value, error.traceback);
    return result;
}

static PyMemberDef guard_members[] = {
    {"__dictoffset__", T_PYSSIZET, offsetof(guard, parts) + ATTRIBUTES * sizeof(PyObject *), READONLY, NULL},
    {0}};

static PyType_Spec guard_spec = {"trialscope._native.Guard", sizeof(guard), 0,
                                 Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                                 (PyType_Slot[]){{Py_tp_new, new_guard},
                                                 {Py_tp_dealloc, free_guard},
                                                 {Py_tp_traverse, visit_guard},
                                                 {Py_tp_call, call_guard},
                                                 {Py_tp_members, guard_members},
                                                 {0}}};

static PyObject *uncounted(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *work = PyTuple_GetItem(arguments, 0);
    PyObject *passed = work == NULL ? NULL : PyTuple_GetSlice(arguments, 1, PY_SSIZE_T_MAX);
    if (passed == NULL)
        return NULL;
    const double began = now() - seconds_left_out;
    PyObject *result = PyObject_Call(work, passed, NULL);
    if (result != NULL)
        seconds_left_out = now() - began;
    Py_DECREF(passed);
    return result;
}

static bool find_known(void) {
    PyObject *time = PyImport_ImportModule("time");
    known.clock = time == NULL ? NULL : PyObject_GetAttrString(time, "perf_counter");
    Py_XDECREF(time);
    known.enter = PyUnicode_InternFromString("__enter__");
    known.exit = PyUnicode_InternFromString("__exit__");
    known.fail = PyUnicode_InternFromString("_fail");
    known.note_cost = PyUnicode_InternFromString("_note_cost");
    return !PyErr_Occurred();
}

bool trp_add_guards(PyObject *module) {
    static PyMethodDef functions[] = {TRP_METHOD(uncounted, METH_VARARGS), {0}};
    gate_type = find_known() ? trp_add_type(module, &gate_spec) : NULL;
    return gate_type != NULL && trp_add_type(module, &guard_spec) != NULL &&
           PyModule_AddFunctions(module, functions) == 0;
}
