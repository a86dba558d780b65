/* Where and how a tensor lies, as the DLPack standard tells it. */
#ifndef TRP_DLPACK_H
#define TRP_DLPACK_H

#include "binding.h"

enum { TRP_DLPACK_REAL = 2 };

/* A "dltensor" capsule starts with one. */
typedef struct {
    uint8_t *data;
    int32_t device_kind, device_index;
    int32_t rank;
    uint8_t type_code, type_bits;
    uint16_t lanes;
    const int64_t *sizes, *strides; /* in elements; no strides means C order */
    uint64_t byte_offset;
} trp_dlpack_tensor;

static inline long long trp_address_of(const trp_dlpack_tensor *tensor) {
    const uint64_t address = (uintptr_t)tensor->data + tensor->byte_offset;
    return (long long)address;
}

/* A form is the device, the dtype, the shape and the strides. */
#define TRP_FORM_WORDS(rank) (2 + 2 * (size_t)(rank))
void trp_write_form(const trp_dlpack_tensor *tensor, int64_t *words);

/* Looks at the tensors of one type, with no capsule made. */
typedef struct {
    PyTypeObject *type;
    PyObject *is_sparse;
    int (*view)(void *object, trp_dlpack_tensor *tensor); /* or NULL */
} trp_exporter;

/* `exchange` is the type's "dlpack_exchange_api" capsule. With anything else, nothing can be exported. The
 * caller closes it, whatever comes of this. */
bool trp_exporter_open(trp_exporter *self, PyTypeObject *type, PyObject *exchange);
void trp_exporter_close(trp_exporter *self);

/* What it gives is borrowed, until Python next runs. False sets no exception, unless it is one like Ctrl-C.
 */
bool trp_export(trp_exporter *self, PyObject *object, trp_dlpack_tensor *tensor);

#endif
