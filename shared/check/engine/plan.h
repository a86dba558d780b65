/* From what a user asked for to the rules that are to run. */
#ifndef TRC_PLAN_CHECK_H
#define TRC_PLAN_CHECK_H

#include "catalog/trial.h"

/* `wishes` may have "rules", each "Name:key=value" or {"rule": name, key: value}; "config", a config file's
 * text or its object, and "configName"; and the flags "strict", "hasBaseline" and "follows".
 *
 * The plan has "strict", "baseline", and "rules", each {rule, parameters, requested, needsBaseline}. It also
 * has the rules' "patterns" and the "collectionPatterns", which the host is to seek in the "tensors". */
trc_status trc_check_plan(const trc_trial *trial, const cJSON *wishes, trc_json *plan, trc_error *error);

#endif
