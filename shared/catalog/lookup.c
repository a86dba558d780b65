#include "catalog/lookup.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* A name can outlive its steps, which a restart retires. */
static bool is_recorded(const trc_catalog *catalog, uint32_t tensor) {
    size_t cursor = 0;
    trc_sample sample;
    return trc_lookup_next_sample(catalog, tensor, (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, TRC_NO_ID, 0},
                                  &cursor, &sample);
}

static trc_status find_nearest_names(const trc_catalog *catalog, const char *wanted, trc_texts *nearest) {
    const trc_names *names = &catalog->tensor_names;
    size_t fewest = trc_text_edits_to_occur_in(wanted, "") / 3;
    for (uint32_t id = 0; id < names->texts.count; id++) {
        const size_t edits =
            is_recorded(catalog, id) ? trc_text_edits_to_occur_in(wanted, names->texts.items[id]) : SIZE_MAX;
        if (edits < fewest) {
            nearest->count = 0;
            fewest = edits;
        }
        if (edits == fewest)
            TRC_TRY(trc_texts_push(nearest, names->texts.items[id]));
    }
    trc_texts_sort(nearest);
    return TRC_OK;
}

trc_status trc_lookup_tensor(const trc_trial *trial, const char *name, uint32_t *tensor, trc_error *error) {
    *tensor = trc_names_find(&trial->catalog.tensor_names, name);
    if (*tensor != TRC_NO_ID && is_recorded(&trial->catalog, *tensor))
        return TRC_OK;
    if (*tensor != TRC_NO_ID && trc_trial_attempt_count(trial) > 1)
        return TRC_FAIL(error, TRC_NOT_FOUND,
                        "%s: \"%s\" was recorded only in another attempt. Open that attempt to see it.",
                        trial->location, name);
    trc_texts nearest = {0};
    const trc_status status = find_nearest_names(&trial->catalog, name, &nearest);
    trc_error_set(error, "%s has no tensor named \"%s\". ", trial->location, name);
    trc_error_append(error,
                     nearest.count > 0 ? "The nearest names: " : "List its tensors to see their names");
    trc_error_append_list(error, &nearest);
    trc_error_append(error, ".");
    free(nearest.items);
    return status == TRC_OK ? TRC_NOT_FOUND : status;
}

trc_status trc_lookup_worker(const trc_trial *trial, const char *name, uint32_t *worker, trc_error *error) {
    *worker = trc_names_find(&trial->catalog.workers, name);
    if (*worker != TRC_NO_ID)
        return TRC_OK;
    trc_texts workers = {0};
    const trc_status status = trc_names_sorted(&trial->catalog.workers, &workers);
    trc_error_set(error, "%s has no worker named \"%s\". Its workers: ", trial->location, name);
    trc_error_append_list(error, &workers);
    trc_error_append(error, ".");
    free(workers.items);
    return status == TRC_OK ? TRC_NOT_FOUND : status;
}

static bool accepts(trc_filter filter, const trc_step_part *part) {
    return trc_step_is_in(part->step, filter.mode) &&
           (filter.step == TRC_ANY_STEP || trc_step_number(part->step, filter.mode) == filter.step) &&
           (filter.worker == TRC_NO_ID || part->worker == filter.worker) &&
           (filter.nth == 0 || filter.nth - 1 == (part->segment == TRC_NO_ID ? part->repeat : 0));
}

/* The tensor has no sample within the filter outside this. */
static trc_step_span span_of(const trc_catalog *catalog, uint32_t tensor, trc_filter filter) {
    if ((filter.mode == TRC_GLOBAL || catalog->modes_share_steps) && filter.step != TRC_ANY_STEP)
        return (trc_step_span){filter.step, filter.step};
    if (tensor == TRC_NO_ID)
        return TRC_ALL_STEPS;
    return (trc_step_span){catalog->tensors.items[tensor].first_step,
                           catalog->tensors.items[tensor].last_step};
}

/* The first part after a global step. */
static size_t seek_end(const trc_catalog *catalog, int64_t last) {
    return last < INT64_MAX ? trc_catalog_seek_step(catalog, last + 1) : catalog->parts.count;
}

/* The next part within the filter and the tensor's span, or NULL. */
static const trc_step_part *next_part(const trc_catalog *catalog, uint32_t tensor, trc_filter filter,
                                      size_t *cursor) {
    const trc_step_span span = span_of(catalog, tensor, filter);
    if (*cursor == 0)
        *cursor = trc_catalog_seek_step(catalog, span.first);
    while (*cursor < catalog->parts.count && catalog->parts.items[*cursor].step.global <= span.last) {
        const trc_step_part *part = &catalog->parts.items[(*cursor)++];
        if (accepts(filter, part))
            return part;
    }
    return NULL;
}

static bool take_sample(const trc_catalog *catalog, uint32_t tensor, const trc_step_part *part,
                        trc_sample *sample) {
    *sample = tensor != TRC_NO_ID ? trc_catalog_sample(catalog, tensor, part) : (trc_sample){.part = part};
    return tensor == TRC_NO_ID || sample->kinds != 0;
}

bool trc_lookup_next_sample(const trc_catalog *catalog, uint32_t tensor, trc_filter filter, size_t *cursor,
                            trc_sample *sample) {
    for (const trc_step_part *part; (part = next_part(catalog, tensor, filter, cursor)) != NULL;) {
        if (take_sample(catalog, tensor, part, sample))
            return true;
        if (trc_part_holds_points(part))
            *cursor = trc_catalog_skip_to_point(catalog, tensor, *cursor);
    }
    return false;
}

/* Takes far less than a sample does, where one part after another is of the same segment. */
typedef struct {
    uint32_t segment;
    const trc_track_ref *refs;
    size_t count;
} segment_tracks;

static bool has_sample(const trc_catalog *catalog, uint32_t tensor, const trc_step_part *part,
                       segment_tracks *tracks) {
    if (part->segment == TRC_NO_ID)
        return trc_catalog_sample(catalog, tensor, part).kinds != 0;
    if (tracks->segment != part->segment) {
        tracks->segment = part->segment;
        tracks->refs = trc_catalog_track_refs(catalog, tensor, part->segment, &tracks->count);
    }
    const trc_track *all = catalog->segments.items[part->segment]->content.tracks.items;
    for (size_t i = 0; i < tracks->count; i++)
        if (trc_track_letter(&all[tracks->refs[i].track], part->step_index) != TRC_NOT_RECORDED)
            return true;
    return false;
}

/* Without a call, while there is room. */
static trc_status add_part(trc_ids *parts, size_t part) {
    if (parts->count == parts->capacity)
        return TRC_ARRAY_ADD(parts, (uint32_t)part);
    parts->items[parts->count++] = (uint32_t)part;
    return TRC_OK;
}

trc_status trc_lookup_parts(const trc_catalog *catalog, uint32_t tensor, trc_filter filter,
                            trc_step_span span, trc_ids *parts) {
    const trc_step_span own = span_of(catalog, tensor, filter);
    const size_t end = seek_end(catalog, own.last < span.last ? own.last : span.last);
    segment_tracks tracks = {.segment = TRC_NO_ID};
    for (size_t at = trc_catalog_seek_step(catalog, own.first > span.first ? own.first : span.first);
         at < end;) {
        const trc_step_part *part = &catalog->parts.items[at++];
        if (!accepts(filter, part))
            continue;
        if (tensor == TRC_NO_ID || has_sample(catalog, tensor, part, &tracks))
            TRC_TRY(add_part(parts, at - 1));
        else if (trc_part_holds_points(part))
            at = trc_catalog_skip_to_point(catalog, tensor, at);
    }
    return TRC_OK;
}

uint32_t trc_lookup_first_worker(const trc_trial *trial, uint32_t tensor, trc_filter filter) {
    const trc_catalog *catalog = &trial->catalog;
    const uint32_t *ranks = catalog->worker_ranks.items;
    uint32_t first = TRC_NO_ID;
    trc_sample sample;
    size_t cursor = 0;
    for (const trc_step_part *part; (part = next_part(catalog, tensor, filter, &cursor)) != NULL;) {
        if ((first == TRC_NO_ID || ranks[part->worker] < ranks[first]) &&
            take_sample(catalog, tensor, part, &sample))
            first = part->worker;
        if (first != TRC_NO_ID && (ranks[first] == 0 || filter.worker != TRC_NO_ID))
            break;
    }
    return first;
}

static trc_status explain_no_sample(const trc_trial *trial, uint32_t tensor, trc_filter filter,
                                    trc_error *error) {
    const trc_catalog *catalog = &trial->catalog;
    const char *mode = filter.mode == TRC_GLOBAL ? "global" : trc_mode_name(filter.mode);
    if (tensor == TRC_NO_ID)
        trc_error_set(error, "%s: nothing was recorded", trial->location);
    else
        trc_error_set(error, "%s: \"%s\" was not recorded", trial->location,
                      catalog->tensor_names.texts.items[tensor]);
    const char *what = tensor == TRC_NO_ID ? "anything" : "it";
    if (filter.worker != TRC_NO_ID)
        trc_error_append(error, " by %s", catalog->workers.texts.items[filter.worker]);

    const int64_t wanted = filter.step;
    if (filter.nth > 0 &&
        trc_lookup_first_worker(trial, tensor, (trc_filter){filter.mode, wanted, filter.worker, 0}) !=
            TRC_NO_ID) {
        trc_error_append(error, " %" PRIu32 " times at %s step %" PRId64 ". Its repeats count from 0.",
                         filter.nth, mode, wanted);
        return TRC_NOT_FOUND;
    }
    filter = (trc_filter){filter.mode, TRC_ANY_STEP, filter.worker, 0};
    int64_t before = TRC_ANY_STEP;
    int64_t after = TRC_ANY_STEP;
    trc_sample sample;
    for (size_t cursor = 0; trc_lookup_next_sample(catalog, tensor, filter, &cursor, &sample);) {
        const int64_t number = trc_step_number(sample.part->step, filter.mode);
        if (number < wanted && number > before)
            before = number;
        if (number > wanted && (after == TRC_ANY_STEP || number < after))
            after = number;
    }
    if (before == TRC_ANY_STEP && after == TRC_ANY_STEP)
        trc_error_append(error, " at any %s step. Try another mode or worker.", mode);
    else if (before == TRC_ANY_STEP || after == TRC_ANY_STEP)
        trc_error_append(error, " at %s step %" PRId64 ". The nearest step that has %s is %" PRId64 ".", mode,
                         wanted, what, before == TRC_ANY_STEP ? after : before);
    else
        trc_error_append(
            error, " at %s step %" PRId64 ". The nearest steps that have %s are %" PRId64 " and %" PRId64 ".",
            mode, wanted, what, before, after);
    return TRC_NOT_FOUND;
}

/* A cursor from which to find the samples of the last step that has any. */
static size_t seek_latest(const trc_catalog *catalog, uint32_t tensor, trc_filter filter) {
    const trc_step_span span = span_of(catalog, tensor, filter);
    trc_sample sample;
    for (size_t at = seek_end(catalog, span.last);
         at > 0 && catalog->parts.items[at - 1].step.global >= span.first; at--) {
        const trc_step_part *part = &catalog->parts.items[at - 1];
        if (accepts(filter, part) && take_sample(catalog, tensor, part, &sample))
            return trc_catalog_seek_step(catalog, part->step.global);
    }
    return catalog->parts.count;
}

bool trc_lookup_latest_sample(const trc_catalog *catalog, uint32_t tensor, trc_filter filter,
                              trc_sample *sample) {
    trc_sample later;
    sample->part = NULL;
    for (size_t cursor = seek_latest(catalog, tensor, filter);
         trc_lookup_next_sample(catalog, tensor, filter, &cursor, &later);)
        if (sample->part == NULL || later.part->step.mode == sample->part->step.mode)
            *sample = later;
    return sample->part != NULL;
}

trc_status trc_lookup_sample(const trc_trial *trial, uint32_t tensor, trc_filter filter, trc_sample *sample,
                             trc_error *error) {
    trc_filter exact = filter;
    exact.worker = trc_lookup_first_worker(trial, tensor, filter);
    return exact.worker != TRC_NO_ID && trc_lookup_latest_sample(&trial->catalog, tensor, exact, sample)
               ? TRC_OK
               : explain_no_sample(trial, tensor, filter, error);
}

static bool is_in_any(const trc_catalog *catalog, uint32_t tensor, const trc_ids *parts) {
    for (size_t i = 0; i < parts->count; i++)
        if (trc_catalog_sample(catalog, tensor, &catalog->parts.items[parts->items[i]]).kinds != 0)
            return true;
    return false;
}

trc_status trc_lookup_tensor_names(const trc_trial *trial, trc_filter filter, trc_texts *names) {
    const trc_catalog *catalog = &trial->catalog;
    /* Finding a mode's step takes a walk over all the parts, which is not to be repeated for each tensor. */
    const bool has_step = filter.step != TRC_ANY_STEP;
    trc_ids parts = {0};
    trc_status status = TRC_OK;
    size_t cursor = 0;
    for (const trc_step_part *part;
         has_step && status == TRC_OK && (part = next_part(catalog, TRC_NO_ID, filter, &cursor)) != NULL;)
        status = TRC_ARRAY_ADD(&parts, (uint32_t)(part - catalog->parts.items));
    for (uint32_t tensor = 0; status == TRC_OK && tensor < catalog->tensors.count; tensor++) {
        trc_sample sample;
        if (has_step ? is_in_any(catalog, tensor, &parts)
                     : trc_lookup_next_sample(catalog, tensor, filter, &(size_t){0}, &sample))
            status = trc_texts_push(names, catalog->tensor_names.texts.items[tensor]);
    }
    free(parts.items);
    trc_texts_sort(names);
    return status;
}
