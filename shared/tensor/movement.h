/* How far an update has moved a tensor. */
#ifndef TRC_MOVEMENT_H
#define TRC_MOVEMENT_H

#include <stddef.h>
#include <stdint.h>

/* The L2 norms of the earlier values, and of the change. */
typedef struct {
    double size, distance;
} trc_movement;

/* Of `count` float32 values, which may have any alignment. */
trc_movement trc_movement_of(const uint8_t *before, const uint8_t *after, size_t count);

#endif
