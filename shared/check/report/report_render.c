#include "check/report/report.h"

#include <string.h>

trc_status trc_report_render(const cJSON *report, const char *format, trc_prose *out, trc_error *error) {
    if (!cJSON_IsArray(trc_json_member(report, "results")) && !cJSON_IsArray(trc_json_member(report, "runs")))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "That is not a check's report.");
    if (strcmp(format, "text") == 0)
        trc_report_as_text(report, out);
    else if (strcmp(format, "markdown") == 0)
        trc_report_as_markdown(report, out);
    else if (strcmp(format, "junit") == 0)
        trc_report_as_junit(report, out);
    else
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "The format must be text, json, junit or markdown.");
    return out->failed ? TRC_NO_MEMORY : TRC_OK;
}
