/* Times the recording of float32 tensors, from opening to closing.
 *
 *     write trialscope|plain FOLDER STEPS TENSORS ELEMENTS
 *
 * "plain" is the limit: it writes the same elements, a file a step, and does nothing else. */
#include "measure.h"

#include <trialscope.h>

#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

typedef struct {
    const char *folder;
    long steps, tensors;
    int64_t elements;
    float *data;
} workload;

static bool record(const workload *work) {
    trs_writer *writer = NULL;
    bool ok = trs_writer_open(work->folder, NULL, &writer, NULL) == TRS_OK;
    char name[64];
    trs_tensor tensor = TRS_TENSOR_INIT;
    tensor.name = name;
    tensor.rank = 1;
    tensor.shape = &work->elements;
    tensor.data = work->data;
    for (long step = 0; ok && step < work->steps; step++) {
        trs_writer_begin_step(writer, step, TRS_TRAIN, step, NULL);
        for (long i = 0; ok && i < work->tensors; i++) {
            snprintf(name, sizeof name, "layer%ld/weight", i);
            ok = trs_writer_write(writer, &tensor, NULL) == TRS_OK;
        }
        trs_writer_end_step(writer, NULL);
    }
    return trs_writer_close(writer, NULL) == TRS_OK && ok;
}

static bool write_plainly(const workload *work) {
    const size_t size = (size_t)work->elements * sizeof(float);
    bool ok = true;
    for (long step = 0; ok && step < work->steps; step++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%ld", work->folder, step);
        const int file = open(path, O_WRONLY | O_CREAT, 0666);
        if (file < 0)
            return false;
        for (long i = 0; ok && i < work->tensors; i++)
            ok = write(file, work->data, size) == (ssize_t)size;
        close(file);
    }
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 6)
        return 2;
    workload work = {argv[2], strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10), strtol(argv[5], NULL, 10),
                     NULL};
    if (work.elements < 1 || work.elements > INT32_MAX)
        return 2;
    work.data = malloc((size_t)work.elements * sizeof(float));
    if (work.data == NULL)
        return 1;
    for (int64_t i = 0; i < work.elements; i++)
        work.data[i] = (float)(i * 7919 % 2001 - 1000) / 1000;
    const double start = seconds();
    const bool ok = strcmp(argv[1], "plain") == 0 ? write_plainly(&work) : record(&work);
    report(seconds() - start);
    free(work.data);
    return ok ? 0 : 1;
}
