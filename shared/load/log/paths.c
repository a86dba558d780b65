#include "load/log/paths.h"

#include "base/text.h"
#include "format/paths.h"

#include <string.h>

enum { STEP_DIGITS = 12 };

/* As sync tools and browsers name a copy that is under way, and SageMaker its markers. */
bool trc_is_temporary_name(const char *name) {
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
    return strstr(name, "tfevents") != NULL && !trc_is_temporary_name(name) &&
           !(is_step_folder(folder) && trc_parse_step_file(name, TRC_EVENTS_SUFFIX, &step, &worker));
}
