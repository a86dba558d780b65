#include "load/smdebug/settings_loader.h"

#include "base/text.h"

/* A job writes its settings before its first step begins an attempt, which it may not live to do. */
static bool is_shown(const trc_trial *trial, const trc_job_settings *settings) {
    const trc_worker_digest *digest = trc_loaded_digest_find(&trial->digest, settings->worker);
    if (trial->attempts_shown > 0 && settings->attempt >= trial->attempts_shown)
        return false;
    return digest == NULL || digest->journal.manifest.indexed ||
           settings->attempt <= (int64_t)digest->journal.manifest.restarts.count;
}

/* The first worker's, of its latest attempt that has any. */
static const trc_job_settings *choose(const trc_trial *trial) {
    const trc_settings_list *list = &trial->collections.job_settings;
    const trc_job_settings *chosen = NULL;
    for (size_t i = 0; i < list->count; i++)
        if (is_shown(trial, &list->items[i]) &&
            (chosen == NULL || trc_text_compare(list->items[i].worker, chosen->worker) <= 0))
            chosen = &list->items[i];
    return chosen;
}

static trc_status take(trc_metadata *metadata, const cJSON *settings) {
    trc_json *environment = &metadata->environment;
    *environment = trc_json_begin();
    for (const cJSON *each = trc_json_first(settings, "environment"); each != NULL; each = each->next)
        if (each->string != NULL && cJSON_IsString(each))
            trc_json_add_named(environment, environment->root, each->string, cJSON_Duplicate(each, false));
    if (environment->failed)
        return TRC_NO_MEMORY;
    return trc_metadata_merge_hyperparameters(metadata, trc_json_member(settings, "hyperparameters"));
}

trc_status trc_settings_load(trc_trial *trial) {
    const trc_job_settings *chosen = choose(trial);
    if (chosen == NULL)
        return TRC_OK;
    const trc_span text = trc_span_of_text(chosen->text);
    const uint32_t mark = trc_crc32c_extend(&trial->crc, 0, text.bytes, text.size);
    if (trial->metadata.environment.root != NULL && mark == trial->collections.shown_settings_mark)
        return TRC_OK;
    trial->collections.shown_settings_mark = mark;
    trc_metadata_release(&trial->metadata); /* which in this format holds nothing else */
    trial->metadata = (trc_metadata){0};
    cJSON *settings = NULL;
    trc_error cause;
    trc_status status = trc_json_parse(text.bytes, text.size, &settings, &cause);
    if (status == TRC_DAMAGED)
        return trc_problems_note(&trial->problems, trc_path_of_collections(chosen->worker).text, 1,
                                 "its settings are not valid JSON", "Copy it from where the job wrote it.");
    if (status == TRC_OK)
        status = take(&trial->metadata, settings);
    cJSON_Delete(settings);
    return status;
}
