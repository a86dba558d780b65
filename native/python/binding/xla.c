/* The kernel as a custom call of XLA's, so that a compiled step on the CPU measures each tensor where it
 * lies. It runs on XLA's threads, without the GIL, and fills the row that an accelerator would. */
#include "binding.h"

#include "measure/measure_all.h"
#include "system/float_mode.h"
#include "tensor/device_figures.h"

#include <math.h>
#include <stdlib.h>

/* What is needed of XLA's foreign function interface, as this version of its ABI lays it out. An XLA that no
 * longer has the version refuses to register the call. */
enum { ABI_MAJOR = 0, ABI_MINOR = 1, ASKS_FOR_VERSION = 1, EXECUTING = 3 };

typedef struct {
    size_t size;
    struct question *question;
} xla_header;

typedef struct {
    size_t size;
    xla_header header;
    int major, minor;
    uint32_t traits;
} xla_answer;

typedef struct question {
    size_t size;
    int kind;
    struct question *next;
    xla_answer *answer;
} xla_question;

typedef struct {
    xla_header header;
    int element_type;
    void *data;
    int64_t rank;
    const int64_t *sizes;
} xla_buffer;

typedef struct {
    xla_header header;
    int64_t count;
    const int *kinds;
    const xla_buffer *const *items;
} xla_buffers;

typedef struct {
    xla_header header;
    const void *api, *context;
    int stage;
    xla_buffers arguments, results;
} xla_call;

/* By XLA's number for the type. */
static const trc_dtype DTYPES[] = {[1] = TRC_BOOL,         [2] = TRC_INT8,          [3] = TRC_INT16,
                                   [4] = TRC_INT32,        [5] = TRC_INT64,         [6] = TRC_UINT8,
                                   [7] = TRC_UINT16,       [8] = TRC_UINT32,        [9] = TRC_UINT64,
                                   [10] = TRC_FLOAT16,     [11] = TRC_FLOAT32,      [12] = TRC_FLOAT64,
                                   [15] = TRC_COMPLEX64,   [16] = TRC_BFLOAT16,     [18] = TRC_COMPLEX128,
                                   [19] = TRC_FLOAT8_E5M2, [20] = TRC_FLOAT8_E4M3FN};

/* The reverse of trc_measurement_from_device. The row starts as zeros. */
static void fill_row(trc_device_figures *row, const trc_measurement *measurement) {
    const trc_stats *stats = &measurement->stats;
    row->finite = (double)(stats->count - stats->nan - stats->positive_inf - stats->negative_inf);
    row->zeros = (double)stats->zeros;
    row->nan = (double)stats->nan;
    row->positive_inf = (double)stats->positive_inf;
    row->negative_inf = (double)stats->negative_inf;
    if (row->finite == 0)
        return;
    int exponent = 0;
    (void)frexp(fmax(-stats->min, stats->max), &exponent);
    const double deviation = ldexp(stats->std, -exponent);
    row->min = stats->min;
    row->max = stats->max;
    row->exponent = exponent;
    row->sum = ldexp(stats->mean, -exponent) * row->finite;
    row->absolute_sum = ldexp(stats->l1, -exponent);
    row->squared_deviations = deviation * deviation * row->finite;
    const trc_histogram *histogram = &measurement->histogram;
    for (size_t i = 0; i < histogram->bins.count; i++) {
        const trc_bin bin = histogram->bins.items[i];
        row->counts[(bin.key - (TRC_FLOAT_SIGN >> histogram->shift)) % TRC_DEVICE_SLOTS] =
            (uint32_t)bin.count;
    }
}

static void measure_into(trc_device_figures *row, const xla_buffer *tensor) {
    const size_t type = (size_t)tensor->element_type;
    if (type >= TRC_COUNT_OF(DTYPES) || DTYPES[type] == 0)
        return;
    int64_t count = 1;
    for (int64_t axis = 0; axis < tensor->rank; axis++)
        count *= tensor->sizes[axis];
    trc_measurement measurement = {.dtype = DTYPES[type], .shape = {.rank = 1, .sizes = {count}}};
    const trc_measure_job job = {
        .measurement = &measurement, .elements = tensor->data, .count = (size_t)count};
    const trc_float_mode callers_mode = trc_float_mode_enter();
    if (trc_measure_all(&job, 1, 1) == TRC_OK)
        fill_row(row, &measurement);
    trc_float_mode_leave(callers_mode);
    free(measurement.histogram.bins.items);
}

/* It never returns an error, which would end the training step. A row of zeros is refused when it is read. */
static void *handle(const xla_call *call) {
    const xla_question *question = call->header.question;
    if (question != NULL && question->kind == ASKS_FOR_VERSION) {
        xla_answer *answer = question->answer;
        *answer =
            (xla_answer){answer->size, {sizeof(xla_header) + 2 * sizeof(int), NULL}, ABI_MAJOR, ABI_MINOR, 0};
    } else if (call->stage == EXECUTING) {
        trc_device_figures *row = call->results.items[0]->data;
        memset(row, 0, sizeof *row);
        measure_into(row, call->arguments.items[0]);
    }
    return NULL;
}

static PyObject *xla_handler(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    const union {
        void *(*function)(const xla_call *);
        void *address;
    } handler = {handle};
    return PyCapsule_New(handler.address, NULL, NULL);
}

PyMethodDef trp_xla_functions[] = {TRP_METHOD(xla_handler, METH_NOARGS), {0}};
