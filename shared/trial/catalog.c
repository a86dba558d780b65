#include "trial/catalog.h"

#include <stdlib.h>
#include <string.h>

size_t trc_catalog_seek_step(const trc_catalog *catalog, int64_t step) {
    size_t low = 0;
    for (size_t high = catalog->parts_by_step.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (trc_catalog_part_at(catalog, middle)->step.global < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

trc_status trc_catalog_add_part(trc_catalog *catalog, trc_step step, const char *worker,
                                const char *file_path, uint32_t *part) {
    trc_part added = {.step = step};
    TRC_TRY(trc_names_add(&catalog->workers, worker, &added.worker));
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&catalog->file_paths, &catalog->files, file_path, &added.file));

    size_t place = trc_catalog_seek_step(catalog, step.global);
    for (; place < catalog->parts_by_step.count; place++) {
        const trc_part *known = trc_catalog_part_at(catalog, place);
        if (known->step.global != step.global)
            break;
        if (known->worker == added.worker) {
            *part = catalog->parts_by_step.items[place];
            catalog->parts.items[*part] = added;
            return TRC_OK;
        }
    }
    *part = (uint32_t)catalog->parts.count;
    trc_part *stored = TRC_ARRAY_PUSH(&catalog->parts);
    if (stored == NULL)
        return TRC_NO_MEMORY;
    *stored = added;
    uint32_t *listed = TRC_ARRAY_OPEN(&catalog->parts_by_step, place, 1);
    if (listed == NULL)
        return TRC_NO_MEMORY;
    *listed = *part;
    return TRC_OK;
}

static int64_t step_of(const trc_catalog *catalog, const trc_entry *entry) {
    return catalog->parts.items[entry->part].step.global;
}

static bool comes_before(const trc_catalog *catalog, const trc_entry *left, const trc_entry *right) {
    if (left->part == right->part)
        return left->kind < right->kind;
    const int64_t left_step = step_of(catalog, left);
    const int64_t right_step = step_of(catalog, right);
    return left_step != right_step ? left_step < right_step : left->part < right->part;
}

static trc_status add_entry(trc_catalog *catalog, const char *tensor_name, trc_entry entry) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&catalog->tensor_names, &catalog->tensors, tensor_name, &id));
    trc_tensor *tensor = &catalog->tensors.items[id];

    /* Loaders go in step order, so the place is at or near the end. */
    size_t at = tensor->entries.count;
    while (at > 0 && comes_before(catalog, &entry, &tensor->entries.items[at - 1]))
        at--;
    const bool replaces = at > 0 && !comes_before(catalog, &tensor->entries.items[at - 1], &entry);
    trc_entry *stored = replaces ? &tensor->entries.items[at - 1] : TRC_ARRAY_OPEN(&tensor->entries, at, 1);
    if (stored == NULL)
        return TRC_NO_MEMORY;
    *stored = entry;
    return TRC_OK;
}

trc_status trc_catalog_add_record(trc_catalog *catalog, uint32_t part, const char *record_name,
                                  uint64_t offset, uint64_t size) {
    trc_file *file = &catalog->files.items[catalog->parts.items[part].file];
    if (offset + size > file->needed_size)
        *file = (trc_file){.needed_size = offset + size};

    trc_reduction reduction = 0;
    const char *described = trc_reduction_parse(record_name, &reduction);
    const uint32_t kind = described != NULL ? TRC_ENTRY_REDUCTION + reduction : TRC_ENTRY_VALUE;
    return add_entry(catalog, described != NULL ? described : record_name,
                     (trc_entry){part, kind, offset, size});
}

trc_status trc_catalog_add_shape(trc_catalog *catalog, uint32_t part, const char *tensor_name,
                                 const trc_shape *shape) {
    const size_t start = catalog->shape_sizes.count;
    int64_t *sizes = TRC_ARRAY_OPEN(&catalog->shape_sizes, start, shape->rank);
    if (sizes == NULL)
        return TRC_NO_MEMORY;
    memcpy(sizes, shape->sizes, shape->rank * sizeof *sizes);
    return add_entry(catalog, tensor_name, (trc_entry){part, TRC_ENTRY_SHAPE, start, shape->rank});
}

void trc_catalog_read_shape(const trc_catalog *catalog, const trc_entry *entry, trc_shape *shape) {
    shape->rank = (size_t)entry->size;
    memcpy(shape->sizes, catalog->shape_sizes.items + entry->offset, shape->rank * sizeof *shape->sizes);
}

size_t trc_catalog_seek_sample(const trc_catalog *catalog, uint32_t tensor, int64_t step) {
    const trc_tensor *found = &catalog->tensors.items[tensor];
    size_t low = 0;
    for (size_t high = found->entries.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (step_of(catalog, &found->entries.items[middle]) < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool trc_catalog_next_sample(const trc_catalog *catalog, uint32_t tensor, size_t *cursor,
                             trc_sample *sample) {
    const trc_tensor *found = &catalog->tensors.items[tensor];
    if (*cursor >= found->entries.count)
        return false;
    const uint32_t part = found->entries.items[*cursor].part;
    *sample = (trc_sample){.part = &catalog->parts.items[part]};
    for (; *cursor < found->entries.count && found->entries.items[*cursor].part == part; ++*cursor) {
        const trc_entry *entry = &found->entries.items[*cursor];
        if (entry->kind == TRC_ENTRY_VALUE) {
            sample->value = entry;
        } else if (entry->kind == TRC_ENTRY_SHAPE) {
            sample->shape = entry;
        } else {
            sample->reductions[entry->kind - TRC_ENTRY_REDUCTION] = entry;
            sample->has_reductions = true;
        }
    }
    return true;
}

void trc_catalog_release(trc_catalog *catalog) {
    for (size_t id = 0; id < catalog->tensors.count; id++)
        free(catalog->tensors.items[id].entries.items);
    free(catalog->tensors.items);
    free(catalog->files.items);
    free(catalog->parts.items);
    free(catalog->parts_by_step.items);
    free(catalog->shape_sizes.items);
    trc_names_release(&catalog->workers);
    trc_names_release(&catalog->file_paths);
    trc_names_release(&catalog->tensor_names);
    *catalog = (trc_catalog){0};
}
