/* trialscope: records the tensors of a training run into a trial folder.
 *
 *     cc train.c $(pkg-config --cflags --libs trialscope)
 *
 * Open a writer; for each step that you want to keep, begin it, write its tensors and end it; then close
 * the writer. Calls measure and copy what they are given, and return, and a background thread does the
 * writing.
 *
 * Errors. Each function returns a trs_status and, on failure, fills `error` unless that is NULL. None
 * aborts, exits or prints. After TRS_BAD_ARGUMENT nothing has changed and the writer is still usable.
 * TRS_IO_ERROR may come from a later call than the one whose data was lost; it and TRS_NO_MEMORY stop the
 * recording, and every later call returns the same. Steps that had reached the disk stay readable.
 * Every function accepts the NULL writer that a failed open leaves, so training can simply carry on.
 *
 * Threads. Use a writer from one thread at a time, and not in a forked child. Writers are independent.
 *
 * Structs start with their size, so that later versions can add fields: start from the _INIT macro. An
 * older library refuses a struct in which a field that it does not know is set. */
#ifndef TRIALSCOPE_H
#define TRIALSCOPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define TRS_API __attribute__((visibility("default")))
#else
#define TRS_API
#endif

#define TRS_VERSION "0.1.0"

/* The version of the library in use, which may be later than TRS_VERSION. */
TRS_API const char *trs_version(void);

typedef enum {
    TRS_OK = 0,
    TRS_BAD_ARGUMENT = 1, /* or a call out of order */
    TRS_EXISTS = 2,       /* the folder already holds this worker's recording, or it is still being made */
    TRS_IO_ERROR = 3,
    TRS_NO_MEMORY = 4
} trs_status;

typedef struct {
    char message[1024]; /* what failed, why, and what to do about it */
} trs_error;

typedef enum { TRS_TRAIN = 1, TRS_EVAL = 2, TRS_PREDICT = 3, TRS_GLOBAL = 4 } trs_mode;

typedef enum {
    TRS_BOOL = 10, /* a byte each */
    TRS_INT8 = 6,
    TRS_INT16 = 5,
    TRS_INT32 = 3,
    TRS_INT64 = 9,
    TRS_UINT8 = 4,
    TRS_UINT16 = 17,
    TRS_UINT32 = 22,
    TRS_UINT64 = 23,
    TRS_FLOAT8_E4M3FN = 25,
    TRS_FLOAT8_E5M2 = 24,
    TRS_FLOAT16 = 19,
    TRS_BFLOAT16 = 14,
    TRS_FLOAT32 = 1,
    TRS_FLOAT64 = 2,
    TRS_COMPLEX64 = 8,   /* pairs of float: real, imaginary */
    TRS_COMPLEX128 = 18, /* pairs of double */
    TRS_STRING = 7       /* each element is a `const char *` to NUL-terminated UTF-8 */
} trs_dtype;

typedef struct trs_writer trs_writer;

/* A field left at zero takes its default. */
typedef struct {
    size_t struct_size;

    /* This process's name among the workers of a distributed run. Default: "worker_0". */
    const char *worker;

    /* How many workers write to the folder. A step is complete when all have written it, and the run has
     * ended when all have closed. Default: 1. */
    size_t worker_count;

    /* The most memory that data waiting to be written may take. Beyond it, calls wait for the disk. A
     * tensor may be larger than this. Default: 64 MiB. */
    size_t queue_size_bytes;

    /* A sum of the flags below. */
    uint64_t flags;

    /* The most disk that the trial's stored values may take, in equal shares for its workers. From the first
     * value that does not fit, every tensor is TRS_STATISTICS_ONLY. Default: no limit. */
    uint64_t max_bytes;
} trs_writer_options;

#define TRS_WRITER_OPTIONS_INIT {sizeof(trs_writer_options), NULL, 0, 0, 0, 0}

/* End each record with its true checksum, which is otherwise only in the digest. smdebug's trial reader
 * rejects such records. */
#define TRS_WRITE_CHECKSUMS UINT64_C(1)

/* Write only what smdebug would: no statistics, histograms or attempts. `trialscope index` can add a digest.
 */
#define TRS_NO_DIGEST UINT64_C(2)

/* Carry on with whatever this worker has recorded in the folder, as a new attempt. Its first step may be an
 * earlier one, as after loading a checkpoint; the steps from there on are then set aside, not overwritten.
 * With several workers, that step must be given, and worker_count must be what it was. */
#define TRS_RESUME UINT64_C(4)

/* Have the background thread sync each step to the disk, so that a power cut is no worse than a kill. */
#define TRS_SYNC UINT64_C(8)

typedef struct {
    size_t struct_size;
    const char *name; /* 1 to 4,096 bytes of UTF-8, and unique within the step */
    trs_dtype dtype;
    size_t rank;            /* 0 for a scalar; at most 64 */
    const int64_t *shape;   /* `rank` sizes */
    const void *data;       /* the elements in C order; may be NULL if there are none */
    const char *collection; /* such as "weights", "gradients" or "losses"; NULL for "default" */

    /* The digest keeps these two and the last three. Any may be NULL, and readers then guess from the name.
     * The usual roles are "weight", "bias", "buffer", "input", "activation", "loss", "gradient",
     * "optimizer_state" and "metric". */
    const char *role;
    const char *module; /* that owns the tensor, such as "encoder.layer3" */

    uint64_t flags; /* 0 or TRS_STATISTICS_ONLY */

    /* The name of the tensor that this is the gradient, optimizer state or update of. For an activation, the
     * tensor that its op was applied to. */
    const char *of;

    /* What computed an activation, or what an input enters, such as "Conv2d". Rules know "relu", "sigmoid"
     * and "tanh", in any case, and "model" for the model as a whole. */
    const char *op;

    /* Where that is in your code, such as "src/model.c:42". Of a path that is absolute or starts with "..",
     * only the file's name is kept. */
    const char *source;
} trs_tensor;

#define TRS_TENSOR_INIT                                                                                      \
    {sizeof(trs_tensor), NULL, TRS_FLOAT32, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL}

/* Keep the tensor's type, statistics and histogram, and not its value. A single
 * number is still kept exactly. smdebug does not see such tensors. */
#define TRS_STATISTICS_ONLY UINT64_C(256)

/* Creates `directory` and its parents as needed, and starts this worker's recording there. An earlier
 * recording is never overwritten. `options` may be NULL. On success the caller owns *writer and must pass
 * it to trs_writer_close; on failure *writer is NULL. */
TRS_API trs_status trs_writer_open(const char *directory, const trs_writer_options *options,
                                   trs_writer **writer, trs_error *error);

/* For either number of a step: one more than last time, starting from 0 or from where a resumed run got to.
 */
#define TRS_NEXT_STEP INT64_C(-1)

/* `step` counts across modes, and must be greater than the last one. `mode_step` counts within `mode`; for
 * TRS_GLOBAL it is ignored. Both may skip numbers, and must be below 2^53. Where a mode_step is repeated,
 * readers take it to mean the latest. */
TRS_API trs_status trs_writer_begin_step(trs_writer *writer, int64_t step, trs_mode mode, int64_t mode_step,
                                         trs_error *error);

/* Adds a tensor to the open step. Its memory may change as soon as this returns. It may have up to 16 GiB
 * of numbers, or 256 MiB of strings. */
TRS_API trs_status trs_writer_write(trs_writer *writer, const trs_tensor *tensor, trs_error *error);

/* Writes one float64 of rank 0, such as a loss. `collection` may be NULL. */
TRS_API trs_status trs_writer_write_scalar(trs_writer *writer, const char *name, double value,
                                           const char *collection, trs_error *error);

/* Ends the open step. Readers see all of it or none of it. A step with no tensors leaves no trace. */
TRS_API trs_status trs_writer_end_step(trs_writer *writer, trs_error *error);

/* Puts a tensor in a further collection, before or after it is written. */
TRS_API trs_status trs_writer_add_to_collection(trs_writer *writer, const char *collection,
                                                const char *tensor_name, trs_error *error);

/* Puts in a collection every tensor in whose name this Python regular expression finds a match. */
TRS_API trs_status trs_writer_add_collection_pattern(trs_writer *writer, const char *collection,
                                                     const char *pattern, trs_error *error);

/* Records the run's hyperparameters, from a JSON object of up to 1 MiB such as {"lr": 0.1}. What looks like a
 * secret is masked first. A later call replaces them, and each attempt keeps its own. */
TRS_API trs_status trs_writer_set_config(trs_writer *writer, const char *json, trs_error *error);

/* 1 until a value has not fitted max_bytes, or the recording has failed; and then 0. */
TRS_API int trs_writer_stores_values(const trs_writer *writer);

/* Waits until readers can see every step that has been ended. Those steps then survive a crash of the
 * process, and with TRS_SYNC a power cut. */
TRS_API trs_status trs_writer_flush(trs_writer *writer, trs_error *error);

/* Ends any open step, waits for the disk, and frees the writer, whatever it returns. Unless the recording
 * has failed, it marks this worker as finished. Closing NULL does nothing. */
TRS_API trs_status trs_writer_close(trs_writer *writer, trs_error *error);

#ifdef __cplusplus
}
#endif

#endif
