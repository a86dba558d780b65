#include "load/excerpt/loader.h"

#include "load/excerpt/records.h"
#include "load/log/loader.h"
#include "load/log/verify.h"

#include <string.h>

static trc_match match(const char *folder, const trc_reply *listing) {
    (void)folder;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        if (strcmp(name, TRC_EXCERPT_FILE) == 0)
            return TRC_WEAK_MATCH;
    return TRC_NO_MATCH;
}

static trc_status take_listing(trc_log_load *load, const trc_reply *listing) {
    return match("", listing) != TRC_NO_MATCH ? trc_log_load_add_file(load, TRC_EXCERPT_FILE, 0) : TRC_OK;
}

static trc_status take(trc_log_load *load, const trc_log_record *record, trc_error *phrase) {
    return trc_excerpt_take(load->query.trial, record, phrase);
}

static trc_status do_nothing(trc_log_load *load) {
    (void)load;
    return TRC_OK;
}

static void release_nothing(trc_log_load *load) {
    (void)load;
}

static const trc_log_format format = {
    .loader = &trc_excerpt_loader,
    .load_size = sizeof(trc_log_load),
    .state_size = sizeof(trc_log),
    .free_state = trc_log_free,
    .is_resumable = true,
    .take_listing = take_listing,
    .begin = do_nothing,
    .take = take,
    .finish = do_nothing,
    .release = release_nothing,
};

static trc_status load(trc_trial *trial, trc_load_options options, const trc_reply *listing,
                       trc_query **query) {
    return trc_log_load_start(&format, trial, options, listing, query);
}

static const trc_run_traits traits = {.noun = "excerpt", .if_no_steps = "Open the run itself."};

const trc_loader trc_excerpt_loader = {
    .name = "tensorboard", /* which it is shown as */
    .traits = &traits,
    .match = match,
    .load = load,
    .fingerprint = trc_log_fingerprint,
    .verify = trc_log_verify,
    .add_info = trc_log_add_info,
};
