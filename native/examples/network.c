#include "network.h"

#include <math.h>
#include <string.h>

void network_init(network *net, bool naive_softmax, generator *random) {
    static const size_t sizes[LAYERS + 1] = {FEATURES, WIDTH, WIDTH, CLASSES};
    memset(net, 0, sizeof *net);
    net->naive_softmax = naive_softmax;
    net->temperature = 1;
    for (size_t l = 0; l < LAYERS; l++) {
        layer *current = &net->layers[l];
        current->inputs = sizes[l];
        current->outputs = sizes[l + 1];
        current->weight.count = current->outputs * current->inputs;
        current->bias.count = current->outputs;
        for (size_t i = 0; i < current->weight.count; i++)
            current->weight.values[i] = draw_normal(random) / sqrtf((float)current->inputs);
    }
}

static const float *input_of(const network *net, size_t l, const batch *data) {
    return l == 0 ? data->points : net->layers[l - 1].activation;
}

static void forward_layer(layer *current, const float *input) {
    for (size_t row = 0; row < BATCH; row++) {
        for (size_t out = 0; out < current->outputs; out++) {
            float sum = current->bias.values[out];
            for (size_t in = 0; in < current->inputs; in++)
                sum += current->weight.values[out * current->inputs + in] * input[row * current->inputs + in];
            current->output[row * current->outputs + out] = sum;
            current->activation[row * current->outputs + out] = sum < 0 ? 0 : sum;
        }
    }
}

static size_t greatest(const float *logits) {
    size_t best = 0;
    for (size_t c = 1; c < CLASSES; c++)
        if (logits[c] > logits[best])
            best = c;
    return best;
}

/* The textbook formulas. Once the network is confident, a probability rounds to 0 and its log is -inf;
 * later an exponential overflows, and inf / inf is NaN. */
static void naive_softmax(const float *logits, float *probabilities, float *log_probabilities) {
    float sum = 0;
    for (size_t c = 0; c < CLASSES; c++)
        sum += expf(logits[c]);
    for (size_t c = 0; c < CLASSES; c++) {
        probabilities[c] = expf(logits[c]) / sum;
        log_probabilities[c] = logf(probabilities[c]);
    }
}

static void stable_softmax(const float *logits, float *probabilities, float *log_probabilities) {
    const float shift = logits[greatest(logits)];
    float sum = 0;
    for (size_t c = 0; c < CLASSES; c++)
        sum += expf(logits[c] - shift);
    for (size_t c = 0; c < CLASSES; c++) {
        log_probabilities[c] = logits[c] - shift - logf(sum);
        probabilities[c] = expf(log_probabilities[c]);
    }
}

void network_forward(network *net, const batch *data) {
    for (size_t l = 0; l < LAYERS; l++)
        forward_layer(&net->layers[l], input_of(net, l, data));
    for (size_t i = 0; i < (size_t)BATCH * CLASSES; i++)
        net->logits[i] = net->layers[LAYERS - 1].output[i] / net->temperature;
    net->loss = net->accuracy = 0;
    for (size_t row = 0; row < BATCH; row++) {
        const size_t at = row * CLASSES;
        const size_t label = (size_t)data->labels[row];
        const float *logits = &net->logits[at];
        (net->naive_softmax ? naive_softmax : stable_softmax)(logits, &net->probabilities[at],
                                                              &net->log_probabilities[at]);
        net->loss -= net->log_probabilities[at + label] / BATCH;
        net->accuracy += greatest(logits) == label ? 1.0F / BATCH : 0;
    }
}

/* Turns the gradient of the layer's output into those of its parameters and of its input. */
static void backward_layer(layer *current, const float *input, const float *upstream, float *downstream) {
    memset(current->weight.gradients, 0, sizeof current->weight.gradients);
    memset(current->bias.gradients, 0, sizeof current->bias.gradients);
    for (size_t row = 0; row < BATCH; row++) {
        for (size_t out = 0; out < current->outputs; out++) {
            const float gradient = upstream[row * current->outputs + out];
            current->bias.gradients[out] += gradient;
            for (size_t in = 0; in < current->inputs; in++) {
                current->weight.gradients[out * current->inputs + in] +=
                    gradient * input[row * current->inputs + in];
                downstream[row * current->inputs + in] +=
                    gradient * current->weight.values[out * current->inputs + in];
            }
        }
    }
}

void network_backward(network *net, const batch *data) {
    float upstream[BATCH * WIDTH] = {0};
    for (size_t i = 0; i < (size_t)BATCH * CLASSES; i++) {
        const bool is_label = i % CLASSES == (size_t)data->labels[i / CLASSES];
        upstream[i] = (net->probabilities[i] - (float)is_label) / BATCH / net->temperature;
    }
    for (size_t l = LAYERS; l-- > 0;) {
        float downstream[BATCH * WIDTH] = {0};
        const float *input = input_of(net, l, data);
        backward_layer(&net->layers[l], input, upstream, downstream);
        for (size_t i = 0; i < BATCH * net->layers[l].inputs; i++)
            upstream[i] = input[i] == 0 ? 0 : downstream[i]; /* through the ReLU before this layer */
    }
}

static void adam(parameter *trained, float learning_rate, int updates) {
    const float first_decay = 0.9F;
    const float second_decay = 0.99F;
    const float first_bias = 1 - powf(first_decay, (float)updates);
    const float second_bias = 1 - powf(second_decay, (float)updates);
    for (size_t i = 0; i < trained->count; i++) {
        const float gradient = trained->gradients[i];
        float *first = &trained->first_moments[i];
        float *second = &trained->second_moments[i];
        *first += (1 - first_decay) * (gradient - *first);
        *second += (1 - second_decay) * (gradient * gradient - *second);
        trained->values[i] -= learning_rate * (*first / first_bias) / (sqrtf(*second / second_bias) + 1e-8F);
    }
}

void network_update(network *net, float learning_rate) {
    net->updates++;
    for (size_t l = 0; l < LAYERS; l++) {
        adam(&net->layers[l].weight, learning_rate, net->updates);
        adam(&net->layers[l].bias, learning_rate, net->updates);
    }
}
