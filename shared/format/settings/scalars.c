#include "format/settings/scalars.h"

#include "base/decimal.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

/* A longer integer may be a seed that a double would round, and a longer exponent a hash such as 12e4567. */
enum { LONGEST_NUMBER = 40, MOST_WHOLE_DIGITS = 15, MOST_EXPONENT_DIGITS = 2 };

typedef struct {
    const char *whole, *fraction; /* they point at digits, if there are any */
    size_t whole_size, fraction_size;
    bool has_point, has_exponent;
} decimal;

static bool split_decimal(const char *text, decimal *parts) {
    *parts = (decimal){.whole = text + (*text == '-' || *text == '+')};
    parts->whole_size = strspn(parts->whole, DIGITS);
    parts->has_point = parts->whole[parts->whole_size] == '.';
    parts->fraction = parts->whole + parts->whole_size + parts->has_point;
    parts->fraction_size = strspn(parts->fraction, DIGITS);
    const char *rest = parts->fraction + parts->fraction_size;
    parts->has_exponent = *rest == 'e' || *rest == 'E';
    if (parts->has_exponent) {
        rest += 1 + (rest[1] == '-' || rest[1] == '+');
        const size_t size = strspn(rest, DIGITS);
        if (size == 0 || size > (size_t)MOST_EXPONENT_DIGITS + parts->has_point)
            return false;
        rest += size;
    }
    return *rest == '\0' && rest - text <= LONGEST_NUMBER && parts->whole_size + parts->fraction_size > 0 &&
           (parts->whole_size <= 1 || parts->whole[0] != '0') &&
           (parts->has_point || parts->whole_size <= MOST_WHOLE_DIGITS);
}

/* By way of cJSON, since strtod goes by the locale. */
static cJSON *create_number(const char *text, decimal parts) {
    char json[LONGEST_NUMBER + 3];
    snprintf(json, sizeof json, "%s%s%.*s", *text == '-' ? "-" : "", parts.whole_size == 0 ? "0" : "",
             LONGEST_NUMBER, parts.whole);
    cJSON *parsed = cJSON_Parse(json);
    cJSON *number = parsed != NULL ? trc_value_of_number(parsed->valuedouble) : NULL;
    cJSON_Delete(parsed);
    return number;
}

static bool is_among(const char *text, const char *words) {
    const size_t size = strlen(text);
    for (const char *word = words; *word != '\0'; word += strcspn(word, " ") + 1)
        if (strcspn(word, " ") == size && memcmp(word, text, size) == 0)
            return true;
    return false;
}

cJSON *trc_value_of_number(double number) {
    char text[TRC_DECIMAL_SIZE];
    if (isfinite(number))
        return cJSON_CreateNumber(number);
    trc_decimal_write(number, text);
    return cJSON_CreateString(text);
}

cJSON *trc_value_of_text(const char *text) {
    if (is_among(text, "True False true false "))
        return cJSON_CreateBool(text[1] == 'r');
    decimal parts;
    const bool is_number =
        split_decimal(text, &parts) && *text != '+' && parts.has_point == (parts.fraction_size > 0);
    /* Below 1 it is no version, but a rate that a script has padded. */
    const bool is_version = is_number && !parts.has_exponent && parts.fraction_size > 1 &&
                            parts.whole_size > 0 && parts.whole[0] != '0' &&
                            parts.fraction[parts.fraction_size - 1] == '0';
    return is_number && !is_version ? create_number(text, parts) : cJSON_CreateString(text);
}

cJSON *trc_value_of_plain_yaml(const char *text) {
    if (*text == '\0' || is_among(text, "~ null Null NULL "))
        return cJSON_CreateNull();
    if (is_among(text, "true True TRUE yes Yes YES on On ON "))
        return cJSON_CreateTrue();
    if (is_among(text, "false False FALSE no No NO off Off OFF "))
        return cJSON_CreateFalse();
    if (is_among(text + (*text == '-' || *text == '+'), ".inf .Inf .INF "))
        return trc_value_of_number(*text == '-' ? -INFINITY : INFINITY);
    if (is_among(text, ".nan .NaN .NAN "))
        return trc_value_of_number(NAN);
    /* People write 100_000, but 20240101_1200 is a name. */
    char bare[LONGEST_NUMBER + 2] = "";
    for (size_t at = 0, size = 0; text[at] != '\0' && size <= LONGEST_NUMBER; at++)
        if (text[at] != '_' || at == 0 || strspn(text + at + 1, DIGITS) != 3)
            bare[size++] = text[at];
    decimal parts;
    return split_decimal(bare, &parts) ? create_number(bare, parts) : cJSON_CreateString(text);
}
