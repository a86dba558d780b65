#include "check/engine/parameters.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Cuts the text. */
static char *trimmed(char *text) {
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && (end[-1] == ' ' || end[-1] == '\t');)
        *--end = '\0';
    return text;
}

/* The next comma that is neither escaped nor inside a pattern's brackets; or the end. */
static char *next_separator(char *at) {
    int depth = 0;
    bool is_in_class = false;
    for (; *at != '\0' && (*at != ',' || depth > 0 || is_in_class); at++) {
        if (*at == '\\' && at[1] != '\0')
            at++;
        else if (is_in_class || *at == '[')
            is_in_class = *at != ']';
        else
            depth += (strchr("{(", *at) != NULL) - (strchr("})", *at) != NULL);
    }
    return at;
}

/* Cuts off the text up to the next separator. NULL at the end. */
static char *next_item(char **rest) {
    char *item = *rest;
    if (item == NULL)
        return NULL;
    char *at = next_separator(item);
    *rest = *at == ',' ? at + 1 : NULL;
    *at = '\0';
    return trimmed(item);
}

/* By hand, since strtod goes by the locale. */
static bool read_number(trc_json *json, const cJSON *given, double *number) {
    *number = cJSON_IsNumber(given) ? given->valuedouble : (double)NAN;
    const char *text = cJSON_GetStringValue(given);
    if (text == NULL || strlen(text) > 60)
        return isfinite(*number);
    char digits[64] = "0";
    const bool lacks_zero = text[0] == '.';
    memcpy(digits + lacks_zero, text, strlen(text) + 1);
    cJSON *parsed = NULL;
    size_t fault = 0;
    json->failed |= trc_json_parse_value(trc_span_of_text(digits), &parsed, &fault) == TRC_NO_MEMORY;
    *number = cJSON_IsNumber(parsed) ? parsed->valuedouble : (double)NAN;
    cJSON_Delete(parsed);
    return isfinite(*number);
}

static bool take_flag(trc_json *json, cJSON *parent, const char *key, const cJSON *given) {
    const char *text = cJSON_IsString(given) ? given->valuestring : "";
    const bool is_true = cJSON_IsTrue(given) || trc_text_is_alike(text, "true");
    trc_json_add_bool(json, parent, key, is_true);
    return is_true || cJSON_IsFalse(given) || trc_text_is_alike(text, "false");
}

static bool take_word(trc_json *json, cJSON *parent, const char *key, const trc_parameter *parameter,
                      const char *word) {
    const char *const *choice = parameter->choices;
    while (word != NULL && choice != NULL && *choice != NULL && !trc_text_is_alike(*choice, word))
        choice++;
    word = word != NULL && choice != NULL ? *choice : word;
    trc_json_add_text_copy(json, parent, key, word);
    return word != NULL;
}

static bool take_one(trc_json *json, cJSON *parent, const char *key, const trc_parameter *parameter,
                     const cJSON *given) {
    const trc_parameter_kind kind = parameter->kind;
    if (kind == TRC_FLAG)
        return take_flag(json, parent, key, given);
    if (kind == TRC_WORD || kind == TRC_WORDS || kind == TRC_PATTERNS)
        return take_word(json, parent, key, parameter, cJSON_GetStringValue(given));
    double number = 0;
    const bool is_number = read_number(json, given, &number);
    trc_json_add_number(json, parent, key, number);
    const bool is_whole =
        number == floor(number) && number >= (kind == TRC_POSITIVE_WHOLE_NUMBER) && number <= 1e15;
    if (kind == TRC_NON_NEGATIVE_NUMBER)
        return is_number && number >= 0;
    return is_number && (is_whole || kind == TRC_NUMBER || kind == TRC_NUMBERS);
}

static cJSON text_item(char *text) {
    return (cJSON){.type = cJSON_String, .valuestring = text};
}

/* `text` is a copy of what was given, if that is a string. */
static bool take(trc_json *json, cJSON *object, const trc_parameter *parameter, const cJSON *given,
                 char *text) {
    cJSON item = text != NULL ? text_item(text = trimmed(text)) : *given;
    if (cJSON_IsNull(given) || (text != NULL && (*text == '\0' || strcmp(text, "None") == 0)))
        return true;
    if (parameter->kind < TRC_NUMBERS)
        return take_one(json, object, parameter->name, parameter, &item);
    cJSON *list = trc_json_add_array(json, object, parameter->name);
    if (text == NULL && !cJSON_IsArray(given))
        return take_one(json, list, NULL, parameter, given);
    bool is_valid = true;
    for (const cJSON *each = given->child; each != NULL; each = each->next)
        is_valid = is_valid && take_one(json, list, NULL, parameter, each);
    while ((item = text_item(next_item(&text))).valuestring != NULL)
        is_valid = is_valid && (*item.valuestring == '\0' || take_one(json, list, NULL, parameter, &item));
    return is_valid;
}

trc_status trc_parameter_take(trc_json *json, cJSON *object, const trc_parameter *parameter,
                              const cJSON *given, trc_error *error) {
    static const char *const kinds[] = {"a number",
                                        "a number, 0 or more",
                                        "a whole number, 0 or more",
                                        "a whole number, 1 or more",
                                        "true or false",
                                        "a string",
                                        "one number or several",
                                        "one string or several",
                                        "one pattern or several"};
    if (trc_json_member(object, parameter->name) != NULL)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "\"%s\" is given twice. Keep one.", parameter->name);
    char *text = cJSON_IsString(given) ? trc_text_copy(given->valuestring) : NULL;
    if (cJSON_IsString(given) && text == NULL)
        return TRC_NO_MEMORY;
    const bool is_valid = take(json, object, parameter, given, text);
    free(text);
    if (is_valid || json->failed)
        return is_valid ? TRC_OK : TRC_NO_MEMORY;
    trc_error_set(error, "\"%s\" must be %s", parameter->name,
                  parameter->choices != NULL ? "one of" : kinds[parameter->kind]);
    for (size_t i = 0; parameter->choices != NULL && parameter->choices[i] != NULL; i++)
        trc_error_append(error, "%s %s", i > 0 ? "," : "", parameter->choices[i]);
    char *shown = cJSON_PrintUnformatted(given);
    trc_error_append(error, ", and is %s.", shown != NULL ? shown : "not");
    cJSON_free(shown);
    return TRC_BAD_ARGUMENT;
}

static trc_status take_named(trc_json *json, cJSON *object, const trc_rule *rule, const char *key,
                             const cJSON *given, trc_error *error) {
    trc_nearest nearest = {.wanted = key};
    const trc_parameter *parameter = NULL;
    for (size_t i = 0; (parameter = trc_rule_parameter(rule, i)) != NULL; i++) {
        if (trc_text_is_alike(parameter->name, key))
            return trc_parameter_take(json, object, parameter, given, error);
        trc_nearest_consider(&nearest, parameter->name);
    }
    return TRC_FAIL(error, TRC_BAD_ARGUMENT, "there is no parameter \"%s\". Is it \"%s\"?", key,
                    nearest.found);
}

trc_status trc_parameters_take(trc_json *json, cJSON *object, const trc_rule *rule, const cJSON *given,
                               trc_error *error) {
    if (!cJSON_IsObject(given))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "its parameters must be an object in braces, or true or false.");
    for (const cJSON *member = given->child; member != NULL; member = member->next)
        TRC_TRY(take_named(json, object, rule, member->string, member, error));
    return TRC_OK;
}

static bool starts_with_key(const char *text) {
    const size_t size = strspn(text, " _-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return size > 0 && text[size] == '=';
}

static trc_status parse_pairs(trc_json *json, cJSON *object, const trc_rule *rule, char *rest,
                              trc_error *error) {
    while (*rest != '\0') {
        if (!starts_with_key(rest))
            return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                            "\"%s\" has no value. Write parameters as key=value,key=value.", rest);
        char *key = rest;
        char *value = strchr(key, '=');
        *value++ = '\0';
        for (rest = next_separator(value); *rest != '\0' && !starts_with_key(rest + 1);)
            rest = next_separator(rest + 1);
        if (*rest != '\0')
            *rest++ = '\0';
        const cJSON given = text_item(value);
        TRC_TRY(take_named(json, object, rule, trimmed(key), &given, error));
    }
    return TRC_OK;
}

trc_status trc_parameters_parse(trc_json *json, cJSON *object, const trc_rule *rule, const char *text,
                                trc_error *error) {
    char *copy = trc_text_copy(text);
    const trc_status status = copy != NULL ? parse_pairs(json, object, rule, copy, error) : TRC_NO_MEMORY;
    free(copy);
    return status;
}
