#include "load/tensorboard/folders.h"

#include "base/text.h"
#include "fetch/listing.h"
#include "load/log/paths.h"

#include <stdio.h>
#include <string.h>

unsigned trc_rank_of_log_folder(const char *name) {
    static const char *const words[] = {"train", "validation", "valid", "val", "eval", "test"};
    char word[16];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(name, "/"), name);
    for (unsigned rank = 0; trc_text_ends_with(name, "/") && rank < TRC_COUNT_OF(words); rank++)
        if (strlen(word) == strlen(words[rank]) && trc_text_has(word, words[rank]))
            return rank;
    return TRC_NO_RANK;
}

trc_match trc_tensorboard_match(const char *folder, const trc_reply *listing) {
    trc_match match = TRC_NO_MATCH;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (trc_is_log_file(folder, name))
            return TRC_MATCH;
        if (trc_rank_of_log_folder(name) == TRC_TRAINING_RANK)
            match = TRC_WEAK_MATCH;
    }
    return match;
}

bool trc_tensorboard_belongs_above(const trc_runs *matches, size_t index) {
    const char *path = matches->paths.texts.items[index];
    const size_t parent_size = trc_parent_size(path);
    const unsigned rank = trc_rank_of_log_folder(path + parent_size);
    if (rank == TRC_NO_RANK || rank == TRC_TRAINING_RANK)
        return rank == TRC_TRAINING_RANK;
    bool has_training = false;
    for (size_t i = 0; i < matches->loaders.count; i++) {
        const char *other = matches->paths.texts.items[i];
        if (matches->loaders.items[i] != matches->loaders.items[index] ||
            strncmp(other, path, parent_size) != 0)
            continue;
        has_training |= rank == TRC_ESTIMATOR_RANK && other[parent_size] == '\0';
        const unsigned other_rank =
            trc_parent_size(other) == parent_size ? trc_rank_of_log_folder(other + parent_size) : TRC_NO_RANK;
        if (other_rank != TRC_TRAINING_RANK && other_rank < rank)
            return false;
        has_training |= other_rank == TRC_TRAINING_RANK;
    }
    return has_training;
}
