#include "trial/lookup.h"

#include "base/text.h"
#include "trial/steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COMPARED_SIZE = 128 };

static char lower(char character) {
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

static size_t least(size_t a, size_t b) {
    return b < a ? b : a;
}

/* The fewest edits that make `wanted` a part of `name`, ignoring case: people mistype, and they abbreviate.
 */
static size_t edits_to_occur_in(const char *wanted, const char *name) {
    const size_t size = least(strlen(wanted), MAX_COMPARED_SIZE);
    size_t edits[MAX_COMPARED_SIZE + 1];
    for (size_t i = 0; i <= size; i++)
        edits[i] = i;
    size_t fewest = size;
    for (; *name != '\0'; name++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= size; i++) {
            const size_t by_substitution = diagonal + (lower(wanted[i - 1]) != lower(*name));
            diagonal = edits[i];
            edits[i] = least(by_substitution, least(edits[i], edits[i - 1]) + 1);
        }
        fewest = least(fewest, edits[size]);
    }
    return fewest;
}

static trc_status find_nearest_names(const trc_names *names, const char *wanted, trc_texts *nearest) {
    size_t fewest = least(strlen(wanted), MAX_COMPARED_SIZE) / 3;
    for (size_t id = 0; id < names->texts.count; id++) {
        const size_t edits = edits_to_occur_in(wanted, names->texts.items[id]);
        if (edits < fewest)
            nearest->count = 0;
        fewest = least(fewest, edits);
        if (edits == fewest)
            TRC_TRY(trc_texts_push(nearest, names->texts.items[id]));
    }
    trc_texts_sort(nearest);
    return TRC_OK;
}

trc_status trc_lookup_tensor(const trc_trial *trial, const char *name, uint32_t *tensor, trc_error *error) {
    *tensor = trc_names_find(&trial->catalog.tensor_names, name);
    if (*tensor != TRC_NO_ID)
        return TRC_OK;
    trc_texts nearest = {0};
    const trc_status status = find_nearest_names(&trial->catalog.tensor_names, name, &nearest);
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

static bool accepts(trc_filter filter, const trc_part *part) {
    return trc_step_is_in(part->step, filter.mode) &&
           (filter.step == TRC_ANY_STEP || trc_step_number(part->step, filter.mode) == filter.step) &&
           (filter.worker == TRC_NO_ID || part->worker == filter.worker);
}

bool trc_lookup_next_sample(const trc_catalog *catalog, uint32_t tensor, trc_filter filter, size_t *cursor,
                            trc_sample *sample) {
    const bool one_global_step = filter.mode == TRC_GLOBAL && filter.step != TRC_ANY_STEP;
    if (one_global_step && *cursor == 0)
        *cursor = trc_catalog_seek_sample(catalog, tensor, filter.step);
    while (trc_catalog_next_sample(catalog, tensor, cursor, sample)) {
        if (accepts(filter, sample->part))
            return true;
        if (one_global_step && sample->part->step.global > filter.step)
            break;
    }
    return false;
}

uint32_t trc_lookup_first_worker(const trc_trial *trial, uint32_t tensor, trc_filter filter) {
    char *const *names = trial->catalog.workers.texts.items;
    uint32_t first = TRC_NO_ID;
    trc_sample sample;
    for (size_t cursor = 0; trc_lookup_next_sample(&trial->catalog, tensor, filter, &cursor, &sample);) {
        const uint32_t worker = sample.part->worker;
        if (first == TRC_NO_ID || (worker != first && trc_text_compare(names[worker], names[first]) < 0))
            first = worker;
    }
    return first;
}

static trc_status explain_no_sample(const trc_trial *trial, uint32_t tensor, trc_filter filter,
                                    trc_error *error) {
    const trc_catalog *catalog = &trial->catalog;
    const char *mode = filter.mode == TRC_GLOBAL ? "global" : trc_mode_name(filter.mode);
    trc_error_set(error, "%s: \"%s\" was not recorded", trial->location,
                  catalog->tensor_names.texts.items[tensor]);
    if (filter.worker != TRC_NO_ID)
        trc_error_append(error, " by %s", catalog->workers.texts.items[filter.worker]);

    const int64_t wanted = filter.step;
    filter.step = TRC_ANY_STEP;
    int64_t before = -1;
    int64_t after = -1;
    trc_sample sample;
    for (size_t cursor = 0; trc_lookup_next_sample(catalog, tensor, filter, &cursor, &sample);) {
        const int64_t number = trc_step_number(sample.part->step, filter.mode);
        if (number < wanted && number > before)
            before = number;
        if (number > wanted && (after < 0 || number < after))
            after = number;
    }
    if (before < 0 && after < 0)
        trc_error_append(error, " at any %s step. Try another mode or worker.", mode);
    else if (before < 0 || after < 0)
        trc_error_append(error, " at %s step %" PRId64 ". The nearest step that has it is %" PRId64 ".", mode,
                         wanted, before < 0 ? after : before);
    else
        trc_error_append(
            error, " at %s step %" PRId64 ". The nearest steps that have it are %" PRId64 " and %" PRId64 ".",
            mode, wanted, before, after);
    return TRC_NOT_FOUND;
}

/* Turns a mode's step into the global step that it means. False if there is none. */
static bool resolve_step(const trc_trial *trial, trc_filter *filter) {
    trc_step step;
    if (filter->step == TRC_ANY_STEP)
        return true;
    if (!trc_steps_find(trial, filter->mode, filter->step, &step))
        return false;
    filter->mode = TRC_GLOBAL;
    filter->step = step.global;
    return true;
}

trc_status trc_lookup_sample(const trc_trial *trial, uint32_t tensor, trc_filter filter, trc_sample *sample,
                             trc_error *error) {
    trc_filter exact = filter;
    const bool exists = resolve_step(trial, &exact);
    exact.worker = exists ? trc_lookup_first_worker(trial, tensor, exact) : TRC_NO_ID;
    if (exact.worker == TRC_NO_ID)
        return explain_no_sample(trial, tensor, filter, error);
    trc_sample later;
    for (size_t cursor = 0; trc_lookup_next_sample(&trial->catalog, tensor, exact, &cursor, &later);)
        *sample = later;
    return TRC_OK;
}

trc_status trc_lookup_tensor_names(const trc_trial *trial, trc_filter filter, trc_texts *names) {
    const trc_catalog *catalog = &trial->catalog;
    if (!resolve_step(trial, &filter))
        return TRC_OK;
    for (uint32_t tensor = 0; tensor < catalog->tensors.count; tensor++) {
        size_t cursor = 0;
        trc_sample sample;
        if (trc_lookup_next_sample(catalog, tensor, filter, &cursor, &sample))
            TRC_TRY(trc_texts_push(names, catalog->tensor_names.texts.items[tensor]));
    }
    trc_texts_sort(names);
    return TRC_OK;
}
