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

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_places(const trc_entry *a, const trc_entry *b) {
    if (a->step != b->step)
        return COMPARE(a->step, b->step);
    return a->part != b->part ? COMPARE(a->part, b->part) : COMPARE(a->kind, b->kind);
}

/* Of two entries for one place, the one written later comes later. */
static int compare_entries(const void *left, const void *right) {
    const trc_entry *a = left;
    const trc_entry *b = right;
    const int order = compare_places(a, b);
    return order != 0 ? order : COMPARE(a->offset, b->offset);
}

void trc_catalog_settle(trc_catalog *catalog) {
    for (size_t id = 0; id < catalog->tensors.count; id++) {
        trc_tensor *tensor = &catalog->tensors.items[id];
        if (!tensor->unsorted)
            continue;
        trc_entry *entries = tensor->entries.items;
        qsort(entries, tensor->entries.count, sizeof *entries, compare_entries);
        size_t kept = 0;
        for (size_t i = 0; i < tensor->entries.count; i++)
            if (i + 1 == tensor->entries.count || compare_places(&entries[i], &entries[i + 1]) != 0)
                entries[kept++] = entries[i];
        tensor->entries.count = kept;
        tensor->unsorted = false;
    }
}

static trc_status add_entry(trc_catalog *catalog, const char *tensor_name, trc_entry entry) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&catalog->tensor_names, &catalog->tensors, tensor_name, &id));
    trc_tensor *tensor = &catalog->tensors.items[id];
    trc_entry *stored = TRC_ARRAY_PUSH(&tensor->entries);
    if (stored == NULL)
        return TRC_NO_MEMORY;
    *stored = entry;
    stored->step = catalog->parts.items[entry.part].step.global;
    tensor->unsorted |= tensor->entries.count > 1 && compare_places(stored - 1, stored) >= 0;
    return TRC_OK;
}

trc_status trc_catalog_add_record(trc_catalog *catalog, uint32_t part, const char *record_name,
                                  uint64_t offset, uint64_t size) {
    trc_file *file = &catalog->files.items[catalog->parts.items[part].file];
    if (offset + size > file->needed_size)
        *file = (trc_file){.needed_size = offset + size};

    trc_reduction reduction = 0;
    const char *described = trc_reduction_parse(record_name, &reduction);
    const uint32_t kind = described != NULL ? trc_entry_kind_of(reduction) : TRC_ENTRY_VALUE;
    return add_entry(catalog, described != NULL ? described : record_name,
                     (trc_entry){.part = part, .kind = kind, .offset = offset, .size = size});
}

trc_status trc_catalog_add_shape(trc_catalog *catalog, uint32_t part, const char *tensor_name,
                                 const trc_shape *shape) {
    const size_t start = catalog->shape_sizes.count;
    int64_t *sizes = TRC_ARRAY_OPEN(&catalog->shape_sizes, start, shape->rank);
    if (sizes == NULL)
        return TRC_NO_MEMORY;
    memcpy(sizes, shape->sizes, shape->rank * sizeof *sizes);
    return add_entry(
        catalog, tensor_name,
        (trc_entry){.part = part, .kind = TRC_ENTRY_SHAPE, .offset = start, .size = shape->rank});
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
        if (found->entries.items[middle].step < step)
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
