#include "load/tfdbg/loader.h"

#include "base/text.h"
#include "load/log/copy.h"
#include "load/log/loader.h"
#include "load/log/paths.h"
#include "load/log/verify.h"
#include "load/tfdbg/dump.h"

typedef struct {
    trc_log_load base;
    trc_names event_files; /* TensorBoard's, in the same folder */
    trc_dump *dump;        /* NULL if nothing is to be read */
} dump_load;

/* The place of the file's kind in the order in which they must be read; TRC_NO_ID if it is no dump's. */
static uint32_t kind_of_file(const char *name) {
    static const char *const suffixes[] = {".metadata", ".source_files", ".stack_frames",
                                           ".graphs",   ".execution",    ".graph_execution_traces"};
    if (trc_text_after(name, "tfdbg_events") == NULL || trc_is_temporary_name(name))
        return TRC_NO_ID;
    for (uint32_t kind = 0; kind < TRC_COUNT_OF(suffixes); kind++)
        if (trc_text_ends_with(name, suffixes[kind]))
            return kind;
    return TRC_NO_ID;
}

static trc_match match(const char *folder, const trc_reply *listing) {
    (void)folder;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        if (kind_of_file(name) != TRC_NO_ID)
            return TRC_MATCH;
    return TRC_NO_MATCH;
}

static trc_status take_listing(trc_log_load *load, const trc_reply *listing) {
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (kind_of_file(name) != TRC_NO_ID)
            TRC_TRY(trc_log_load_add_file(load, name, kind_of_file(name)));
        else if (trc_is_log_file(load->query.trial->location, name))
            TRC_TRY(trc_names_add(&((dump_load *)load)->event_files, name, NULL));
    }
    return TRC_OK;
}

static trc_status begin(trc_log_load *load) {
    dump_load *self = (dump_load *)load;
    for (size_t i = 0; i < self->event_files.texts.count; i++)
        TRC_TRY(trc_metadata_note_unshown(&load->query.trial->metadata, "TensorBoard files",
                                          self->event_files.texts.items[i]));
    if (load->known_count > 0)
        return TRC_OK;
    trc_dump_free(self->dump);
    self->dump = trc_dump_new(load->query.trial);
    return self->dump != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static trc_status take(trc_log_load *load, const trc_log_record *record, trc_error *phrase) {
    return trc_dump_take(((dump_load *)load)->dump, record, phrase);
}

static trc_status finish(trc_log_load *load) {
    trc_dump *dump = ((dump_load *)load)->dump;
    return dump != NULL ? trc_dump_finish(dump) : TRC_OK;
}

static void release(trc_log_load *load) {
    trc_names_release(&((dump_load *)load)->event_files);
    trc_dump_free(((dump_load *)load)->dump);
}

static const trc_log_format format = {
    .loader = &trc_tfdbg_loader,
    .load_size = sizeof(dump_load),
    .state_size = sizeof(trc_log),
    .free_state = trc_log_free,
    .is_resumable = false, /* its files interleave */
    .take_listing = take_listing,
    .begin = begin,
    .take = take,
    .finish = finish,
    .release = release,
};

static trc_status load(trc_trial *trial, trc_load_options options, const trc_reply *listing,
                       trc_query **query) {
    return trc_log_load_start(&format, trial, options, listing, query);
}

static trc_query *copy_without_data(trc_trial *trial, trc_store *store) {
    return trc_log_copy_query_new(trial, trc_filter_dump_event, store);
}

static const trc_run_traits traits = {
    .traces_ops = true,
    .noun = "dump",
    .if_no_steps = "See that the job flushes or closes its writer.",
    .how_to_keep_values = "To keep values, dump with tensor_debug_mode=\"FULL_TENSOR\".",
};

const trc_loader trc_tfdbg_loader = {
    .name = "tfdbg",
    .traits = &traits,
    .match = match,
    .load = load,
    .fingerprint = trc_log_fingerprint,
    .verify = trc_log_verify,
    .add_info = trc_log_add_info,
    .copy_holds =
        "ops, their places in the code and counts of NaN and infinities, and no values or source files",
    .copy_without_data = copy_without_data,
};
