/* What a rule is. Each has a file in check/rules/, and a line in the table there. Its texts are also
 * the manual's: `node scripts/rule-reference.js` writes docs/reference/rules.md from them. */
#ifndef TRC_RULE_H
#define TRC_RULE_H

#include "base/json.h"

#include <math.h>

typedef struct trc_job trc_job;

typedef enum {
    TRC_NUMBER,
    TRC_NON_NEGATIVE_NUMBER,
    TRC_WHOLE_NUMBER,
    TRC_POSITIVE_WHOLE_NUMBER,
    TRC_FLAG,
    TRC_WORD,
    TRC_NUMBERS,
    TRC_WORDS,
    TRC_PATTERNS,
} trc_parameter_kind;

#define TRC_UNSET ((double)NAN)

typedef struct {
    const char *name;
    trc_parameter_kind kind;
    double fallback; /* of a number */
    const char *meaning;
    const char *const *choices; /* of a word, ending with NULL; or NULL for any */
} trc_parameter;

typedef enum { TRC_BY_DEFAULT, TRC_ON_REQUEST, TRC_GIVEN_A_BASELINE, TRC_WHEN_FOLLOWING } trc_occasion;

typedef struct {
    const char *name;
    const char *trouble; /* completes "9 of 40 runs ..." and "1 of 40 runs ..." */
    const char *summary; /* completes "It fires when ..." */
    const char *why;     /* why that matters */
    const char
        *condition;     /* exactly when it fires, with `parameters` marked; later lines are a list's items */
    const char *needs;  /* what to record, as a sentence */
    const char *advice; /* what to try, as a sentence */
    bool is_fact;       /* and so an error, where a heuristic is a warning */
    bool is_announced;  /* watch judges it while the job runs, and prints what it finds */
    const char *const *symptoms; /* the rules that may fire because of it; it ends with NULL, or is NULL */
    trc_occasion occasion;
    const trc_parameter *parameters; /* its own, ending with one that has no name; or NULL */

    const char *const
        *members; /* that all its findings have, if only as null; it ends with NULL, or is NULL */

    /* The tensors that it takes unless the user chooses. NULL if there is no such choice. */
    bool (*suits)(const trc_job *job, uint32_t tensor);
    const char *pattern_parameter; /* SageMaker's name for tensor_regex, where that differs */
    bool is_by_tensor;             /* it has a job for each tensor, and not one in all */
    bool reads_values;             /* so few of its jobs read at once */
    bool needs_baseline;
    bool is_essential; /* a report that lacks it does not say "Passed" */
    trc_status (*examine)(trc_job *job);
} trc_rule;

#define TRC_SYMPTOMS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TRC_POOR_LEARNING "LossAtChance", "LossNotDecreasing", "WeightUpdateRatio"
#define TRC_INSTABILITY "Divergence", "LossSpike", "GradNormSpike", "OverflowRisk"

/* Causes come before their symptoms, and a report keeps this order. It ends with NULL. */
extern const trc_rule *const trc_rules[];

/* NULL if there is none. Case and underscores do not matter. */
const trc_rule *trc_rule_find(const char *name);

/* The same, but it fails with a suggestion. */
trc_status trc_rule_require(const char *name, const trc_rule **rule, trc_error *error);

/* Its own parameters, and then those that rules share. NULL past the last. */
const trc_parameter *trc_rule_parameter(const trc_rule *rule, size_t index);

/* A config file's keys, but for "rules". The last has no name. */
extern const trc_parameter trc_config_keys[];

/* Adds "rules": each one's name, definition and parameters, for people. */
void trc_rules_describe(trc_json *json);

/* Makes the document the JSON schema of a config file. */
void trc_rules_add_schema(trc_json *json);

#endif
