#include "check/report/report.h"

#include "base/json_text.h"

#include <string.h>

/* JSON leaves some controls as they are. Their escapes mean the same to a parser. */
static const char *keep_line_breaks(char character) {
    return character == '\n' ? "\n" : NULL;
}

static void as_json(const cJSON *report, trc_prose *out) {
    trc_prose text = {0};
    trc_prose_add_json(&text, report, true);
    trc_prose_add(&text, "\n");
    trc_prose_add_escaped(out, trc_prose_text(&text), keep_line_breaks);
    out->failed |= text.failed;
    trc_prose_release(&text);
}

trc_status trc_report_render(const cJSON *report, const char *format, trc_prose *out, trc_error *error) {
    if (!cJSON_IsArray(trc_json_member(report, "results")) && !cJSON_IsArray(trc_json_member(report, "runs")))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "That is not a check's report.");
    if (strcmp(format, "text") == 0)
        trc_report_as_text(report, out);
    else if (strcmp(format, "markdown") == 0)
        trc_report_as_markdown(report, out);
    else if (strcmp(format, "junit") == 0)
        trc_report_as_junit(report, out);
    else if (strcmp(format, "json") == 0)
        as_json(report, out);
    else
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "The format must be text, json, junit or markdown.");
    return out->failed ? TRC_NO_MEMORY : TRC_OK;
}
