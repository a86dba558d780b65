#include "check/analysis/formats.h"

#include <string.h>

const char *const trc_narrow_format_names[] = {"float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", NULL};

const trc_narrow_format *trc_narrow_format_of(const trc_job *job, const trc_value *type) {
    static const trc_narrow_format formats[] = {
        {TRC_FLOAT16, 65504, 0x1p-24},
        {TRC_BFLOAT16, 0x1.FEp127, 0x1p-133},
        {TRC_FLOAT8_E4M3FN, 448, 0x1p-9},
        {TRC_FLOAT8_E5M2, 57344, 0x1p-16},
    };
    const char *named = trc_word(job, "format");
    for (size_t i = 0; i < TRC_COUNT_OF(formats); i++)
        if (named != NULL ? strcmp(named, trc_dtype_name(formats[i].dtype)) == 0
                          : type->has_dtype && type->dtype == formats[i].dtype)
            return &formats[i];
    return NULL;
}
