#include "check/report/report.h"

#include "check/engine/rule.h"
#include "check/report/symptoms.h"

#include <stdlib.h>

trc_standing trc_report_standing(const cJSON *report) {
    trc_standing worst = TRC_PASSES;
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next) {
        const trc_standing standing = trc_result_standing(result, trc_json_member_is_true(report, "strict"));
        worst = standing < worst ? standing : worst;
    }
    return worst;
}

int trc_report_exit_status(const cJSON *report) {
    return trc_json_member(report, "status")->valueint;
}

void trc_report_add_verdict(trc_json *json, trc_standing worst, const trc_prose *details) {
    static const char *const verdicts[] = {"Failed", "No verdict", "Worth a look", "Incomplete", "Passed"};
    const int status = worst == TRC_FAILS ? 1 : 2 * (worst == TRC_LACKS_VERDICT);
    trc_prose summary = {0};
    trc_prose_add(&summary, "%s: %s.", verdicts[worst], trc_prose_text(details));
    trc_json_add_bool(json, json->root, "ok", status == 0);
    trc_json_add_number(json, json->root, "status", status);
    trc_json_add_text_copy(json, json->root, "summary", trc_prose_text(&summary));
    json->failed |= summary.failed || details->failed;
    free(summary.bytes.items);
}

static void add_summary(trc_json *json, const size_t counts[TRC_STANDINGS], trc_standing worst) {
    trc_prose summary = {0};
    if (counts[TRC_FAILS] > 0)
        trc_prose_add(&summary, "%s, ", trc_counted(counts[TRC_FAILS], "error").text);
    if (counts[TRC_WARNS] > 0)
        trc_prose_add(&summary, "%s, ", trc_counted(counts[TRC_WARNS], "warning").text);
    if (counts[TRC_LACKS_VERDICT] > 0)
        trc_prose_add(&summary, "%s not evaluated, ", trc_counted(counts[TRC_LACKS_VERDICT], "rule").text);
    if (counts[TRC_LEAVES_OPEN] > 0)
        trc_prose_add(&summary, "%s on the loss's trend not evaluated, ",
                      trc_counted(counts[TRC_LEAVES_OPEN], "rule").text);
    trc_prose_add(&summary, "%s passed", trc_counted(counts[TRC_PASSES], "rule").text);
    trc_report_add_verdict(json, worst, &summary);
    free(summary.bytes.items);
}

/* Where it comes among the results. A default rule that was not evaluated comes last, essential or not. */
static trc_standing rank_of(const cJSON *result) {
    const trc_standing standing = trc_result_standing(result, false);
    return standing == TRC_LEAVES_OPEN ? TRC_DOES_NOT_APPLY : standing;
}

typedef struct {
    const cJSON *result;
    trc_standing rank;
    size_t rule, arrival;
} placed_result;

static int compare_places(const void *left, const void *right) {
    const placed_result *a = left;
    const placed_result *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->rule != b->rule)
        return a->rule < b->rule ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static trc_status add_in_order(trc_json *json, cJSON *ordered, const cJSON *first) {
    TRC_ARRAY(placed_result) places = {0};
    trc_status status = TRC_OK;
    for (const cJSON *result = first; status == TRC_OK && result != NULL; result = result->next) {
        /* The table's last entry is NULL, as is the rule of a result that is a user's own. */
        const trc_rule *rule = trc_rule_find(trc_report_text(result, "rule"));
        placed_result place = {result, rank_of(result), 0, places.count};
        while (trc_rules[place.rule] != rule)
            place.rule++;
        status = TRC_ARRAY_ADD(&places, place);
    }
    if (places.count > 1)
        qsort(places.items, places.count, sizeof *places.items, compare_places);
    for (size_t i = 0; i < places.count; i++)
        trc_json_add_copy(json, ordered, NULL, places.items[i].result);
    free(places.items);
    return status;
}

void trc_report_make(trc_json *json, const char *location, const cJSON *results, bool is_strict) {
    const cJSON *first = results != NULL ? results->child : NULL;
    size_t counts[TRC_STANDINGS] = {0};
    trc_standing worst = TRC_PASSES;
    for (const cJSON *result = first; result != NULL; result = result->next) {
        counts[trc_result_standing(result, false)]++;
        const trc_standing standing = trc_result_standing(result, is_strict);
        worst = standing < worst ? standing : worst;
    }
    add_summary(json, counts, worst);
    trc_json_add_text(json, json->root, "trial", location);
    trc_json_add_bool(json, json->root, "strict", is_strict);
    cJSON *ordered = trc_json_add_array(json, json->root, "results");
    json->failed |= add_in_order(json, ordered, first) != TRC_OK;
    trc_group_symptoms(json, ordered);
}
