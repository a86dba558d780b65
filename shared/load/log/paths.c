#include "load/log/paths.h"

#include "base/text.h"
#include "format/paths.h"

#include <stdio.h>
#include <string.h>

enum { STEP_DIGITS = 12 };

/* As sync tools and browsers name a copy that is under way, and SageMaker its markers. */
static bool is_temporary(const char *name) {
    static const char *const suffixes[] = {"/",     "~",         ".tmp",        ".gstmp",
                                           ".part", ".partial",  ".crdownload", ".crc",
                                           ".md5",  "-uploaded", "-uploading"};
    for (size_t i = 0; i < TRC_COUNT_OF(suffixes); i++)
        if (trc_text_ends_with(name, suffixes[i]))
            return true;
    return name[0] == '.' || !trc_text_is_utf8(name);
}

static bool is_step_folder(const char *folder) {
    const size_t end = strlen(folder) - trc_text_ends_with(folder, "/");
    return end >= STEP_DIGITS && strspn(folder + end - STEP_DIGITS, "0123456789") == STEP_DIGITS;
}

bool trc_is_log_file(const char *folder, const char *name) {
    int64_t step = 0;
    trc_worker_name worker;
    return strstr(name, "tfevents") != NULL && !is_temporary(name) &&
           !(is_step_folder(folder) && trc_parse_step_file(name, TRC_EVENTS_SUFFIX, &step, &worker));
}

trc_dump_file trc_dump_file_named(const char *name) {
    static const char *const suffixes[TRC_NO_DUMP_FILE] = {
        ".metadata", ".source_files", ".stack_frames", ".graphs", ".execution", ".graph_execution_traces"};
    if (trc_text_after(name, "tfdbg_events") == NULL || is_temporary(name))
        return TRC_NO_DUMP_FILE;
    trc_dump_file file = 0;
    while (file < TRC_NO_DUMP_FILE && !trc_text_ends_with(name, suffixes[file]))
        file++;
    return file;
}

unsigned trc_rank_of_log_folder(const char *name) {
    static const char *const words[] = {"train", "validation", "valid", "val", "eval", "test"};
    char word[16];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(name, "/"), name);
    for (unsigned rank = 0; rank < TRC_COUNT_OF(words); rank++)
        if (strlen(word) == strlen(words[rank]) && trc_text_has(word, words[rank]))
            return rank;
    return TRC_NO_RANK;
}
