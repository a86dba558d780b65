#include "spirals.h"

#include <math.h>
#include <stddef.h>

#define TURN 6.2831853F

float draw_uniform(generator *random) {
    random->state = random->state * 6364136223846793005U + 1442695040888963407U;
    return (float)(random->state >> 40) * 0x1p-24F;
}

float draw_normal(generator *random) {
    const float radius = sqrtf(-2 * logf(1 - draw_uniform(random)));
    return radius * cosf(TURN * draw_uniform(random));
}

batch draw_batch(generator *random) {
    batch drawn;
    for (size_t i = 0; i < BATCH; i++) {
        const int32_t arm = (int32_t)(draw_uniform(random) * CLASSES);
        const float radius = 0.4F + 2.6F * draw_uniform(random);
        const float angle = TURN * (float)arm / CLASSES + 1.6F * radius + 0.1F * draw_normal(random);
        drawn.points[i * FEATURES] = radius * cosf(angle);
        drawn.points[i * FEATURES + 1] = radius * sinf(angle);
        drawn.labels[i] = arm;
    }
    return drawn;
}
