#include "view.h"

#include "dlpack.h"

#include <stdlib.h>
#include <string.h>

enum { DLPACK_CPU = 1, DLPACK_PINNED_CUDA = 3, DLPACK_PINNED_ROCM = 11 };

/* DLPack's type codes, which also serve for a buffer's. */
typedef enum {
    SIGNED = 0,
    UNSIGNED = 1,
    REAL = TRP_DLPACK_REAL,
    BRAIN = 4,
    COMPLEX = 5,
    TRUTH = 6,
    E4M3FN = 10,
    E5M2 = 12
} kind;

static bool refuse(PyObject *exception, const char *message) {
    PyErr_SetString(exception, message);
    return false;
}

static bool find_dtype(int wanted, size_t size, trc_dtype *dtype) {
    static const struct {
        kind kind;
        trc_dtype dtype;
    } types[] = {{REAL, TRC_FLOAT32},     {REAL, TRC_FLOAT64},        {REAL, TRC_FLOAT16},
                 {BRAIN, TRC_BFLOAT16},   {SIGNED, TRC_INT64},        {SIGNED, TRC_INT32},
                 {SIGNED, TRC_INT16},     {SIGNED, TRC_INT8},         {UNSIGNED, TRC_UINT64},
                 {UNSIGNED, TRC_UINT32},  {UNSIGNED, TRC_UINT16},     {UNSIGNED, TRC_UINT8},
                 {TRUTH, TRC_BOOL},       {COMPLEX, TRC_COMPLEX64},   {COMPLEX, TRC_COMPLEX128},
                 {E5M2, TRC_FLOAT8_E5M2}, {E4M3FN, TRC_FLOAT8_E4M3FN}};
    for (size_t i = 0; i < TRC_COUNT_OF(types); i++)
        if ((int)types[i].kind == wanted && trc_dtype_size(types[i].dtype) == size) {
            *dtype = types[i].dtype;
            return true;
        }
    return refuse(PyExc_TypeError, "A trial cannot hold this dtype.");
}

static int kind_of_format(const char *format) {
    format += format[0] != '\0' && strchr("@=<", format[0]) != NULL;
    if (format[0] == 'Z')
        return strcmp(format, "Zf") == 0 || strcmp(format, "Zd") == 0 ? COMPLEX : -1;
    if (strlen(format) != 1)
        return -1;
    if (strchr("efd", format[0]) != NULL)
        return REAL;
    if (strchr("bhilqn", format[0]) != NULL)
        return SIGNED;
    if (strchr("BHILQN", format[0]) != NULL)
        return UNSIGNED;
    return format[0] == '?' ? TRUTH : -1;
}

static void set_c_strides(trp_view *view) {
    uint64_t stride = trc_dtype_size(view->event.dtype);
    for (size_t axis = view->event.shape.rank; axis-- > 0;) {
        view->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)view->event.shape.sizes[axis];
    }
}

static bool set_rank(trp_view *view, int rank) {
    view->event.shape.rank = (size_t)rank;
    return (rank >= 0 && rank <= TRC_MAX_RANK) ||
           refuse(PyExc_ValueError, "A tensor may have at most 64 axes.");
}

static bool open_buffer(PyObject *object, trp_view *view) {
    Py_buffer *buffer = &view->buffer;
    if (PyObject_GetBuffer(object, buffer, PyBUF_RECORDS_RO) < 0 || !set_rank(view, buffer->ndim) ||
        !find_dtype(kind_of_format(buffer->format), (size_t)buffer->itemsize, &view->event.dtype))
        return false;
    for (int axis = 0; axis < buffer->ndim; axis++) {
        view->event.shape.sizes[axis] = buffer->shape[axis];
        view->strides[axis] = buffer->strides != NULL ? buffer->strides[axis] : 0;
    }
    if (buffer->strides == NULL)
        set_c_strides(view);
    view->data = buffer->buf;
    return true;
}

/* The capsule is not consumed, so it still frees the tensor. */
static bool open_capsule(PyObject *capsule, trp_view *view) {
    const trp_dlpack_tensor *tensor = PyCapsule_GetPointer(capsule, "dltensor");
    if (tensor == NULL || !set_rank(view, tensor->rank))
        return false;
    const int32_t device = tensor->device_kind;
    if (device != DLPACK_CPU && device != DLPACK_PINNED_CUDA && device != DLPACK_PINNED_ROCM)
        return refuse(PyExc_TypeError, "The tensor is not in the processor's memory.");
    const size_t size = tensor->lanes == 1 && tensor->type_bits % 8 == 0 ? tensor->type_bits / 8U : 0;
    if (!find_dtype(tensor->type_code, size, &view->event.dtype))
        return false;
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        view->event.shape.sizes[axis] = tensor->sizes[axis];
        view->strides[axis] = tensor->strides != NULL ? tensor->strides[axis] * (int64_t)size : 0;
    }
    if (tensor->strides == NULL)
        set_c_strides(view);
    view->data = tensor->data != NULL ? tensor->data + tensor->byte_offset : NULL;
    return true;
}

static bool open_strings(PyObject *texts, uint64_t count, trp_view *view) {
    if (!PyTuple_Check(texts) || (uint64_t)PyTuple_Size(texts) != count)
        return refuse(PyExc_ValueError, "The strings do not fill the shape.");
    trc_string *strings = view->owned = calloc((size_t)count + 1, sizeof *strings);
    if (strings == NULL)
        return refuse(PyExc_MemoryError, "Out of memory.");
    view->event.strings = strings;
    for (size_t i = 0; i < count; i++) {
        Py_ssize_t size = 0;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(texts, (Py_ssize_t)i), (char **)&strings[i].data, &size) <
            0)
            return false;
        strings[i].len = (size_t)size;
    }
    return trc_strings_fit_a_record(strings, (size_t)count) ||
           refuse(PyExc_ValueError, "The strings come to over 256 MiB.");
}

static bool open_parts(PyObject *parts, trp_view *view) {
    trc_event *event = &view->event;
    PyObject *content = NULL;
    if (!PyArg_ParseTuple(parts, "O&O&O", trp_to_dtype, &event->dtype, trp_to_shape, &event->shape, &content))
        return false;
    (void)trc_shape_count(&event->shape, &event->element_count);
    set_c_strides(view);
    if (event->dtype == TRC_STRING)
        return open_strings(content, event->element_count, view);
    if (PyObject_GetBuffer(content, &view->buffer, PyBUF_SIMPLE) < 0)
        return false;
    view->data = view->buffer.buf;
    return (uint64_t)view->buffer.len == trc_event_content_size(event) ||
           refuse(PyExc_ValueError, "The bytes do not fill the shape.");
}

static bool open_object(PyObject *object, trp_view *view) {
    if (PyCapsule_CheckExact(object))
        return open_capsule(object, view);
    return PyTuple_Check(object) ? open_parts(object, view) : open_buffer(object, view);
}

static bool check_size(trp_view *view) {
    if (!trc_shape_count(&view->event.shape, &view->event.element_count))
        return refuse(PyExc_ValueError, "The tensor's shape is impossible.");
    return view->data != NULL || trc_event_content_size(&view->event) == 0 ||
           refuse(PyExc_TypeError, "The tensor has no memory behind it.");
}

bool trp_view_open(PyObject *object, trp_view *view) {
    *view = (trp_view){0};
    if (open_object(object, view) && check_size(view))
        return true;
    trp_view_close(view);
    return false;
}

bool trp_view_open_numbers(PyObject *object, trp_view *view) {
    if (!trp_view_open(object, view))
        return false;
    if (view->event.dtype != TRC_STRING)
        return true;
    trp_view_close(view);
    return refuse(PyExc_TypeError, "Strings have no statistics.");
}

void trp_view_close(trp_view *view) {
    if (view->buffer.obj != NULL)
        PyBuffer_Release(&view->buffer);
    free(view->owned);
}

typedef struct {
    int64_t size, stride;
} axis;

/* Lists the axes from the innermost, leaving out those of one element and joining those that run on. */
static size_t list_axes(const trp_view *view, trp_order order, axis axes[TRC_MAX_RANK]) {
    size_t count = 0;
    for (size_t from = view->event.shape.rank; from-- > 0;) {
        const axis next = {view->event.shape.sizes[from], view->strides[from]};
        if (next.size == 1)
            continue;
        size_t at = count++;
        for (; order == TRP_ANY_ORDER && at > 0 && axes[at - 1].stride > next.stride; at--)
            axes[at] = axes[at - 1];
        axes[at] = next;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && axes[i].stride == axes[kept - 1].stride * axes[kept - 1].size)
            axes[kept - 1].size *= axes[i].size;
        else
            axes[kept++] = axes[i];
    }
    return kept;
}

/* Inlined, so that the element's size is a constant. */
__attribute__((always_inline)) static inline void copy_each(uint8_t *to, const uint8_t *from, axis along,
                                                            size_t size) {
    for (int64_t i = 0; i < along.size; i++)
        memcpy(to + (size_t)i * size, from + i * along.stride, size);
}

static void copy_run(uint8_t *to, const uint8_t *from, axis along, size_t size) {
    if (along.stride == (int64_t)size)
        memcpy(to, from, (size_t)along.size * size);
    else if (size == sizeof(uint32_t))
        copy_each(to, from, along, sizeof(uint32_t));
    else if (size == sizeof(uint16_t))
        copy_each(to, from, along, sizeof(uint16_t));
    else
        copy_each(to, from, along, size);
}

trc_status trp_view_pack(trp_view *view, trp_order order) {
    const size_t size = trc_dtype_size(view->event.dtype);
    const size_t total_size = (size_t)trc_event_content_size(&view->event);
    axis axes[TRC_MAX_RANK];
    const size_t rank = total_size > 0 ? list_axes(view, order, axes) : 0;
    if (rank == 0 || (rank == 1 && axes[0].stride == (int64_t)size))
        return TRC_OK;
    uint8_t *packed = view->owned = malloc(total_size);
    if (packed == NULL)
        return TRC_NO_MEMORY;

    int64_t indices[TRC_MAX_RANK] = {0};
    int64_t offset = 0;
    for (size_t done = 0; done < total_size; done += (size_t)axes[0].size * size) {
        copy_run(packed + done, view->data + offset, axes[0], size);
        for (size_t outer = 1; outer < rank; outer++) {
            offset += axes[outer].stride;
            if (++indices[outer] < axes[outer].size)
                break;
            offset -= axes[outer].stride * axes[outer].size;
            indices[outer] = 0;
        }
    }
    view->data = packed;
    return TRC_OK;
}

trc_status trp_view_prepare_record(trp_view *view, trc_error *error) {
    if (view->event.name[0] == '\0')
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "A tensor's name must not be empty.");
    if (trc_event_content_size(&view->event) > TRC_MAX_CONTENT_SIZE)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "\"%s\" has over 16 GiB. Save reductions of it instead.",
                        view->event.name);
    return trp_view_pack(view, TRP_C_ORDER);
}
