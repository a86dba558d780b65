/* Trains a small classifier and records it: weights, activations, the loss and gradients, at every step.
 *
 *     train FOLDER [--naive-softmax] [--steps N] [--seed N] [--values-every N]
 *
 * With --naive-softmax the same run blows up: first to -inf, then to NaN. With --values-every, other
 * steps keep only statistics, but for the first few whose loss is not finite. */
#include "network.h"

#include <trialscope.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EVALUATE_EVERY = 25, EVALUATION_BATCHES = 3, BAD_STEPS_KEPT = 3 };
#define LEARNING_RATE 0.02F /* at a temperature of 1; it falls as that does */
#define COOLING 0.986F      /* of the temperature, per step */
#define LEAST_TEMPERATURE 0.01F

typedef struct {
    const char *folder;
    bool naive_softmax;
    long steps, seed, values_every;
} settings;

typedef struct {
    trs_writer *writer;
    long values_every, steps_done, bad_steps;
    uint64_t flags; /* for this step's tensors */
} recording;

typedef struct {
    const char *collection, *role;
} kind;

static const kind INPUT = {"inputs", "input"}, WEIGHT = {"weights", "weight"}, BIAS = {"biases", "bias"},
                  ACTIVATION = {"activations", "activation"}, GRADIENT = {"gradients", "gradient"};

/* Failures are left for trs_writer_close to report: a full disk should not stop the training. */
static void record(const recording *to, kind what, const char *name, const float *data, size_t rows,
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
    tensor.flags = to->flags;
    trs_writer_write(to->writer, &tensor, NULL);
}

static void record_number(const recording *to, const char *collection, const char *name, float number) {
    const double wide = (double)number;
    trs_tensor tensor = TRS_TENSOR_INIT;
    tensor.name = name;
    tensor.dtype = TRS_FLOAT64;
    tensor.data = &wide;
    tensor.collection = collection;
    tensor.flags = to->flags;
    trs_writer_write(to->writer, &tensor, NULL);
}

static void record_forward(const recording *to, const network *net, const batch *data) {
    char name[64];
    record(to, INPUT, "points", data->points, BATCH, FEATURES);
    for (size_t l = 0; l < LAYERS; l++) {
        const layer *current = &net->layers[l];
        snprintf(name, sizeof name, "fc%zu.weight", l + 1);
        record(to, WEIGHT, name, current->weight.values, current->outputs, current->inputs);
        snprintf(name, sizeof name, "fc%zu.bias", l + 1);
        record(to, BIAS, name, current->bias.values, current->outputs, 0);
        snprintf(name, sizeof name, l + 1 < LAYERS ? "relu%zu_output" : "fc%zu_output", l + 1);
        record(to, ACTIVATION, name, l + 1 < LAYERS ? current->activation : current->output, BATCH,
               current->outputs);
    }
    record(to, ACTIVATION, "logits", net->logits, BATCH, CLASSES);
    record(to, ACTIVATION, "softmax_output", net->probabilities, BATCH, CLASSES);
    record(to, ACTIVATION, "log_output", net->log_probabilities, BATCH, CLASSES);
    record_number(to, "losses", "loss", net->loss);
    record_number(to, "metrics", "accuracy", net->accuracy);
    record_number(to, "hyperparameters", "temperature", net->temperature);
}

static void record_backward(const recording *to, const network *net) {
    char name[64];
    for (size_t l = LAYERS; l-- > 0;) {
        const layer *current = &net->layers[l];
        snprintf(name, sizeof name, "gradient/fc%zu.weight", l + 1);
        record(to, GRADIENT, name, current->weight.gradients, current->outputs, current->inputs);
        snprintf(name, sizeof name, "gradient/fc%zu.bias", l + 1);
        record(to, GRADIENT, name, current->bias.gradients, current->outputs, 0);
    }
}

static void run_step(recording *to, network *net, trs_mode mode, generator *random) {
    const batch data = draw_batch(random);
    trs_writer_begin_step(to->writer, TRS_NEXT_STEP, mode, TRS_NEXT_STEP, NULL);
    network_forward(net, &data);
    const bool is_due = to->steps_done++ % to->values_every == 0;
    const bool is_going_bad = !isfinite(net->loss) && to->bad_steps++ < BAD_STEPS_KEPT;
    to->flags = is_due || is_going_bad ? 0 : TRS_STATISTICS_ONLY;
    record_forward(to, net, &data);
    if (mode == TRS_TRAIN) {
        network_backward(net, &data);
        record_backward(to, net);
        network_update(net, LEARNING_RATE * net->temperature);
        net->temperature = fmaxf(net->temperature * COOLING, LEAST_TEMPERATURE);
    }
    trs_writer_end_step(to->writer, NULL);
}

static void train(trs_writer *writer, const settings *chosen) {
    static network net;
    recording to = {.writer = writer, .values_every = chosen->values_every};
    generator random = {(uint64_t)chosen->seed};
    network_init(&net, chosen->naive_softmax, &random);
    for (long step = 1; step <= chosen->steps; step++) {
        run_step(&to, &net, TRS_TRAIN, &random);
        if (step % EVALUATE_EVERY != 0)
            continue;
        double loss = 0;
        double accuracy = 0;
        for (int i = 0; i < EVALUATION_BATCHES; i++) {
            run_step(&to, &net, TRS_EVAL, &random);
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
        } else if (strcmp(argument, "--values-every") == 0) {
            if (!parse_count(*++arguments, &chosen->values_every) || chosen->values_every == 0)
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
    settings chosen = {.steps = 300, .seed = 1, .values_every = 1};
    if (argc < 2 || !parse_arguments(argv + 1, &chosen)) {
        fputs("usage: train FOLDER [--naive-softmax] [--steps N] [--seed N] [--values-every N]\n", stderr);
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
