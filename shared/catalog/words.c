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

bool trc_words_have_any(const char *name, const char *list) {
    for (word each; next_word(&name, &each);)
        if (strstr(list, each.text) != NULL)
            return true;
    return false;
}

bool trc_words_are_all_in(const char *name, const char *list) {
    for (word each; next_word(&name, &each);)
        if (strstr(list, each.text) == NULL)
            return false;
    return true;
}

bool trc_words_are_shared(const char *name, const char *other, const char *list) {
    for (word each; next_word(&name, &each);)
        if (strstr(list, each.text) == NULL && trc_words_have_any(other, each.text))
            return true;
    return false;
}
