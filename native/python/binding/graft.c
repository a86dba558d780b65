/* What the publisher shows in place of the files of a run that was resumed blind. See digest/graft.h. */
#include "binding.h"

#include "digest/graft.h"
#include "format/collections.h"

#include <stdlib.h>

static PyObject *fail(trc_status status) {
    static const trc_error damage = {"A file in the staging folder is damaged."};
    return trp_raise(status, &damage);
}

static trc_status decode_base(const uint8_t *journal, Py_ssize_t size, trc_manifest *base) {
    size_t used = 0;
    return trc_manifest_decode(trp_checksummer(), (trc_span){journal, (size_t)size}, base, &used);
}

static bool parse_segment_path(const char *path, trc_segment_name *name) {
    const char *slash = strrchr(path, '/');
    return trc_parse_segment_file(slash != NULL ? slash + 1 : path, name);
}

static PyObject *graft_segment(PyObject *module, PyObject *arguments) {
    (void)module;
    const uint8_t *base_journal = NULL;
    Py_ssize_t base_size = 0;
    const char *worker = NULL, *path = NULL;
    Py_buffer content;
    if (!PyArg_ParseTuple(arguments, "y#ssy*", &base_journal, &base_size, &worker, &path, &content))
        return NULL;
    trc_manifest base;
    trc_segment_name name;
    trc_bytes head = {0};
    trc_status status = decode_base(base_journal, base_size, &base);
    if (status == TRC_OK)
        status = parse_segment_path(path, &name)
                     ? trc_graft_segment(trp_checksummer(), &base,
                                         (trc_span){content.buf, (size_t)content.len}, &name, &head)
                     : TRC_DAMAGED;
    PyObject *outcome = status == TRC_OK ? Py_BuildValue("sKy#", trc_path_of_segment(worker, &name).text,
                                                         (unsigned long long)name.head.offset, head.items,
                                                         (Py_ssize_t)head.count)
                                         : fail(status);
    free(head.items);
    trc_manifest_release(&base);
    PyBuffer_Release(&content);
    return outcome;
}

static PyObject *graft_journal(PyObject *module, PyObject *arguments) {
    (void)module;
    const uint8_t *base_journal = NULL, *journal = NULL;
    const char *paths = NULL;
    Py_ssize_t base_size = 0, size = 0, paths_size = 0;
    if (!PyArg_ParseTuple(arguments, "y#y#s#", &base_journal, &base_size, &journal, &size, &paths,
                          &paths_size))
        return NULL;
    trc_manifest base;
    trc_segment_names grafted = {0};
    trc_segment_name name;
    trc_bytes joined = {0};
    trc_status status = decode_base(base_journal, base_size, &base);
    for (const char *path = paths; status == TRC_OK && path < paths + paths_size; path += strlen(path) + 1)
        status = parse_segment_path(path, &name) ? TRC_ARRAY_ADD(&grafted, name) : TRC_DAMAGED;
    if (status == TRC_OK)
        status =
            trc_graft_journal(trp_checksummer(), &base, (trc_span){journal, (size_t)size}, &grafted, &joined);
    PyObject *outcome = status == TRC_OK
                            ? PyBytes_FromStringAndSize((char *)joined.items, (Py_ssize_t)joined.count)
                            : fail(status);
    free(joined.items);
    free(grafted.items);
    trc_manifest_release(&base);
    return outcome;
}

/* The run took itself for attempt 0. */
static trc_status move_settings(trc_settings_list *own, const uint8_t *base_journal, Py_ssize_t size) {
    trc_manifest base;
    const trc_status status = decode_base(base_journal, size, &base);
    for (size_t i = 0; i < own->count; i++)
        own->items[i].attempt += (int64_t)base.restarts.count;
    trc_manifest_release(&base);
    return status;
}

static trc_status add_collections(const trc_collections *own, trc_collections *joined) {
    char *text = NULL;
    TRC_TRY(trc_collections_encode(own, &text));
    trc_error unused;
    const trc_status status = trc_collections_decode((const uint8_t *)text, strlen(text), joined, &unused);
    cJSON_free(text);
    return status;
}

static PyObject *graft_collections(PyObject *module, PyObject *arguments) {
    (void)module;
    const uint8_t *base_journal = NULL, *base = NULL, *own = NULL;
    Py_ssize_t journal_size = 0, base_size = 0, size = 0;
    if (!PyArg_ParseTuple(arguments, "y#y#y#", &base_journal, &journal_size, &base, &base_size, &own, &size))
        return NULL;
    trc_collections joined = {0}, added = {0};
    trc_error unused;
    char *text = NULL;
    trc_status status = trc_collections_decode(base, (size_t)base_size, &joined, &unused);
    if (status == TRC_OK)
        status = trc_collections_decode(own, (size_t)size, &added, &unused);
    if (status == TRC_OK)
        status = move_settings(&added.job_settings, base_journal, journal_size);
    if (status == TRC_OK)
        status = add_collections(&added, &joined);
    if (status == TRC_OK)
        status = trc_collections_encode(&joined, &text);
    PyObject *outcome = status == TRC_OK ? PyBytes_FromString(text) : fail(status);
    cJSON_free(text);
    trc_collections_release(&added);
    trc_collections_release(&joined);
    return outcome;
}

PyMethodDef trp_graft_functions[] = {TRP_METHOD(graft_segment, METH_VARARGS),
                                     TRP_METHOD(graft_journal, METH_VARARGS),
                                     TRP_METHOD(graft_collections, METH_VARARGS),
                                     {0}};
