/* What a trial holds and where: steps, workers and tensors. Loaders fill it; it knows no file format. */
#ifndef TRC_CATALOG_H
#define TRC_CATALOG_H

#include "base/names.h"
#include "format/mode.h"
#include "format/reduction.h"
#include "tensor/dtype.h"

/* One worker's share of one step. */
typedef struct {
    trc_step step;
    uint32_t worker;
    uint32_t file; /* that holds its records */
} trc_part;

typedef struct {
    uint64_t needed_size; /* where its last known record ends */
    bool size_confirmed;
} trc_file;

typedef enum {
    TRC_ENTRY_VALUE,
    TRC_ENTRY_SHAPE,
    TRC_ENTRY_REDUCTION, /* plus a trc_reduction */
} trc_entry_kind;

static inline uint32_t trc_entry_kind_of(trc_reduction reduction) {
    return (uint32_t)TRC_ENTRY_REDUCTION + (uint32_t)reduction;
}

/* One saved fact about a tensor. */
typedef struct {
    int64_t step; /* the part's global step */
    uint32_t part;
    uint32_t kind;
    uint64_t offset, size; /* a record's, in the part's file; or a shape's, in `shape_sizes` */
} trc_entry;

typedef struct {
    TRC_ARRAY(trc_entry) entries; /* by global step, then part, then kind */
    bool unsorted;
} trc_tensor;

/* All zeros is the empty catalog. Ids last as long as it does; pointers into it die when it is added to. */
typedef struct {
    trc_names workers;
    trc_names file_paths;
    TRC_ARRAY(trc_file) files;
    trc_names tensor_names;
    TRC_ARRAY(trc_tensor) tensors;
    TRC_ARRAY(trc_part) parts;
    trc_ids parts_by_step;
    TRC_ARRAY(int64_t) shape_sizes;
} trc_catalog;

/* Adding the same part, record or shape again replaces it. */
trc_status trc_catalog_add_part(trc_catalog *catalog, trc_step step, const char *worker,
                                const char *file_path, uint32_t *part);

/* A saved reduction goes under the tensor that it describes. */
trc_status trc_catalog_add_record(trc_catalog *catalog, uint32_t part, const char *record_name,
                                  uint64_t offset, uint64_t size);

trc_status trc_catalog_add_shape(trc_catalog *catalog, uint32_t part, const char *tensor_name,
                                 const trc_shape *shape);

/* Puts what was added in order. A loader calls it before anything is looked up. */
void trc_catalog_settle(trc_catalog *catalog);

/* The first place in `parts_by_step` whose global step is at least `step`. */
size_t trc_catalog_seek_step(const trc_catalog *catalog, int64_t step);

static inline const trc_part *trc_catalog_part_at(const trc_catalog *catalog, size_t place) {
    return &catalog->parts.items[catalog->parts_by_step.items[place]];
}

/* All that one part saved of one tensor. What it did not save is NULL. */
typedef struct {
    const trc_part *part;
    const trc_entry *value;
    const trc_entry *shape;
    const trc_entry *reductions[TRC_REDUCTION_COUNT];
    bool has_reductions;
} trc_sample;

/* A cursor for trc_catalog_next_sample, at the tensor's first sample from global step `step` on. */
size_t trc_catalog_seek_sample(const trc_catalog *catalog, uint32_t tensor, int64_t step);

/* Walks a tensor's samples in step order, from a cursor of 0. False at the end. */
bool trc_catalog_next_sample(const trc_catalog *catalog, uint32_t tensor, size_t *cursor, trc_sample *sample);

void trc_catalog_read_shape(const trc_catalog *catalog, const trc_entry *entry, trc_shape *shape);

void trc_catalog_release(trc_catalog *catalog);

#endif
