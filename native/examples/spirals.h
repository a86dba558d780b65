/* The example's data: points on interleaved spiral arms, each labelled with its arm. */
#ifndef SPIRALS_H
#define SPIRALS_H

#include <stdint.h>

enum { FEATURES = 2, CLASSES = 3, BATCH = 32 };

typedef struct {
    float points[BATCH * FEATURES];
    int32_t labels[BATCH];
} batch;

/* Our own generator, so that a seed gives the same run with any C library. */
typedef struct {
    uint64_t state;
} generator;

float draw_uniform(generator *random); /* from [0, 1) */
float draw_normal(generator *random);

batch draw_batch(generator *random);

#endif
