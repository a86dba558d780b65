#include "command/framework/numbers.h"

#include "base/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

trc_phrase trc_number_exact(double number) {
    trc_phrase phrase;
    trc_decimal_write(number, phrase.text);
    return phrase;
}

/* The number d.ddd times ten to the `exponent`. */
typedef struct {
    char digits[64];
    int count, exponent;
} scientific;

/* Whatever the locale's decimal point is. `text` is of a number above 0. */
static scientific scientific_of(const char *text) {
    scientific number = {.exponent = -1};
    bool is_fraction = false;
    for (; *text != '\0' && *text != 'e'; text++) {
        const bool is_digit = *text >= '0' && *text <= '9';
        is_fraction |= !is_digit;
        if (is_digit && (*text != '0' || number.count > 0)) {
            number.digits[number.count++] = *text;
            number.exponent += !is_fraction;
        } else if (is_digit) {
            number.exponent -= is_fraction;
        }
    }
    number.exponent += *text == 'e' ? (int)strtol(text + 1, NULL, 10) : 0;
    return number;
}

/* A tie goes up, where printf's would go to an even digit. */
static scientific round_to(double magnitude, size_t digits) {
    scientific number = scientific_of(trc_number_exact(magnitude).text);
    if (strlen(number.digits) > digits &&
        number.digits[digits] == '5') { /* the double may lie just below that */
        char exact[64];
        snprintf(exact, sizeof exact, "%.40e", magnitude);
        number = scientific_of(exact);
    }
    const bool goes_up = strlen(number.digits) > digits && number.digits[digits] >= '5';
    number.count = 0;
    for (size_t at = 0; at < digits && number.digits[at] != '\0'; at++)
        if (number.digits[at] != (goes_up ? '9' : '0'))
            number.count = (int)at + 1;
    if (number.count == 0)
        return (scientific){"1", 1, number.exponent + 1};
    number.digits[number.count - 1] = (char)(number.digits[number.count - 1] + goes_up);
    return number;
}

trc_phrase trc_number_rounded(double number, int digits) {
    if (!isfinite(number) || (number == trunc(number) && fabs(number) < 1e10))
        return trc_number_exact(number);
    const scientific rounded = round_to(fabs(number), (size_t)digits);
    const bool is_plain = rounded.exponent >= -4 && rounded.exponent < digits;
    const int last_whole = is_plain ? rounded.exponent : 0;
    trc_phrase phrase = {"-"};
    char *end = phrase.text + (number < 0);
    for (int at = last_whole < 0 ? last_whole : 0; at < rounded.count || at <= last_whole; at++) {
        if (at == last_whole + 1)
            *end++ = '.';
        *end++ = (char)(at >= 0 && at < rounded.count ? rounded.digits[at] : '0');
    }
    if (!is_plain)
        snprintf(end, TRC_DECIMAL_SIZE, "e%+d", rounded.exponent);
    return phrase;
}

trc_phrase trc_number_counted(uint64_t count, const char *noun) {
    char digits[TRC_DECIMAL_SIZE];
    trc_phrase phrase = {""};
    size_t size = 0;
    for (int at = 0, length = snprintf(digits, sizeof digits, "%" PRIu64, count); at < length; at++) {
        if (at > 0 && (length - at) % 3 == 0)
            phrase.text[size++] = ',';
        phrase.text[size++] = digits[at];
    }
    if (noun != NULL)
        snprintf(phrase.text + size, sizeof phrase.text - size, " %s%s", noun, count == 1 ? "" : "s");
    return phrase;
}

void trc_prose_add_shape(trc_prose *prose, const cJSON *shape) {
    if (cJSON_GetArraySize(shape) == 0) {
        trc_prose_add(prose, "%s", cJSON_IsArray(shape) ? "scalar" : "-");
        return;
    }
    for (const cJSON *size = shape->child; size != NULL; size = size->next)
        trc_prose_add(prose, "%s%s", size == shape->child ? "[" : ", ",
                      trc_number_exact(size->valuedouble).text);
    trc_prose_add(prose, "]");
}
