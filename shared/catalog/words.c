#include "catalog/words.h"

#include <string.h>

enum { WORD_ROOM = 24 };

typedef struct {
    char text[WORD_ROOM]; /* between two spaces */
} word;

static bool is_capital(char character) {
    return character >= 'A' && character <= 'Z';
}

static bool is_small(char character) {
    return character >= 'a' && character <= 'z';
}

static bool is_of_word(char character) {
    return is_capital(character) || is_small(character) || (character >= '0' && character <= '9') ||
           (unsigned char)character > 127;
}

/* Moves *rest past the next word. False at the end, or at the ":0" of a graph's tensor. */
static bool next_word(const char **rest, word *found) {
    const char *at = *rest;
    while (*at != '\0' && !is_of_word(*at) && strcmp(at, ":0") != 0)
        at++;
    size_t size = 0;
    found->text[size++] = ' ';
    for (const char *first = at; is_of_word(*at); at++) {
        if (at > first && is_capital(*at) && (is_small(at[-1]) || is_small(at[1])))
            break;
        if (size < WORD_ROOM - 2)
            found->text[size++] = (char)(is_capital(*at) ? *at - 'A' + 'a' : *at);
    }
    memcpy(found->text + size, " ", 2);
    *rest = at;
    return size > 1;
}

/* strstr takes longer to prepare than this does to look. */
static bool is_in(const word *wanted, const char *list) {
    for (; *list != '\0'; list++) {
        if (list[0] != ' ' || list[1] != wanted->text[1])
            continue;
        size_t at = 2;
        while (wanted->text[at] != '\0' && list[at] == wanted->text[at])
            at++;
        if (wanted->text[at] == '\0')
            return true;
    }
    return false;
}

bool trc_words_have_any(const char *name, const char *list) {
    for (word each; next_word(&name, &each);)
        if (is_in(&each, list))
            return true;
    return false;
}

bool trc_words_are_all_in(const char *name, const char *list) {
    for (word each; next_word(&name, &each);)
        if (!is_in(&each, list))
            return false;
    return true;
}

bool trc_words_are_shared(const char *name, const char *other, const char *list) {
    for (word each; next_word(&name, &each);)
        if (!is_in(&each, list) && trc_words_have_any(other, each.text))
            return true;
    return false;
}
