#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

trc_span trc_span_of_text(const char *text) {
    return (trc_span){(const uint8_t *)text, strlen(text)};
}

char *trc_text_copy(const char *text) {
    const size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy != NULL ? memcpy(copy, text, size) : NULL;
}

const char *trc_text_after(const char *text, const char *prefix) {
    const size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool trc_text_ends_with(const char *text, const char *suffix) {
    const size_t text_size = strlen(text);
    const size_t suffix_size = strlen(suffix);
    return text_size >= suffix_size && strcmp(text + text_size - suffix_size, suffix) == 0;
}

size_t trc_text_decode(const char *text, uint32_t *point) {
    static const uint32_t least_by_extra_bytes[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    const unsigned extra = 1U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    *point &= 0x3FU >> extra;
    for (unsigned i = 1; i <= extra; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3FU);
    }
    const bool is_surrogate = *point >= 0xD800 && *point <= 0xDFFF;
    return *point < least_by_extra_bytes[extra] || *point > 0x10FFFF || is_surrogate ? 0 : 1 + extra;
}

bool trc_text_is_utf8(const char *text) {
    uint32_t point = 0;
    for (size_t size = 0; *text != '\0'; text += size) {
        size = trc_text_decode(text, &point);
        if (size == 0)
            return false;
    }
    return true;
}

size_t trc_text_read_integer(const char *text, size_t size, int64_t *number) {
    size_t digits = 0;
    for (*number = 0; digits < size && is_digit(text[digits]); digits++) {
        *number = *number * 10 + (text[digits] - '0');
        if (*number > TRC_MAX_INTEGER)
            return 0;
    }
    return digits;
}

/* strspn makes a table at each call in wasm. */
static size_t count_within(const char *text, char least, char most) {
    size_t count = 0;
    while (text[count] >= least && text[count] <= most)
        count++;
    return count;
}

/* Compares the numbers that start both texts, of any length, and moves past them. */
static int compare_numbers(const char **left, const char **right) {
    const char *a = *left + count_within(*left, '0', '0');
    const char *b = *right + count_within(*right, '0', '0');
    const size_t a_digits = count_within(a, '0', '9');
    const size_t b_digits = count_within(b, '0', '9');
    *left = a + a_digits;
    *right = b + b_digits;
    if (a_digits != b_digits)
        return a_digits < b_digits ? -1 : 1;
    return memcmp(a, b, a_digits);
}

/* The same for what follows a point and has a leading zero, so that 0.03 comes before 0.1. */
static int compare_fractions(const char **left, const char **right) {
    for (; is_digit(**left) && **left == **right; ++*left)
        ++*right;
    return (is_digit(**left) ? **left : 0) - (is_digit(**right) ? **right : 0);
}

int trc_text_compare(const char *left, const char *right) {
    const char *a = left;
    const char *b = right;
    while (*a != '\0' || *b != '\0') {
        int order = 0;
        if (!is_digit(*a) || !is_digit(*b))
            order = (uint8_t)*a++ - (uint8_t)*b++;
        else if (a > left && a[-1] == '.' && (*a == '0' || *b == '0'))
            order = compare_fractions(&a, &b);
        else
            order = compare_numbers(&a, &b);
        if (order != 0)
            return order;
    }
    return strcmp(left, right); /* "01" and "1" are still different names */
}

static int compare_slots(const void *left, const void *right) {
    return trc_text_compare(*(const char *const *)left, *(const char *const *)right);
}

void trc_texts_sort(trc_texts *texts) {
    if (texts->count > 1)
        qsort(texts->items, texts->count, sizeof *texts->items, compare_slots);
}

void trc_error_append_list(trc_error *error, const trc_texts *texts) {
    const size_t most_shown = 4;
    for (size_t i = 0; i < texts->count && i < most_shown; i++)
        trc_error_append(error, "%s%s", i > 0 ? ", " : "", texts->items[i]);
    if (texts->count > most_shown)
        trc_error_append(error, " and %zu more", texts->count - most_shown);
}

enum { MAX_COMPARED_SIZE = 128 };

static char lower(char character) {
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

static size_t least(size_t a, size_t b) {
    return b < a ? b : a;
}

size_t trc_text_edits_to_occur_in(const char *wanted, const char *name) {
    const size_t size = least(strlen(wanted), MAX_COMPARED_SIZE);
    size_t edits[MAX_COMPARED_SIZE + 1];
    for (size_t i = 0; i <= size; i++)
        edits[i] = i;
    size_t fewest = size;
    for (; *name != '\0'; name++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= size; i++) {
            const size_t by_substitution = diagonal + (lower(wanted[i - 1]) != lower(*name));
            diagonal = edits[i];
            edits[i] = least(by_substitution, least(edits[i], edits[i - 1]) + 1);
        }
        fewest = least(fewest, edits[size]);
    }
    return fewest;
}

bool trc_text_has(const char *text, const char *word) {
    for (; *text != '\0'; text++) {
        size_t at = 0;
        while (word[at] != '\0' && lower(text[at]) == word[at])
            at++;
        if (word[at] == '\0')
            return true;
    }
    return false;
}

/* These two stand in for strspn, which in wasm makes a table at each call. */
static bool is_joiner(char character) {
    return character == '_' || character == '-' || character == ' ';
}

static bool is_separator(char character) {
    return is_joiner(character) || character == '/' || character == '.' || character == ':';
}

static const char *past_joiners(const char *text) {
    while (is_joiner(*text))
        text++;
    return text;
}

bool trc_text_has_word(const char *text, const char *word) {
    word = past_joiners(word);
    for (const char *at = text; *at != '\0'; at += *at != '\0') {
        const char *rest = word;
        for (; *rest != '\0' && !is_separator(*at) && lower(*at) == lower(*rest); at++)
            rest = past_joiners(rest + 1);
        if (*rest == '\0' && (*at == '\0' || is_separator(*at)))
            return true;
        while (*at != '\0' && !is_separator(*at))
            at++;
    }
    return false;
}

bool trc_text_has_any_word(const char *text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (trc_text_has_word(text, words[i]))
            return true;
    return false;
}

bool trc_text_is_alike(const char *left, const char *right) {
    for (;; left++, right++) {
        left = past_joiners(left);
        right = past_joiners(right);
        if (lower(*left) != lower(*right) || *left == '\0')
            return *left == '\0' && *right == '\0';
    }
}

bool trc_text_is_mistyped(const char *typed, const char *word) {
    const size_t edits = trc_text_edits_to_occur_in(typed, word) + trc_text_edits_to_occur_in(word, typed);
    return edits <= strlen(word) / 2;
}

void trc_nearest_consider(trc_nearest *nearest, const char *name) {
    const size_t edits = 2 * trc_text_edits_to_occur_in(nearest->wanted, name) +
                         trc_text_edits_to_occur_in(name, nearest->wanted);
    if (nearest->found == NULL || edits < nearest->edits)
        *nearest = (trc_nearest){nearest->wanted, name, edits};
}
