/* The example's model: a three-layer classifier with ReLUs, trained by Adam. Its logits are divided by a
 * temperature, which the caller sets. It knows nothing of recording. */
#ifndef NETWORK_H
#define NETWORK_H

#include "spirals.h"

#include <stdbool.h>
#include <stddef.h>

enum { LAYERS = 3, WIDTH = 24 };

typedef struct {
    size_t count;
    float values[WIDTH * WIDTH], gradients[WIDTH * WIDTH];
    float first_moments[WIDTH * WIDTH], second_moments[WIDTH * WIDTH];
} parameter;

typedef struct {
    size_t inputs, outputs;
    parameter weight; /* outputs by inputs */
    parameter bias;
    float output[BATCH * WIDTH];
    float activation[BATCH * WIDTH]; /* the output after ReLU */
} layer;

typedef struct {
    layer layers[LAYERS];
    float temperature;
    bool naive_softmax;
    int updates;
    float logits[BATCH * CLASSES], probabilities[BATCH * CLASSES], log_probabilities[BATCH * CLASSES];
    float loss, accuracy;
} network;

void network_init(network *net, bool naive_softmax, generator *random);
void network_forward(network *net, const batch *data);
void network_backward(network *net, const batch *data);
void network_update(network *net, float learning_rate);

#endif
