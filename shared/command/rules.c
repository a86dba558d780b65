/* trialscope rules */
#include "check/engine/rule.h"
#include "command/framework/options.h"
#include "command/framework/output.h"

#include <string.h>

static void list(trc_command *command, const cJSON *rules) {
    TRC_SCOPED(trc_text_table) table = {0};
    for (const cJSON *rule = rules->child; rule != NULL; rule = rule->next)
        TRC_TEXT_TABLE_ROW(&table, trc_json_member_text(rule, "name"), trc_json_member_text(rule, "level"),
                           trc_json_member_text(rule, "runs"), trc_json_member_text(rule, "firesWhen"));
    trc_print_table(command, &table, TRC_ALIGN_LEFT);
}

static void add_parameter(trc_text_table *table, const cJSON *parameter) {
    TRC_SCOPED(trc_prose) fallback = {0};
    if (trc_json_member(parameter, "default") != NULL)
        trc_prose_add_json(&fallback, trc_json_member(parameter, "default"), false);
    TRC_SCOPED(trc_prose) meaning = {0};
    trc_prose_add(&meaning, "%s", trc_json_member_text(parameter, "description"));
    const cJSON *first = trc_json_first(parameter, "enum");
    for (const cJSON *choice = first; choice != NULL; choice = choice->next)
        trc_prose_add(&meaning, "%s%s%s", choice == first ? " (" : ", ", choice->valuestring,
                      choice->next == NULL ? ")" : "");
    trc_text_table_add(table, "  %s", parameter->string);
    TRC_TEXT_TABLE_ROW(table, trc_prose_text(&fallback), trc_prose_text(&meaning));
}

static void describe(trc_command *command, const trc_rule *rule, const cJSON *description) {
    TRC_SCOPED(trc_prose) text = {0};
    trc_prose_add(&text, "%s is %s, and runs %s.\nIt fires when %s.\n%s\n\nCondition: %s\n\nTry: %s\n%s\n\n",
                  rule->name, rule->is_fact ? "an error" : "a warning",
                  trc_json_member_text(description, "runs"), rule->summary, rule->why, rule->condition,
                  rule->advice, rule->needs);
    trc_print_prose(command, &text);
    TRC_SCOPED(trc_text_table) table = {0};
    for (const cJSON *each = trc_json_first(description, "parameters"); each != NULL; each = each->next)
        add_parameter(&table, each);
    trc_print_table(command, &table, TRC_ALIGN_LEFT);
}

static trc_status rules(trc_command *command) {
    const bool wants_schema = trc_given_flag(command, "schema");
    TRC_SCOPED(trc_json) json = trc_json_begin();
    (wants_schema ? trc_rules_add_schema : trc_rules_describe)(&json);
    if (json.failed)
        return TRC_NO_MEMORY;
    const cJSON *shown = wants_schema ? json.root : trc_json_member(json.root, "rules");
    const trc_rule *rule = NULL;
    if (!wants_schema && trc_given(command, "name") != NULL) {
        TRC_TRY(trc_rule_require(trc_given_text(command, "name"), &rule, &command->error));
        for (shown = shown->child; strcmp(trc_json_member_text(shown, "name"), rule->name) != 0;)
            shown = shown->next;
    }
    if (wants_schema || trc_given_flag(command, "json"))
        trc_print_json(command, shown);
    else if (rule != NULL)
        describe(command, rule, shown);
    else
        list(command, shown);
    return TRC_OK;
}

static const trc_option options[] = {
    {"[name]", "a rule", .kind = TRC_OPTION_TEXT},
    TRC_JSON_OPTION,
    {"--schema", "print the JSON schema of a config file", .kind = TRC_OPTION_FLAG},
    {0},
};

const trc_subcommand trc_rules_subcommand = {"rules", "list the rules of check, or show one's parameters",
                                             options, rules};
