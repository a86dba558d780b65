/* Trains a small classifier and records it: weights, activations, the loss and gradients, at every step.
 *
 *     train FOLDER [--naive-softmax] [--steps N] [--seed N]
 *
 * With --naive-softmax the same run blows up: first to -inf, then to NaN. */
#include "network.h"

#include <trialscope.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EVALUATE_EVERY = 25, EVALUATION_BATCHES = 3 };
#define LEARNING_RATE 0.02F /* at a temperature of 1; it falls as that does */
#define COOLING 0.986F      /* of the temperature, per step */
#define LEAST_TEMPERATURE 0.01F

typedef struct {
    const char *folder;
    bool naive_softmax;
    long steps, seed;
} settings;

typedef struct {
    const char *collection, *role;
} kind;

static const kind INPUT = {"inputs", "input"}, WEIGHT = {"weights", "weight"}, BIAS = {"biases", "bias"},
                  ACTIVATION = {"activations", "activation"}, GRADIENT = {"gradients", "gradient"};

/* Failures are left for trs_writer_close to report: a full disk should not stop the training. */
static void record(trs_writer *writer, kind what, const char *name, const float *data, size_t rows,
                   size_t columns) {
    const int64_t shape[] = {(int64_t)rows, (int64_t)columns};
    trs_tensor tensor = TRS_TENSOR_INIT;
    tensor.name = name;
    tensor.dtype = TRS_FLOAT32;
    tensor.rank = columns > 0 ? 2 : 1;
    tensor.shape = shape;
    tensor.data = data;
    tensor.collection = what.collection;
    tensor.role = what.role;
    trs_writer_write(writer, &tensor, NULL);
}

static void record_forward(trs_writer *writer, const network *net, const batch *data) {
    char name[64];
    record(writer, INPUT, "points", data->points, BATCH, FEATURES);
    for (size_t l = 0; l < LAYERS; l++) {
        const layer *current = &net->layers[l];
        snprintf(name, sizeof name, "fc%zu.weight", l + 1);
        record(writer, WEIGHT, name, current->weight.values, current->outputs, current->inputs);
        snprintf(name, sizeof name, "fc%zu.bias", l + 1);
        record(writer, BIAS, name, current->bias.values, current->outputs, 0);
        snprintf(name, sizeof name, l + 1 < LAYERS ? "relu%zu_output" : "fc%zu_output", l + 1);
        record(writer, ACTIVATION, name, l + 1 < LAYERS ? current->activation : current->output, BATCH,
               current->outputs);
    }
    record(writer, ACTIVATION, "logits", net->logits, BATCH, CLASSES);
    record(writer, ACTIVATION, "softmax_output", net->probabilities, BATCH, CLASSES);
    record(writer, ACTIVATION, "log_output", net->log_probabilities, BATCH, CLASSES);
    trs_writer_write_scalar(writer, "loss", (double)net->loss, "losses", NULL);
    trs_writer_write_scalar(writer, "accuracy", (double)net->accuracy, "metrics", NULL);
    trs_writer_write_scalar(writer, "temperature", (double)net->temperature, "hyperparameters", NULL);
}

static void record_backward(trs_writer *writer, const network *net) {
    char name[64];
    for (size_t l = LAYERS; l-- > 0;) {
        const layer *current = &net->layers[l];
        snprintf(name, sizeof name, "gradient/fc%zu.weight", l + 1);
        record(writer, GRADIENT, name, current->weight.gradients, current->outputs, current->inputs);
        snprintf(name, sizeof name, "gradient/fc%zu.bias", l + 1);
        record(writer, GRADIENT, name, current->bias.gradients, current->outputs, 0);
    }
}

static void run_step(trs_writer *writer, network *net, trs_mode mode, generator *random) {
    const batch data = draw_batch(random);
    trs_writer_begin_step(writer, TRS_NEXT_STEP, mode, TRS_NEXT_STEP, NULL);
    network_forward(net, &data);
    record_forward(writer, net, &data);
    if (mode == TRS_TRAIN) {
        network_backward(net, &data);
        record_backward(writer, net);
        network_update(net, LEARNING_RATE * net->temperature);
        net->temperature = fmaxf(net->temperature * COOLING, LEAST_TEMPERATURE);
    }
    trs_writer_end_step(writer, NULL);
}

static void train(trs_writer *writer, const settings *chosen) {
    static network net;
    generator random = {(uint64_t)chosen->seed};
    network_init(&net, chosen->naive_softmax, &random);
    for (long step = 1; step <= chosen->steps; step++) {
        run_step(writer, &net, TRS_TRAIN, &random);
        if (step % EVALUATE_EVERY != 0)
            continue;
        double loss = 0;
        double accuracy = 0;
        for (int i = 0; i < EVALUATION_BATCHES; i++) {
            run_step(writer, &net, TRS_EVAL, &random);
            loss += (double)net.loss / EVALUATION_BATCHES;
            accuracy += (double)net.accuracy / EVALUATION_BATCHES;
        }
        printf("step %4ld   loss %7.4f   accuracy %3.0f%%\n", step, loss, 100 * accuracy);
    }
}

static bool parse_count(const char *text, long *count) {
    char *end = NULL;
    *count = text != NULL ? strtol(text, &end, 10) : -1;
    return *count >= 0 && end != text && *end == '\0';
}

static bool parse_arguments(char **arguments, settings *chosen) {
    for (; *arguments != NULL; arguments++) {
        const char *argument = *arguments;
        if (strcmp(argument, "--naive-softmax") == 0) {
            chosen->naive_softmax = true;
        } else if (strcmp(argument, "--steps") == 0 || strcmp(argument, "--seed") == 0) {
            if (!parse_count(*++arguments, strcmp(argument, "--steps") == 0 ? &chosen->steps : &chosen->seed))
                return false;
        } else if (argument[0] != '-' && chosen->folder == NULL) {
            chosen->folder = argument;
        } else {
            return false;
        }
    }
    return chosen->folder != NULL;
}

int main(int argc, char **argv) {
    settings chosen = {.steps = 300, .seed = 1};
    if (argc < 2 || !parse_arguments(argv + 1, &chosen)) {
        fputs("usage: train FOLDER [--naive-softmax] [--steps N] [--seed N]\n", stderr);
        return 2;
    }
    trs_writer *writer = NULL;
    trs_error error;
    if (trs_writer_open(chosen.folder, NULL, &writer, &error) == TRS_OK) {
        train(writer, &chosen);
        if (trs_writer_close(writer, &error) == TRS_OK) {
            printf("Recorded in %s\n", chosen.folder);
            return 0;
        }
    }
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
