/* A run's check, as a report may tell it: without the sender's paths, or figures that give data away. */
#ifndef TRC_PACK_FINDINGS_H
#define TRC_PACK_FINDINGS_H

#include "base/prose.h"
#include "command/check/options.h"
#include "command/pack/copy.h"

/* `run` is open on copy->original, and calls the run by its name from here on. */
trc_status trc_findings_make(const trc_run_copy *copy, trc_reader *run, const trc_check_options *options,
                             trc_json *report);

typedef enum {
    TRC_WHOLE_REPORT,
    TRC_BRIEF_REPORT, /* without the rules that merely did not apply, or findings after a rule's third */
    TRC_REPORT_FORMS,
} trc_report_form;

void trc_findings_shorten(cJSON *report, trc_report_form form);

/* Adds `text`, with `name` in the place of `location` if that is a path or an address. */
void trc_prose_add_without(trc_prose *prose, const char *text, const char *location, const char *name);

#endif
