/* Modes, and the two ways in which a step is numbered. */
#ifndef TRC_MODE_H
#define TRC_MODE_H

#include <stdbool.h>
#include <stdint.h>

/* The numbers are those stored in records. */
typedef enum { TRC_TRAIN = 1, TRC_EVAL = 2, TRC_PREDICT = 3, TRC_GLOBAL = 4 } trc_mode;

typedef struct {
    int64_t global; /* counts across modes */
    int64_t in_mode;
    trc_mode mode;
} trc_step;

bool trc_mode_is_known(int64_t number);
const char *trc_mode_name(trc_mode mode);

/* False if `name` is NULL or no mode's name. */
bool trc_mode_parse(const char *name, trc_mode *mode);

/* As a filter, GLOBAL takes in every step, by its global number. */
static inline bool trc_step_is_in(trc_step step, trc_mode mode) {
    return mode == TRC_GLOBAL || step.mode == mode;
}

static inline int64_t trc_step_number(trc_step step, trc_mode mode) {
    return mode == TRC_GLOBAL ? step.global : step.in_mode;
}

#endif
