#include "base/secrets.h"

#include "base/text.h"

#include <string.h>

enum { WORD_ROOM = 24, SHORTEST_KEY = 16 };

static bool is_upper(char letter) {
    return letter >= 'A' && letter <= 'Z';
}

static bool is_lower(char letter) {
    return letter >= 'a' && letter <= 'z';
}

static bool is_letter(char letter) {
    return is_upper(letter) || is_lower(letter);
}

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool is_in_name(char letter) {
    return is_letter(letter) || is_digit(letter) || letter == '_' || letter == '-';
}

/* Copies the next word, of snake_case or camelCase, in lower case. Of a long one it keeps the end. */
static const char *read_word(const char *at, const char *end, char word[WORD_ROOM]) {
    while (at < end && !is_letter(*at))
        at++;
    const char *start = at;
    while (at < end && is_letter(*at) && (at == start || !is_upper(*at) || is_upper(at[-1])))
        at++;
    size_t size = 0;
    for (start = at - start < WORD_ROOM ? start : at - (WORD_ROOM - 1); start < at; start++)
        word[size++] = (char)(is_upper(*start) ? *start - 'A' + 'a' : *start);
    word[size] = '\0';
    return at;
}

#define IS_AMONG(word, list) trc_text_has_any_word(word, list, TRC_COUNT_OF(list))

static bool ends_a_secrets_name(const char *before, const char *last) {
    static const char *const ENDINGS[] = {"password",  "passwd",    "passphrase", "secret",     "apikey",
                                          "accesskey", "secretkey", "privatekey", "credential", "credentials",
                                          "authtoken", "apitoken",  "hftoken",    "accesstoken"};
    static const char *const WORDS[] = {"pwd", "auth",    "authorization", "cookie",
                                        "dsn", "webhook", "secrets"};
    static const char *const OF_TEXT[] = {
        "pad",  "eos",     "bos",     "unk",   "sep",    "cls",   "mask",       "start", "end",
        "stop", "special", "image",   "class", "per",    "next",  "first",      "last",  "blank",
        "eot",  "eod",     "padding", "video", "prefix", "audio", "placeholder"};
    static const char *const OF_ACCESS[] = {
        "api",   "access", "secret",  "private", "auth", "license", "account", "wandb",  "openai",
        "comet", "ssh",    "signing", "aws",     "hf",   "service", "app",     "client", "encryption"};
    for (size_t i = 0; i < TRC_COUNT_OF(ENDINGS); i++)
        if (trc_text_ends_with(last, ENDINGS[i]))
            return true;
    if (strcmp(last, "token") == 0)
        return !IS_AMONG(before, OF_TEXT);
    if (strcmp(last, "key") == 0 || strcmp(last, "keys") == 0)
        return IS_AMONG(before, OF_ACCESS);
    if (strcmp(last, "pass") == 0)
        return strcmp(before, "db") == 0 || strcmp(before, "smtp") == 0 || strcmp(before, "user") == 0;
    return IS_AMONG(last, WORDS) || (strcmp(before, "webhook") == 0 && strcmp(last, "url") == 0);
}

static bool is_secrets_name(const char *at, const char *end) {
    char before[WORD_ROOM] = "";
    char last[WORD_ROOM] = "";
    char next[WORD_ROOM];
    for (at = read_word(at, end, next); next[0] != '\0'; at = read_word(at, end, next)) {
        memcpy(before, last, WORD_ROOM);
        memcpy(last, next, strlen(next) + 1);
    }
    return ends_a_secrets_name(before, last);
}

bool trc_names_a_secret(const char *name) {
    return is_secrets_name(name, name + strlen(name));
}

/* A service's prefix, and then a long run with no separator, of digits or both cases. */
static bool is_known_key(const char *word, const char *end) {
    static const char *const PREFIXES[] = {"hf_",    "sk-",  "ghp_", "gho_", "ghs_", "github_pat_", "xox",
                                           "glpat-", "AKIA", "ASIA", "AIza", "eyJ",  "wandb_v1_"};
    for (size_t i = 0; i < TRC_COUNT_OF(PREFIXES); i++) {
        size_t run = 0;
        bool is_random = false;
        for (const char *at = trc_text_after(word, PREFIXES[i]); at != NULL && at < end; at++) {
            run = *at == '_' || *at == '-' ? 0 : run + 1;
            is_random = run > 0 && (is_random || !is_lower(*at));
            if (run >= SHORTEST_KEY && is_random)
                return true;
        }
    }
    return false;
}

/* `rest` follows a URL's scheme. */
static bool has_password(const char *rest) {
    const size_t size = strcspn(rest, "/@ ");
    return rest[size] == '@' && memchr(rest, ':', size) != NULL;
}

/* `rest` follows a name, as in `=abc` or `": "abc"`. */
static bool gives_a_value(const char *rest) {
    static const char *const BLANKS[] = {"None", "null", "True", "true", "False", "false", TRC_MASK, "<"};
    const bool is_quoted = *rest == '"' || *rest == '\'';
    if (is_quoted ? rest[1] != ':' : rest[0] != '=')
        return false;
    rest += is_quoted ? 2 : 1;
    rest += strspn(rest, " ");
    rest += *rest == '"' || *rest == '\'';
    for (size_t i = 0; i < TRC_COUNT_OF(BLANKS); i++)
        if (trc_text_after(rest, BLANKS[i]) != NULL)
            return false;
    return strchr("\"'&,)", *rest) == NULL;
}

bool trc_holds_a_secret(const char *text) {
    for (const char *at = text; *at != '\0';) {
        const char *word = at;
        while (is_in_name(*at))
            at++;
        if (at == word) {
            at++;
            continue;
        }
        const char *address = trc_text_after(at, "://");
        if (is_known_key(word, at) || (address != NULL && has_password(address)) ||
            (gives_a_value(at) && is_secrets_name(word, at)))
            return true;
    }
    return strstr(text, "PRIVATE KEY-----") != NULL;
}
