/* Filling the catalog. catalog_search.c looks things up in it. */
#include "catalog/catalog.h"

#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

enum { GREATEST_ORDER = (1 << 27) - 1 };

const char *trc_entry_classify(const char *record_name, uint32_t *kind) {
    trc_reduction reduction = 0;
    const char *described = trc_reduction_parse(record_name, &reduction);
    *kind = described != NULL ? (uint32_t)TRC_ENTRY_REDUCTION + reduction : TRC_ENTRY_VALUE;
    return described != NULL ? described : record_name;
}

/* Gives a tensor that is about to get something from between these steps. NULL when out of memory. */
static trc_tensor *extend_tensor(trc_catalog *catalog, const char *name, int64_t first_step,
                                 int64_t last_step) {
    const size_t count_before = catalog->tensors.count;
    uint32_t id = 0;
    if (TRC_NAMES_ADD_WITH_ITEM(&catalog->tensor_names, &catalog->tensors, name, &id) != TRC_OK)
        return NULL;
    trc_tensor *tensor = &catalog->tensors.items[id];
    if (id == count_before)
        tensor->said = TRC_NO_DESCRIPTION;
    if (id == count_before || first_step < tensor->first_step)
        tensor->first_step = first_step;
    if (last_step > tensor->last_step)
        tensor->last_step = last_step;
    return tensor;
}

/* Entries */

trc_status trc_catalog_list_part(trc_catalog *catalog, trc_step step, const char *worker,
                                 const char *file_path, uint32_t *listed) {
    trc_step_part part = {.step = step, .segment = TRC_NO_ID};
    catalog->is_settled = false;
    TRC_TRY(trc_names_add(&catalog->workers, worker, &part.worker));
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&catalog->file_paths, &catalog->files, file_path, &part.file));
    *listed = catalog->files.items[part.file].listed = (uint32_t)catalog->listed.count;
    return TRC_ARRAY_ADD(&catalog->listed, (trc_listed_part){part, 0});
}

static int compare_places(const trc_entry *a, const trc_entry *b) {
    if (a->step != b->step)
        return COMPARE(a->step, b->step);
    return a->worker != b->worker ? COMPARE(a->worker, b->worker) : COMPARE(a->kind, b->kind);
}

static trc_status add_entry(trc_catalog *catalog, uint32_t listed, const char *tensor_name, uint32_t kind,
                            trc_place place) {
    trc_listed_part *owner = &catalog->listed.items[listed];
    const int64_t step = owner->part.step.global;
    catalog->is_settled = false;
    trc_tensor *tensor = extend_tensor(catalog, tensor_name, step, step);
    trc_entry *entry = tensor != NULL ? TRC_ARRAY_PUSH(&tensor->entries) : NULL;
    if (entry == NULL)
        return TRC_NO_MEMORY;
    *entry = (trc_entry){step,         owner->part.worker, kind & 31, owner->entry_count++ & GREATEST_ORDER,
                         place.offset, place.size};
    tensor->unsorted |= tensor->entries.count > 1 && compare_places(entry - 1, entry) >= 0;
    return TRC_OK;
}

trc_status trc_catalog_add_record(trc_catalog *catalog, uint32_t listed, const char *record_name,
                                  uint64_t offset, uint64_t size) {
    trc_file *file = &catalog->files.items[catalog->listed.items[listed].part.file];
    if (offset + size > file->needed_size)
        *file = (trc_file){.needed_size = offset + size, .listed = listed};
    uint32_t kind = 0;
    const char *tensor_name = trc_entry_classify(record_name, &kind);
    return add_entry(catalog, listed, tensor_name, kind, (trc_place){offset, size});
}

trc_status trc_catalog_add_shape(trc_catalog *catalog, uint32_t listed, const char *tensor_name,
                                 const trc_shape *shape) {
    const size_t start = catalog->shape_sizes.count;
    int64_t *sizes = TRC_ARRAY_OPEN(&catalog->shape_sizes, start, shape->rank);
    if (sizes == NULL)
        return TRC_NO_MEMORY;
    memcpy(sizes, shape->sizes, shape->rank * sizeof *sizes);
    return add_entry(catalog, listed, tensor_name, TRC_ENTRY_SHAPE, (trc_place){start, shape->rank});
}

/* Segments */

void trc_catalog_clear_parts(trc_catalog *catalog) {
    catalog->is_settled = false;
    catalog->parts.count = catalog->segments.count = 0;
    catalog->replaced_steps = 0;
    for (size_t id = 0; id < catalog->tensors.count; id++) {
        catalog->tensors.items[id].track_refs.count = 0;
        catalog->tensors.items[id].said = TRC_NO_DESCRIPTION;
    }
}

static const char *either(const char *first, const char *second) {
    return first[0] != '\0' ? first : second;
}

static trc_description updated(trc_description said, const trc_description *later) {
    return (trc_description){either(later->role, said.role), either(later->module, said.module),
                             either(later->of, said.of), either(later->op, said.op),
                             either(later->source, said.source)};
}

trc_status trc_catalog_add_segment(trc_catalog *catalog, const char *worker, const trc_manifest *manifest,
                                   size_t attempt, trc_loaded_segment *segment) {
    const trc_segment *content = &segment->content;
    const uint32_t id = (uint32_t)catalog->segments.count;
    TRC_TRY(trc_names_add(&catalog->workers, worker, &segment->worker));
    TRC_TRY(TRC_ARRAY_ADD(&catalog->segments, segment));
    int64_t first_step = INT64_MAX;
    int64_t last_step = 0;
    for (uint32_t i = 0; i < content->steps.count; i++) {
        const trc_step_row *row = &content->steps.items[i];
        if (!trc_manifest_shows(manifest, attempt, row)) {
            catalog->replaced_steps += row->attempt < attempt;
            continue;
        }
        first_step = row->global < first_step ? row->global : first_step;
        last_step = row->global > last_step ? row->global : last_step;
        TRC_TRY(TRC_ARRAY_ADD(&catalog->parts,
                              (trc_step_part){trc_step_of_row(row), segment->worker, TRC_NO_ID, id, {i}}));
    }
    for (uint32_t i = 0; i < content->tracks.count; i++) {
        const trc_label *label = &content->tracks.items[i].label;
        uint32_t kind = TRC_ENTRY_SHAPE;
        const char *name = label->shape_only ? label->name : trc_entry_classify(label->name, &kind);
        trc_tensor *tensor = extend_tensor(catalog, name, first_step, last_step);
        if (tensor == NULL)
            return TRC_NO_MEMORY;
        tensor->said = updated(tensor->said, &label->said);
        TRC_TRY(TRC_ARRAY_ADD(&tensor->track_refs, (trc_track_ref){id, i, kind}));
    }
    return TRC_OK;
}

/* Settling */

/* Of two entries for one place, the one written later comes later. */
static int compare_entries(const void *left, const void *right) {
    const trc_entry *a = left;
    const trc_entry *b = right;
    const int order = compare_places(a, b);
    return order != 0 ? order : COMPARE(a->offset, b->offset);
}

static void sort_entries(trc_tensor *tensor) {
    trc_entry *entries = tensor->entries.items;
    qsort(entries, tensor->entries.count, sizeof *entries, compare_entries);
    size_t kept = 0;
    for (size_t i = 0; i < tensor->entries.count; i++)
        if (i + 1 == tensor->entries.count || compare_places(&entries[i], &entries[i + 1]) != 0)
            entries[kept++] = entries[i];
    tensor->entries.count = kept;
    tensor->unsorted = false;
}

static bool precedes(const trc_step_part *a, const trc_step_part *b) {
    return a->step.global != b->step.global ? a->step.global < b->step.global : a->worker < b->worker;
}

/* A stable merge sort. Each worker's parts come in order, so most merges are not needed. */
static void sort_parts(trc_step_part *parts, size_t count, trc_step_part *spare) {
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t middle = width; middle < count; middle += 2 * width) {
            if (!precedes(&parts[middle], &parts[middle - 1]))
                continue;
            const size_t end = middle + width < count ? middle + width : count;
            memcpy(spare, parts + middle - width, width * sizeof *parts);
            for (size_t left = 0, right = middle, out = middle - width; left < width;)
                parts[out++] =
                    right < end && precedes(&parts[right], &spare[left]) ? parts[right++] : spare[left++];
        }
    }
}

/* Of a step's parts by one worker, the last in a segment and the last listed become one. */
static void join_parts(trc_catalog *catalog) {
    trc_step_part *parts = catalog->parts.items;
    size_t kept = 0;
    for (size_t i = 0; i < catalog->parts.count; i++) {
        if (kept == 0 || precedes(&parts[kept - 1], &parts[i]))
            parts[kept++] = parts[i];
        else if (parts[i].segment == TRC_NO_ID && parts[kept - 1].segment != TRC_NO_ID)
            parts[kept - 1].file = parts[i].file;
        else
            parts[kept - 1] = parts[i];
    }
    catalog->parts.count = kept;
}

static trc_status rank_workers(trc_catalog *catalog) {
    trc_texts sorted = {0};
    catalog->worker_ranks.count = 0;
    uint32_t *ranks = TRC_ARRAY_OPEN(&catalog->worker_ranks, 0, catalog->workers.texts.count);
    const trc_status status = ranks != NULL ? trc_names_sorted(&catalog->workers, &sorted) : TRC_NO_MEMORY;
    for (uint32_t rank = 0; status == TRC_OK && rank < sorted.count; rank++)
        ranks[trc_names_find(&catalog->workers, sorted.items[rank])] = rank;
    free(sorted.items);
    return status;
}

trc_status trc_catalog_settle(trc_catalog *catalog) {
    for (size_t id = 0; id < catalog->tensors.count; id++)
        if (catalog->tensors.items[id].unsorted)
            sort_entries(&catalog->tensors.items[id]);
    for (size_t i = 0; i < catalog->listed.count; i++)
        TRC_TRY(TRC_ARRAY_ADD(&catalog->parts, catalog->listed.items[i].part));
    TRC_TRY(rank_workers(catalog));
    trc_step_part *spare = malloc((catalog->parts.count + 1) * sizeof *spare);
    if (spare == NULL)
        return TRC_NO_MEMORY;
    sort_parts(catalog->parts.items, catalog->parts.count, spare);
    free(spare);
    join_parts(catalog);
    catalog->is_settled = true;
    return TRC_OK;
}

void trc_catalog_drop_empty_parts(trc_catalog *catalog) {
    size_t kept = 0;
    for (size_t i = 0; i < catalog->parts.count; i++)
        if (catalog->parts.items[i].segment != TRC_NO_ID || catalog->parts.items[i].file != TRC_NO_ID)
            catalog->parts.items[kept++] = catalog->parts.items[i];
    catalog->parts.count = kept;
}

void trc_catalog_release(trc_catalog *catalog) {
    for (size_t id = 0; id < catalog->tensors.count; id++) {
        free(catalog->tensors.items[id].entries.items);
        free(catalog->tensors.items[id].track_refs.items);
        for (size_t i = 0; i < TRC_GLOBAL; i++)
            trc_point_track_free(catalog->tensors.items[id].point_tracks[i]);
    }
    free(catalog->tensors.items);
    free(catalog->files.items);
    free(catalog->listed.items);
    free(catalog->segments.items);
    free(catalog->parts.items);
    free(catalog->worker_ranks.items);
    free(catalog->shape_sizes.items);
    trc_names_release(&catalog->workers);
    trc_names_release(&catalog->file_paths);
    trc_names_release(&catalog->tensor_names);
    *catalog = (trc_catalog){0};
}
