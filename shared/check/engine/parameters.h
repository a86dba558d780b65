/* Parameters as people type them: in any case, numbers as strings, and lists with commas. */
#ifndef TRC_PARAMETERS_H
#define TRC_PARAMETERS_H

#include "check/engine/rule.h"

/* Adds the value to `object`, under the parameter's name and in its proper type. null and "" add nothing. */
trc_status trc_parameter_take(trc_json *json, cJSON *object, const trc_parameter *parameter,
                              const cJSON *given, trc_error *error);

/* Does that for each member of `given`, or fails at one that the rule does not have. */
trc_status trc_parameters_take(trc_json *json, cJSON *object, const trc_rule *rule, const cJSON *given,
                               trc_error *error);

/* From "key=value,key=value". What has no key of its own goes on with the value before it. */
trc_status trc_parameters_parse(trc_json *json, cJSON *object, const trc_rule *rule, const char *text,
                                trc_error *error);

#endif
