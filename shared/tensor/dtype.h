/* Element types and shapes. */
#ifndef TRC_DTYPE_H
#define TRC_DTYPE_H

#include "base/limits.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers are those stored in records. */
typedef enum {
    TRC_FLOAT32 = 1,
    TRC_FLOAT64 = 2,
    TRC_INT32 = 3,
    TRC_UINT8 = 4,
    TRC_INT16 = 5,
    TRC_INT8 = 6,
    TRC_STRING = 7,
    TRC_COMPLEX64 = 8,
    TRC_INT64 = 9,
    TRC_BOOL = 10,
    TRC_BFLOAT16 = 14,
    TRC_UINT16 = 17,
    TRC_COMPLEX128 = 18,
    TRC_FLOAT16 = 19,
    TRC_UINT32 = 22,
    TRC_UINT64 = 23,
    TRC_FLOAT8_E5M2 = 24,
    TRC_FLOAT8_E4M3FN = 25,
} trc_dtype;

bool trc_dtype_is_known(int64_t number);

/* The rest take known types only. */
const char *trc_dtype_name(trc_dtype dtype);

enum { TRC_MAX_ELEMENT_SIZE = 16 };

/* Bytes per element; 0 for strings. */
size_t trc_dtype_size(trc_dtype dtype);

/* True for the floats narrower than float32, which hosts have no array type for. */
bool trc_dtype_is_narrow_float(trc_dtype dtype);

/* True if float32 holds every value exactly. */
bool trc_dtype_fits_float(trc_dtype dtype);

/* Convert numeric elements, at any alignment: the first for types that fit a float, the second for the rest,
 * and the third for one element of either. A complex number gives its magnitude. */
void trc_dtype_to_floats(trc_dtype dtype, const uint8_t *elements, size_t count, float *out);
void trc_dtype_to_doubles(trc_dtype dtype, const uint8_t *elements, size_t count, double *out);
double trc_dtype_read(trc_dtype dtype, const uint8_t *element);

/* Stands in for hypot, whose last digit differs between C libraries and so between our builds, and which
 * would make the wheel need glibc 2.35. */
double trc_hypot(double real, double imaginary);

typedef struct {
    size_t rank;
    int64_t sizes[TRC_MAX_RANK];
} trc_shape;

/* False if a size is negative, or the tensor could not fit in any file. */
bool trc_shape_count(const trc_shape *shape, uint64_t *element_count);

#endif
