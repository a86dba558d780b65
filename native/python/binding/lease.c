/* _native.Lease and _native.find_holder: the leases of a staging folder. */
#include "binding.h"

#include "system/lease.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    trc_folder folder;
    trc_lease lease;
} held_lease;

/* Unlike a trial's folder, one that another process has deleted must not be made again. */
static trc_status open_existing(trc_folder *folder, const char *path, trc_error *error) {
    *folder = (trc_folder){.descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (folder->descriptor < 0)
        return TRC_FAIL(error, TRC_IO_ERROR, "%s: cannot be opened. Check the folder and its disk.", path);
    folder->path = strdup(path);
    return folder->path != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static void free_lease(held_lease *held) {
    if (held == NULL)
        return;
    PyThreadState *state = trp_release_gil(TRP_LONG_WORK);
    trc_lease_release(&held->lease);
    trc_folder_close(&held->folder);
    free(held);
    trp_acquire_gil(state);
}

static trc_status take(held_lease *held, const char *folder, const char *name, trc_error *error) {
    TRC_TRY(trc_worker_check(name, error));
    TRC_TRY(open_existing(&held->folder, folder, error));
    trc_finding rival;
    const trc_status status =
        trc_lease_take(&held->lease, &held->folder, trc_path_of_lease(name).text, false, &rival, error);
    return status == TRC_EXISTS ? TRC_FAIL(error, status, "%s is in use on %s.", folder, rival.holder.host)
                                : status;
}

static PyObject *new_lease(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    const char *folder = NULL;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "ys", &folder, &name))
        return NULL;
    trp_handle *self = trp_handle_new(type);
    if (self == NULL)
        return NULL;
    held_lease *held = self->handle = calloc(1, sizeof *held);
    if (held == NULL)
        return trp_opened(self, TRC_NO_MEMORY);
    held->folder.descriptor = -1;
    PyThreadState *state = trp_release_gil(TRP_LONG_WORK);
    const trc_status status = take(held, folder, name, &self->error);
    trp_acquire_gil(state);
    return trp_opened(self, status);
}

static PyObject *release(trp_handle *self, PyObject *unused) {
    (void)unused;
    free_lease(trp_take_handle(self));
    Py_RETURN_NONE;
}

static void dealloc(PyObject *self) {
    free_lease(trp_take_handle((trp_handle *)self));
    trp_free_object(self);
}

static PyMethodDef methods[] = {TRP_METHOD(release, METH_NOARGS), {0}};

PyType_Spec trp_lease_spec = {
    "trialscope._native.Lease", sizeof(trp_handle), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, new_lease}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}}};

static trc_status find(const char *path, const char *name, bool waits, trc_finding *found, trc_error *error) {
    TRC_TRY(trc_worker_check(name, error));
    trc_folder folder;
    trc_status status = open_existing(&folder, path, error);
    if (status == TRC_OK)
        status = trc_find_holder(&folder, trc_path_of_lease(name).text, waits, found, error);
    trc_folder_close(&folder);
    return status;
}

static PyObject *find_holder(PyObject *module, PyObject *arguments) {
    (void)module;
    static const char *const states[] = {
        [TRC_HOLDER_UNKNOWN] = "silent", [TRC_HOLDER_ALIVE] = "alive", [TRC_HOLDER_GONE] = "gone"};
    const char *folder = NULL;
    const char *name = NULL;
    int waits = 0;
    if (!PyArg_ParseTuple(arguments, "ysp", &folder, &name, &waits))
        return NULL;
    trc_finding found;
    trc_error error;
    PyThreadState *state = trp_release_gil(TRP_LONG_WORK);
    const trc_status status = find(folder, name, waits != 0, &found, &error);
    trp_acquire_gil(state);
    if (status != TRC_OK)
        return trp_raise(status, &error);
    return Py_BuildValue("sNL", found.last.exists ? states[found.state] : "none",
                         PyUnicode_DecodeFSDefault(found.holder.host), (long long)found.holder.process);
}

PyMethodDef trp_lease_functions[] = {TRP_METHOD(find_holder, METH_VARARGS), {0}};
