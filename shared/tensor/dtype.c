#include "tensor/dtype.h"

#include "base/array.h"
#include "base/endian.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* These choose by masks, not branches, so that their loops vectorise; and they make no float32 subnormal on
 * the way, which is slow and which a training process may have set to be flushed. */
static float join(uint32_t sign, uint32_t magnitude, uint32_t least_normal, uint32_t normal_bits,
                  float subnormal_unit) {
    const uint32_t subnormal_bits = trc_bits_of_float((float)(int32_t)magnitude * subnormal_unit);
    const uint32_t is_subnormal = 0U - (magnitude < least_normal);
    return trc_float_of_bits(sign | (subnormal_bits & is_subnormal) | (normal_bits & ~is_subnormal));
}

static float from_float16(uint32_t bits) {
    const uint32_t magnitude = bits & 0x7FFFU;
    const uint32_t non_finite = (0U - (magnitude >= 0x7C00)) & 0x7F800000U;
    return join((bits & 0x8000U) << 16, magnitude, 0x400,
                ((magnitude << 13) + ((127U - 15) << 23)) | non_finite, 0x1p-24F);
}

static float from_float8_e4m3fn(uint32_t bits) {
    const uint32_t magnitude = bits & 0x7FU;
    const uint32_t nan = (0U - (magnitude == 0x7F)) & 0x7FC00000U;
    return join((bits & 0x80U) << 24, magnitude, 0x8, ((magnitude << 20) + ((127U - 7) << 23)) | nan,
                0x1p-9F);
}

double trc_hypot(double real, double imaginary) {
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

/* NOLINTBEGIN(bugprone-macro-parentheses): `result` is a type */
#define DEFINE_CONVERTER(name, type, result, expression)                                                     \
    static void convert_##name(const uint8_t *restrict elements, size_t count, result *restrict out) {       \
        for (size_t i = 0; i < count; i++) {                                                                 \
            type x;                                                                                          \
            memcpy(&x, elements + i * sizeof x, sizeof x);                                                   \
            out[i] = (result)(expression);                                                                   \
        }                                                                                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_CONVERTER(boolean, uint8_t, float, x != 0)
DEFINE_CONVERTER(int8, int8_t, float, x)
DEFINE_CONVERTER(int16, int16_t, float, x)
DEFINE_CONVERTER(uint8, uint8_t, float, x)
DEFINE_CONVERTER(uint16, uint16_t, float, x)
DEFINE_CONVERTER(float8_e4m3fn, uint8_t, float, from_float8_e4m3fn(x))
DEFINE_CONVERTER(float8_e5m2, uint8_t, float, from_float16((uint32_t)x << 8))
DEFINE_CONVERTER(float16, uint16_t, float, from_float16(x))
DEFINE_CONVERTER(bfloat16, uint16_t, float, trc_float_of_bits((uint32_t)x << 16))
DEFINE_CONVERTER(float32, float, float, x)
DEFINE_CONVERTER(int32, int32_t, double, x)
DEFINE_CONVERTER(int64, int64_t, double, x)
DEFINE_CONVERTER(uint32, uint32_t, double, x)
DEFINE_CONVERTER(uint64, uint64_t, double, x)
DEFINE_CONVERTER(float64, double, double, x)
DEFINE_CONVERTER(complex64, complex64, double, trc_hypot((double)x.real, (double)x.imaginary))
DEFINE_CONVERTER(complex128, complex128, double, trc_hypot(x.real, x.imaginary))

/* A numeric type has one converter, to the narrower type that holds its values. */
static const struct {
    const char *name;
    size_t size;
    void (*to_floats)(const uint8_t *elements, size_t count, float *out);
    void (*to_doubles)(const uint8_t *elements, size_t count, double *out);
} dtypes[] = {
    [TRC_BOOL] = {"bool", 1, convert_boolean, NULL},
    [TRC_INT8] = {"int8", 1, convert_int8, NULL},
    [TRC_INT16] = {"int16", 2, convert_int16, NULL},
    [TRC_UINT8] = {"uint8", 1, convert_uint8, NULL},
    [TRC_UINT16] = {"uint16", 2, convert_uint16, NULL},
    [TRC_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1, convert_float8_e4m3fn, NULL},
    [TRC_FLOAT8_E5M2] = {"float8_e5m2", 1, convert_float8_e5m2, NULL},
    [TRC_FLOAT16] = {"float16", 2, convert_float16, NULL},
    [TRC_BFLOAT16] = {"bfloat16", 2, convert_bfloat16, NULL},
    [TRC_FLOAT32] = {"float32", 4, convert_float32, NULL},
    [TRC_INT32] = {"int32", 4, NULL, convert_int32},
    [TRC_INT64] = {"int64", 8, NULL, convert_int64},
    [TRC_UINT32] = {"uint32", 4, NULL, convert_uint32},
    [TRC_UINT64] = {"uint64", 8, NULL, convert_uint64},
    [TRC_FLOAT64] = {"float64", 8, NULL, convert_float64},
    [TRC_COMPLEX64] = {"complex64", 8, NULL, convert_complex64},
    [TRC_COMPLEX128] = {"complex128", 16, NULL, convert_complex128},
    [TRC_STRING] = {"string", 0, NULL, NULL},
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

bool trc_dtype_fits_float(trc_dtype dtype) {
    return dtypes[dtype].to_floats != NULL;
}

void trc_dtype_to_floats(trc_dtype dtype, const uint8_t *elements, size_t count, float *out) {
    dtypes[dtype].to_floats(elements, count, out);
}

void trc_dtype_to_doubles(trc_dtype dtype, const uint8_t *elements, size_t count, double *out) {
    dtypes[dtype].to_doubles(elements, count, out);
}

double trc_dtype_read(trc_dtype dtype, const uint8_t *element) {
    float narrow = 0;
    double wide = 0;
    if (trc_dtype_fits_float(dtype))
        trc_dtype_to_floats(dtype, element, 1, &narrow);
    else
        trc_dtype_to_doubles(dtype, element, 1, &wide);
    return trc_dtype_fits_float(dtype) ? (double)narrow : wide;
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
