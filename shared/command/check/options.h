/* The options that choose a check's rules, which `check` and `pack` share. */
#ifndef TRC_CHECK_OPTIONS_H
#define TRC_CHECK_OPTIONS_H

#include "command/framework/options.h"
#include "command/framework/source.h"

/* clang-format off */
#define TRC_RULE_OPTIONS                                                                                     \
    {"--rule <name[:key=value,...]>",                                                                        \
     "run only this rule, or those of a .js file; repeat for more, with \"defaults\" for the usual ones",    \
     .kind = TRC_OPTION_TEXTS},                                                                              \
    {"--config <file>", "a JSON file of rules and their parameters", .kind = TRC_OPTION_TEXT},               \
    {"--baseline <trial>", "also fail where the run parts from this one", .kind = TRC_OPTION_TEXT},          \
    {"--strict", "fail on warnings too", .kind = TRC_OPTION_FLAG}
/* clang-format on */

/* All zeros is the default rules. See check/engine/checklist.h. */
typedef struct {
    const cJSON *rules;
    const cJSON *rule_files; /* of JavaScript, which the host runs */
    const char *config, *config_name;
    const char *baseline;
    trc_source *baseline_source; /* if that is open already */
    bool is_strict, follows;

    /* What trc_check_options_read has made */
    trc_json lists;
    trc_bytes config_text;
} trc_check_options;

/* From TRC_RULE_OPTIONS and --follow. The caller releases `options` whatever this returns. */
trc_status trc_check_options_read(trc_command *command, trc_check_options *options);
void trc_check_options_release(trc_check_options *options);

#endif
