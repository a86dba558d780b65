/* Numbers as the command prints them: as JavaScript would, on every machine and in every locale. */
#ifndef TRC_NUMBERS_H
#define TRC_NUMBERS_H

#include "base/json.h"
#include "base/prose.h"

/* The fewest digits that read back as `number`; or "nan", "inf" or "-inf". */
trc_phrase trc_number_exact(double number);

/* To so many digits, but for a whole number below 1e10. */
trc_phrase trc_number_rounded(double number, int digits);

/* As in "1 step" and "12,000 steps"; or "12,000" if `noun` is NULL. */
trc_phrase trc_number_counted(uint64_t count, const char *noun);

/* As in "[2, 3]" and "scalar"; or "-" for one that is not known. */
void trc_prose_add_shape(trc_prose *prose, const cJSON *shape);

#endif
