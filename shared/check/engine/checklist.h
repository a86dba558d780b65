/* From a check's options to its checklist: the rules that are to run, each with its parameters. */
#ifndef TRC_CHECKLIST_H
#define TRC_CHECKLIST_H

#include "base/json.h"

/* `options` may have "rules", each "Name:key=value" or {"rule": name, key: value}; "config", a config file's
 * text or its object, and "configName"; and the flags "strict", "hasBaseline" and "follow".
 *
 * The checklist has "strict"; "rules", each {rule, requested, parameters}; and all their "patterns". A rule
 * that compares two runs also has a "baseline": a location, or true for the one that the caller has. */
trc_status trc_checklist_make(const cJSON *options, trc_json *checklist, trc_error *error);

#endif
