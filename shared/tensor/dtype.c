#include "tensor/dtype.h"

#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static float float_from_bits(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* Both rely on IEEE formats differing only in exponent bias: with the bits moved to float32's places,
 * one multiplication corrects the bias, for subnormals too. */
static float from_float16(uint16_t bits) {
    const uint32_t magnitude = bits & 0x7FFFU;
    const float size = magnitude >= 0x7C00 ? float_from_bits(0x7F800000U | magnitude << 13)
                                           : float_from_bits(magnitude << 13) * 0x1p112F;
    return bits & 0x8000U ? -size : size;
}

static float from_float8_e4m3fn(uint8_t bits) {
    const uint32_t magnitude = bits & 0x7FU;
    const float size = magnitude == 0x7F ? NAN : float_from_bits(magnitude << 20) * 0x1p120F;
    return bits & 0x80U ? -size : size;
}

/* Not hypot, whose last digit differs between C libraries and so between our builds. */
static double magnitude_of(double real, double imaginary) {
    if (isinf(real) || isinf(imaginary))
        return HUGE_VAL;
    const double size = fabs(real) + fabs(imaginary);
    double scale = 1;
    if (size > 0x1p500)
        scale = 0x1p-600;
    else if (size < 0x1p-500)
        scale = 0x1p600;
    return sqrt((real * scale) * (real * scale) + (imaginary * scale) * (imaginary * scale)) / scale;
}

typedef struct {
    float real, imaginary;
} complex64;

typedef struct {
    double real, imaginary;
} complex128;

#define DEFINE_CONVERTER(name, type, expression)                                                             \
    static void convert_##name(const uint8_t *elements, size_t count, double *out) {                         \
        for (size_t i = 0; i < count; i++) {                                                                 \
            type x;                                                                                          \
            memcpy(&x, elements + i * sizeof x, sizeof x);                                                   \
            out[i] = (double)(expression);                                                                   \
        }                                                                                                    \
    }

DEFINE_CONVERTER(boolean, uint8_t, x != 0)
DEFINE_CONVERTER(int8, int8_t, x)
DEFINE_CONVERTER(int16, int16_t, x)
DEFINE_CONVERTER(int32, int32_t, x)
DEFINE_CONVERTER(int64, int64_t, x)
DEFINE_CONVERTER(uint8, uint8_t, x)
DEFINE_CONVERTER(uint16, uint16_t, x)
DEFINE_CONVERTER(uint32, uint32_t, x)
DEFINE_CONVERTER(uint64, uint64_t, x)
DEFINE_CONVERTER(float8_e4m3fn, uint8_t, from_float8_e4m3fn(x))
DEFINE_CONVERTER(float8_e5m2, uint8_t, from_float16((uint16_t)(x << 8)))
DEFINE_CONVERTER(float16, uint16_t, from_float16(x))
DEFINE_CONVERTER(bfloat16, uint16_t, float_from_bits((uint32_t)x << 16))
DEFINE_CONVERTER(float32, float, x)
DEFINE_CONVERTER(float64, double, x)
DEFINE_CONVERTER(complex64, complex64, magnitude_of((double)x.real, (double)x.imaginary))
DEFINE_CONVERTER(complex128, complex128, magnitude_of(x.real, x.imaginary))

static const struct {
    const char *name;
    size_t size;
    void (*convert)(const uint8_t *elements, size_t count, double *out);
} dtypes[] = {
    [TRC_BOOL] = {"bool", 1, convert_boolean},
    [TRC_INT8] = {"int8", 1, convert_int8},
    [TRC_INT16] = {"int16", 2, convert_int16},
    [TRC_INT32] = {"int32", 4, convert_int32},
    [TRC_INT64] = {"int64", 8, convert_int64},
    [TRC_UINT8] = {"uint8", 1, convert_uint8},
    [TRC_UINT16] = {"uint16", 2, convert_uint16},
    [TRC_UINT32] = {"uint32", 4, convert_uint32},
    [TRC_UINT64] = {"uint64", 8, convert_uint64},
    [TRC_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1, convert_float8_e4m3fn},
    [TRC_FLOAT8_E5M2] = {"float8_e5m2", 1, convert_float8_e5m2},
    [TRC_FLOAT16] = {"float16", 2, convert_float16},
    [TRC_BFLOAT16] = {"bfloat16", 2, convert_bfloat16},
    [TRC_FLOAT32] = {"float32", 4, convert_float32},
    [TRC_FLOAT64] = {"float64", 8, convert_float64},
    [TRC_COMPLEX64] = {"complex64", 8, convert_complex64},
    [TRC_COMPLEX128] = {"complex128", 16, convert_complex128},
    [TRC_STRING] = {"string", 0, NULL},
};

bool trc_dtype_is_known(int64_t number) {
    return number >= 0 && number < (int64_t)TRC_COUNT_OF(dtypes) && dtypes[number].name != NULL;
}

const char *trc_dtype_name(trc_dtype dtype) {
    return dtypes[dtype].name;
}

size_t trc_dtype_size(trc_dtype dtype) {
    return dtypes[dtype].size;
}

bool trc_dtype_is_narrow_float(trc_dtype dtype) {
    return dtype == TRC_FLOAT16 || dtype == TRC_BFLOAT16 || dtype == TRC_FLOAT8_E5M2 ||
           dtype == TRC_FLOAT8_E4M3FN;
}

void trc_dtype_to_doubles(trc_dtype dtype, const uint8_t *elements, size_t count, double *out) {
    dtypes[dtype].convert(elements, count, out);
}

bool trc_shape_count(const trc_shape *shape, uint64_t *element_count) {
    const uint64_t most = TRC_MAX_INTEGER / sizeof(complex128);
    uint64_t count = 1;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        const uint64_t size = (uint64_t)shape->sizes[axis];
        if (size > most || (size != 0 && count > most / size))
            return false;
        count *= size;
    }
    *element_count = count;
    return true;
}
