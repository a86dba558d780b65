/* Times the recording of float32 tensors, from opening to closing.
 *
 *     write values|no-digest|statistics|healthy|blow-up|plain FOLDER STEPS TENSORS ELEMENTS [WORKER
 * WORKER_COUNT]
 *
 * "plain" is the limit: it writes the same elements, a file a step, and does nothing else. "healthy" and
 * "blow-up" are statistics under the roles that `watch` gives, and the latter turns to NaN after three
 * quarters. */
#include "measure.h"

#include <trialscope.h>

#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <unistd.h>

/* Each tensor is another stretch of one pool of normal numbers, so that its statistics change as real ones
 * do. */
enum { SPARE_ELEMENTS = 1 << 16, MOST_TENSORS = 20000 };

typedef struct {
    const char *folder;
    long steps, tensors;
    int64_t elements;
    float *pool;
    uint64_t random;
} workload;

static uint32_t next_random(workload *work) {
    work->random = work->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(work->random >> 32);
}

static float next_normal(workload *work) {
    const double radius = sqrt(-2 * log((next_random(work) + 1.0) * 0x1p-32));
    return (float)(radius * cos(next_random(work) * 0x1p-32 * 2 * acos(-1)));
}

static const float *next_tensor(workload *work) {
    return work->pool + next_random(work) % SPARE_ELEMENTS;
}

static bool record(workload *work, const trs_writer_options *options, uint64_t tensor_flags) {
    trs_writer *writer = NULL;
    bool ok = trs_writer_open(work->folder, options, &writer, NULL) == TRS_OK;
    static char names[MOST_TENSORS][32];
    for (long i = 0; i < work->tensors; i++)
        snprintf(names[i], sizeof names[i], "layer%d/weight", (int)i);
    trs_tensor tensor = TRS_TENSOR_INIT;
    tensor.rank = 1;
    tensor.shape = &work->elements;
    tensor.flags = tensor_flags;
    for (long step = 0; ok && step < work->steps; step++) {
        trs_writer_begin_step(writer, step, TRS_TRAIN, step, NULL);
        for (long i = 0; ok && i < work->tensors; i++) {
            tensor.name = names[i];
            tensor.data = next_tensor(work);
            ok = trs_writer_write(writer, &tensor, NULL) == TRS_OK;
        }
        trs_writer_end_step(writer, NULL);
    }
    return trs_writer_close(writer, NULL) == TRS_OK && ok;
}

static void watch(trs_writer *writer, const char *role, const char *stem, long layer, const float *data,
                  int64_t count) {
    char name[64];
    snprintf(name, sizeof name, layer >= 0 ? "%s%ld" : "%s", stem, layer);
    trs_tensor tensor = TRS_TENSOR_INIT;
    tensor.name = name;
    tensor.role = role;
    tensor.rank = 1;
    tensor.shape = &count;
    tensor.data = data;
    tensor.flags = TRS_STATISTICS_ONLY;
    trs_writer_write(writer, &tensor, NULL);
}

static bool record_training(workload *work, long faulty_step) {
    trs_writer *writer = NULL;
    if (trs_writer_open(work->folder, NULL, &writer, NULL) != TRS_OK)
        return false;
    const long layers = (work->tensors - 4) / 4;
    for (long step = 0; step < work->steps; step++) {
        trs_writer_begin_step(writer, step, TRS_TRAIN, step, NULL);
        for (long i = 0; i < layers; i++)
            watch(writer, "weight", "weight", i, next_tensor(work), work->elements);
        watch(writer, "input", "batch_", 0, next_tensor(work), work->elements);
        for (long i = 0; i < layers; i++) {
            for (int64_t at = 0;
                 step == faulty_step && i == layers / 2 && at < work->elements + SPARE_ELEMENTS; at += 64)
                work->pool[at] = NAN;
            watch(writer, "activation", "layer_output_", i, next_tensor(work), work->elements);
        }
        const float noise = step < faulty_step ? next_normal(work) / 20 : NAN;
        watch(writer, "loss", "loss", -1, &(float){1 + 1000 / (float)(1000 + step) + noise}, 1);
        for (long i = layers; i-- > 0;)
            watch(writer, "gradient", "gradient/weight", i, next_tensor(work), work->elements);
        watch(writer, "gradient_norm", "optimizer/gradient_norm", -1, &(float){1 + noise}, 1);
        watch(writer, "learning_rate", "optimizer/lr", -1, &(float){1e-3F}, 1);
        for (long i = 0; i < layers; i++)
            watch(writer, "update_ratio", "update_ratio/weight", i,
                  &(float){1e-3F * (1 + noise + next_normal(work) / 20)}, 1);
        trs_writer_end_step(writer, NULL);
    }
    return trs_writer_close(writer, NULL) == TRS_OK;
}

static bool write_plainly(workload *work) {
    const size_t size = (size_t)work->elements * sizeof(float);
    bool ok = true;
    for (long step = 0; ok && step < work->steps; step++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%ld", work->folder, step);
        const int file = open(path, O_WRONLY | O_CREAT, 0666);
        if (file < 0)
            return false;
        for (long i = 0; ok && i < work->tensors; i++)
            ok = write(file, next_tensor(work), size) == (ssize_t)size;
        close(file);
    }
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 6 && argc != 8)
        return 2;
    workload work = {
        argv[2], strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10), strtol(argv[5], NULL, 10), NULL, 1};
    if (work.elements < 1 || work.elements > INT32_MAX || work.tensors > MOST_TENSORS)
        return 2;
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.flags = strcmp(argv[1], "no-digest") == 0 ? TRS_NO_DIGEST : 0;
    if (argc == 8) {
        options.worker = argv[6];
        options.worker_count = strtoul(argv[7], NULL, 10);
    }
    work.pool = malloc((size_t)(work.elements + SPARE_ELEMENTS) * sizeof(float));
    if (work.pool == NULL)
        return 1;
    for (int64_t i = 0; i < work.elements + SPARE_ELEMENTS; i++)
        work.pool[i] = next_normal(&work);
    const double start = seconds();
    bool ok = false;
    if (strcmp(argv[1], "plain") == 0)
        ok = write_plainly(&work);
    else if (strcmp(argv[1], "healthy") == 0 || strcmp(argv[1], "blow-up") == 0)
        ok = record_training(&work, strcmp(argv[1], "healthy") == 0 ? work.steps : work.steps / 4 * 3);
    else
        ok = record(&work, &options, strcmp(argv[1], "statistics") == 0 ? TRS_STATISTICS_ONLY : 0);
    report(seconds() - start);
    free(work.pool);
    return ok ? 0 : 1;
}
