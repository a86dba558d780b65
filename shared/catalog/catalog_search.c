#include "catalog/catalog.h"

#include <math.h>

static size_t seek_part(const trc_catalog *catalog, int64_t step, uint32_t worker) {
    size_t at = 0;
    const trc_step_part *parts = catalog->parts.items;
    TRC_SEEK(at, catalog->parts.count,
             parts[at].step.global < step || (parts[at].step.global == step && parts[at].worker < worker));
    return at;
}

size_t trc_catalog_seek_step(const trc_catalog *catalog, int64_t step) {
    return seek_part(catalog, step, 0);
}

trc_step_part *trc_catalog_find_part(const trc_catalog *catalog, int64_t step, uint32_t worker) {
    const size_t at = seek_part(catalog, step, worker);
    trc_step_part *part = at < catalog->parts.count ? &catalog->parts.items[at] : NULL;
    return part != NULL && part->step.global == step && part->worker == worker ? part : NULL;
}

const trc_step_row *trc_catalog_step_row(const trc_catalog *catalog, const trc_step_part *part) {
    return part->segment != TRC_NO_ID
               ? &catalog->segments.items[part->segment]->content.steps.items[part->step_index]
               : NULL;
}

const trc_entry *trc_catalog_entries(const trc_catalog *catalog, uint32_t tensor, const trc_step_part *part,
                                     size_t *count) {
    const trc_entry *entries = catalog->tensors.items[tensor].entries.items;
    const size_t total = catalog->tensors.items[tensor].entries.count;
    const int64_t step = part->step.global;
    size_t at = 0;
    TRC_SEEK(at, total,
             entries[at].step < step || (entries[at].step == step && entries[at].worker < part->worker));
    size_t end = at;
    while (end < total && entries[end].step == step && entries[end].worker == part->worker)
        end++;
    *count = end - at;
    return *count > 0 ? entries + at : NULL;
}

const trc_track_ref *trc_catalog_track_refs(const trc_catalog *catalog, uint32_t tensor, uint32_t segment,
                                            size_t *count) {
    const trc_track_ref *track_refs = catalog->tensors.items[tensor].track_refs.items;
    const size_t total = catalog->tensors.items[tensor].track_refs.count;
    size_t at = 0;
    TRC_SEEK(at, total, track_refs[at].segment < segment);
    size_t end = at;
    while (end < total && track_refs[end].segment == segment)
        end++;
    *count = end - at;
    return *count > 0 ? track_refs + at : NULL;
}

trc_sample trc_catalog_sample(const trc_catalog *catalog, uint32_t tensor, const trc_step_part *part) {
    trc_sample sample = {.part = part};
    if (trc_part_holds_points(part)) {
        sample.ref = trc_point_track_find(trc_catalog_point_track(catalog, tensor, part->step.mode),
                                          part->step.global, part->repeat);
        sample.kinds = sample.ref.point != NULL ? TRC_HAS_VALUE : 0;
        sample.has_stored_value = sample.ref.point != NULL && trc_point_has_value(sample.ref);
        return sample;
    }
    size_t count = 0;
    if (part->segment == TRC_NO_ID) {
        const trc_entry *entries = trc_catalog_entries(catalog, tensor, part, &count);
        for (size_t i = 0; i < count; i++)
            sample.kinds |= 1U << entries[i].kind;
        sample.has_stored_value = sample.kinds & TRC_HAS_VALUE;
        return sample;
    }
    const trc_track_ref *track_refs = trc_catalog_track_refs(catalog, tensor, part->segment, &count);
    for (size_t i = 0; i < count; i++) {
        const trc_track *track =
            &catalog->segments.items[part->segment]->content.tracks.items[track_refs[i].track];
        const trc_schedule_letter letter = trc_track_letter(track, part->step_index);
        if (letter == TRC_NOT_RECORDED)
            continue;
        sample.kinds |= 1U << track_refs[i].kind;
        sample.has_stored_value |= track_refs[i].kind == TRC_ENTRY_VALUE && letter == TRC_STORED;
        if (sample.label == NULL || track_refs[i].kind == TRC_ENTRY_VALUE)
            sample.label = &track->label;
    }
    return sample;
}

double trc_sample_wall_time(const trc_catalog *catalog, const trc_sample *sample) {
    const trc_step_row *row = trc_catalog_step_row(catalog, sample->part);
    if (sample->ref.point != NULL)
        return sample->ref.point->wall_time;
    return row != NULL ? row->wall_time : (double)NAN;
}

void trc_catalog_read_shape(const trc_catalog *catalog, const trc_entry *entry, trc_shape *shape) {
    shape->rank = (size_t)entry->size;
    memcpy(shape->sizes, catalog->shape_sizes.items + entry->offset, shape->rank * sizeof *shape->sizes);
}
