#include "base/secrets.h"

#include "base/json_text.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALPHANUMERIC "_-."
#define URL_ENDS " \t\r\n\"<>"

enum {
    LEAST_KEY_RUN = 12, /* of letters and digits in a row, which a run's name seldom has */
    LEAST_ECHO = 6,     /* a shorter secret, or a plain word, would be found by chance within other texts */
    MOST_ECHOES = 256,
    LEAST_SECRET_NUMBER = 1000,
    LEAST_SECRET_TOKEN = 1000000, /* a smaller one is a size, or a place in a vocabulary */
    MOST_NAME = 128,
};

/* Texts */

/* Of the text at which a finder was pointed. Nothing was found if `size` is 0. */
typedef struct {
    size_t start, size;
} secret;

static bool is_one_of(char character, const char *set) {
    return character != '\0' && strchr(set, character) != NULL;
}

static bool has_long_run(const char *text, size_t size) {
    for (size_t at = 0; at < size; at++) {
        const size_t run = strspn(text + at, ALPHANUMERIC);
        const size_t letters = strspn(text + at, LOWER_CASE);
        if (run >= LEAST_KEY_RUN + (letters == run ? 4 : 0)) /* "classification" is a word */
            return true;
        at += run;
    }
    return false;
}

static secret find_known_shape(const char *text) {
    static const char *const prefixes[] = {
        "hf_",   "api_org_", "sk-",    "sk_live_",    "sk_test_", "rk_live_", "ghp_",  "gho_",  "ghs_",
        "ghu_",  "ghr_",     "glpat-", "github_pat_", "xoxb-",    "xoxp-",    "xoxa-", "xapp-", "AIza",
        "ya29.", "eyJ",      "gsk_",   "wandb_v1_",   "nvapi-",   "pypi-",    "AKIA"};
    /* These begin names too, as in "xai-IntegratedGradients", so a key's whole run must follow. */
    static const struct {
        const char *prefix;
        size_t least;
    } wordlike[] = {{"xai-", 32}, {"r8_", 32}, {"npm_", 32}, {"dapi", 32}, {"ASIA", 16}};
    for (size_t i = 0; i < TRC_COUNT_OF(wordlike); i++) {
        const char *rest = trc_text_after(text, wordlike[i].prefix);
        if (rest != NULL && strspn(rest, ALPHANUMERIC) >= wordlike[i].least)
            return (secret){0, strspn(text, NAME_CHARACTERS)};
    }
    for (size_t i = 0; i < TRC_COUNT_OF(prefixes); i++) {
        const char *rest = trc_text_after(text, prefixes[i]);
        if (rest != NULL && has_long_run(rest, strspn(rest, NAME_CHARACTERS)))
            return (secret){0, strspn(text, NAME_CHARACTERS)};
    }
    static const char *const leads[] = {"Bearer ", "bearer ", "hooks.slack.com/",
                                        "discord.com/api/webhooks/"};
    for (size_t i = 0; i < TRC_COUNT_OF(leads); i++)
        if (trc_text_after(text, leads[i]) != NULL &&
            !is_one_of(text[strlen(leads[i]) + strspn(text + strlen(leads[i]), LOWER_CASE)], " "))
            return (secret){strlen(leads[i]), strcspn(text + strlen(leads[i]), URL_ENDS "'")};
    if (trc_text_after(text, "-----BEGIN ") != NULL && strstr(text, "PRIVATE KEY") != NULL)
        return (secret){0, strlen(text)};
    return (secret){0};
}

/* As in "me:password@host:5432" or "me:password@db.example", and not in "image:tag@sha256:0a1b". */
static secret find_bare_user(const char *text) {
    const size_t user = strspn(text, NAME_CHARACTERS);
    if (text[user] != ':')
        return (secret){0};
    const size_t end = user + 1 + strcspn(text + user + 1, "@/:," URL_ENDS);
    if (text[end] != '@' || end == user + 1)
        return (secret){0};
    const char *host = text + end + 1;
    const size_t size = strspn(host, NAME_CHARACTERS);
    const size_t port = host[size] == ':' ? strspn(host + size + 1, "0123456789") : 0;
    const bool is_host = host[size] == ':'
                             ? port > 0 && port <= 5 && trc_text_after(host, "sha256:") == NULL
                             : memchr(host, '.', size) != NULL && is_one_of(host[size - 1], LOWER_CASE);
    return (secret){0, is_host ? end : 0};
}

/* People leave slashes and at signs in passwords unescaped, so it ends at the last at sign. */
static secret find_url_user(const char *text) {
    const size_t scheme = strspn(text, NAME_CHARACTERS "+");
    const char *rest = trc_text_after(text + scheme, "://");
    if (rest == NULL)
        return find_bare_user(text);
    const size_t host = strcspn(rest, "/" URL_ENDS);
    const char *colon = memchr(rest, ':', host);
    const bool has_password = colon != NULL && colon + 1 + strspn(colon + 1, "0123456789") < rest + host;
    size_t end = has_password ? strcspn(rest, URL_ENDS) : host;
    while (end > 0 && rest[end - 1] != '@')
        end--;
    return (secret){scheme + 3, end > 0 ? end - 1 : 0};
}

static bool starts_with_secret_name(const char *text, size_t size, bool is_in_query) {
    char name[MOST_NAME + 1];
    const size_t kept = size < MOST_NAME ? size : MOST_NAME;
    memcpy(name, text + size - kept, kept);
    name[kept] = '\0';
    return trc_names_a_secret(name) ||
           (is_in_query && (trc_text_has(name, "signature") || trc_text_is_alike(name, "sig") ||
                            trc_text_is_alike(name, "code") || trc_text_has(name, "accesskey")));
}

static bool is_harmless(const char *value, size_t size) {
    static const char *const words[] = {"true", "True", "false", "False", "null", "None"};
    for (size_t i = 0; i < TRC_COUNT_OF(words); i++)
        if (strlen(words[i]) == size && memcmp(value, words[i], size) == 0)
            return true;
    /* A small number, as in "--drop-token 0.1"; or a tokenizer's own token, as in "<|user|>". */
    const size_t whole = strspn(value, "0123456789");
    const size_t fraction = value[whole] == '.' ? 1 + strspn(value + whole + 1, "0123456789") : 0;
    return (whole < size ? whole <= 3 && whole + fraction >= size : size <= 3) ||
           (size > 4 && memcmp(value, "<|", 2) == 0 && memcmp(value + size - 2, "|>", 2) == 0);
}

static size_t quoted_size(const char *value) {
    size_t size = 0;
    while (value[size] != '\0' && value[size] != value[-1])
        size += value[size] == '\\' && value[size + 1] != '\0' ? 2 : 1;
    return size;
}

/* As in `key=value`, `"key": "value"` and `--key value`. */
static secret find_named_value(const char *text, char previous) {
    const size_t name = strspn(text, NAME_CHARACTERS);
    size_t at = name + strspn(text + name, "\\\"'");
    at += strspn(text + at, " ");
    const char sign = text[at];
    if (is_one_of(sign, "=:"))
        at += 1 + strspn(text + at + 1, " ");
    else if (text[0] != '-' || text[name] != ' ' || sign == '-')
        return (secret){0};
    const bool is_in_query = is_one_of(previous, "?&;");
    if (!starts_with_secret_name(text, name, is_in_query))
        return (secret){0};
    /* A text that is one assignment, as an argument is, may have anything in its value. */
    const char *ends = is_in_query        ? "&;#'" URL_ENDS
                       : previous == '\0' ? ""
                       : sign == ':'      ? ",}\"'\n"
                                          : " \n";
    secret found = {at, strcspn(text + at, is_one_of(text[at], "[{") ? "" : ends)};
    if (is_one_of(text[at], "\"'"))
        found = (secret){at + 1, quoted_size(text + at + 1)};
    return is_harmless(text + found.start, found.size) ? (secret){0} : found;
}

static void add_without_secrets(trc_prose *prose, const char *text) {
    const char *copied = text;
    for (const char *at = text; *at != '\0';) {
        const char previous = (char)(at > text ? at[-1] : '\0');
        secret found = is_one_of(previous, ALPHANUMERIC) ? (secret){0} : find_known_shape(at);
        if (found.size == 0 && is_one_of(*at, NAME_CHARACTERS) && !is_one_of(previous, NAME_CHARACTERS)) {
            found = find_url_user(at);
            if (found.size == 0)
                found = find_named_value(at, (char)(at == text + 1 && previous == '+' ? '\0' : previous));
        }
        if (found.size == 0) {
            at++;
            continue;
        }
        trc_prose_append(prose, copied, (size_t)(at + found.start - copied));
        trc_prose_add(prose, TRC_SECRET_MASK);
        copied = at += found.start + found.size;
    }
    trc_prose_add(prose, "%s", copied);
}

/* Documents */

static trc_status set_text(cJSON *item, const char *text) {
    cJSON *made = cJSON_CreateString(text);
    if (made == NULL)
        return TRC_NO_MEMORY;
    if ((item->type & cJSON_IsReference) == 0)
        cJSON_free(item->valuestring);
    item->type = cJSON_String | (item->type & cJSON_StringIsConst);
    item->valuestring = made->valuestring;
    made->valuestring = NULL;
    cJSON_Delete(made);
    return TRC_OK;
}

static trc_status mask_whole(cJSON *item, trc_names *echoes) {
    const bool is_token = item->string != NULL && trc_text_has(item->string, "token");
    if (cJSON_IsNumber(item)
            ? fabs(item->valuedouble) < (is_token ? LEAST_SECRET_TOKEN : LEAST_SECRET_NUMBER)
            : !cJSON_IsString(item) || is_harmless(item->valuestring, strlen(item->valuestring)))
        return TRC_OK;
    trc_prose text = {0};
    if (cJSON_IsString(item))
        trc_prose_add(&text, "%s", item->valuestring);
    else
        trc_prose_add_json(&text, item, false);
    trc_status status = text.failed ? TRC_NO_MEMORY : set_text(item, TRC_SECRET_MASK);
    if (status == TRC_OK && echoes->texts.count < MOST_ECHOES)
        status = trc_names_add(echoes, trc_prose_text(&text), NULL);
    trc_prose_release(&text);
    return status;
}

/* As in ["--token", "abc"]. A list of plain words, such as ["query", "key", "value"], is no command line. */
static bool names_next(const cJSON *item) {
    const char *name = cJSON_GetStringValue(item);
    const char *next = cJSON_GetStringValue(item->next);
    return name != NULL && name[strspn(name, NAME_CHARACTERS)] == '\0' && strpbrk(name, "-_.") != NULL &&
           (next == NULL || trc_text_after(next, "--") == NULL) && trc_names_a_secret(name);
}

/* NOLINTBEGIN(misc-no-recursion): a document's depth is limited */
static trc_status mask_named(cJSON *item, bool is_secret, trc_names *echoes) {
    bool follows_name = false;
    for (cJSON *child = item->child; child != NULL; child = child->next) {
        const bool is_named = cJSON_IsObject(item) ? trc_names_a_secret(child->string) : follows_name;
        follows_name = !is_named && names_next(child);
        TRC_TRY(mask_named(child, is_secret || is_named, echoes));
    }
    return is_secret ? mask_whole(item, echoes) : TRC_OK;
}

static size_t echo_at(const char *text, const char *at, const trc_names *echoes) {
    size_t longest = 0;
    for (size_t i = 0; i < echoes->texts.count; i++) {
        const char *rest = trc_text_after(at, echoes->texts.items[i]);
        const size_t size = rest != NULL ? (size_t)(rest - at) : 0;
        if (size <= longest)
            continue;
        const bool is_rare = size >= LEAST_ECHO && strspn(echoes->texts.items[i], LOWER_CASE) < size;
        if (is_rare || (*rest == '\0' && (at == text || at[-1] == '=')))
            longest = size;
    }
    return longest;
}

static void add_masked(trc_prose *masked, const char *text, const trc_names *echoes) {
    trc_prose rest = {0};
    for (const char *at = text; *at != '\0';) {
        const size_t size = echo_at(text, at, echoes);
        trc_prose_append(&rest, size > 0 ? TRC_SECRET_MASK : at, size > 0 ? strlen(TRC_SECRET_MASK) : 1);
        at += size > 0 ? size : 1;
    }
    add_without_secrets(masked, trc_prose_text(&rest));
    masked->failed |= rest.failed;
    trc_prose_release(&rest);
}

/* A table may have URLs or keys for its names. */
static trc_status mask_name(cJSON *item) {
    trc_prose masked = {0};
    add_without_secrets(&masked, item->string);
    const size_t size = masked.bytes.count + 1;
    const bool has_changed = !masked.failed && strcmp(trc_prose_text(&masked), item->string) != 0;
    char *name = has_changed ? cJSON_malloc(size) : NULL;
    const bool has_failed = masked.failed || (has_changed && name == NULL);
    if (name != NULL) {
        if ((item->type & cJSON_StringIsConst) == 0)
            cJSON_free(item->string);
        item->type &= ~cJSON_StringIsConst;
        item->string = memcpy(name, trc_prose_text(&masked), size);
    }
    trc_prose_release(&masked);
    return has_failed ? TRC_NO_MEMORY : TRC_OK;
}

static trc_status mask_within(cJSON *item, const trc_names *echoes) {
    for (cJSON *child = item->child; child != NULL; child = child->next) {
        if (cJSON_IsObject(item))
            TRC_TRY(mask_name(child));
        TRC_TRY(mask_within(child, echoes));
    }
    if (!cJSON_IsString(item))
        return TRC_OK;
    trc_prose masked = {0};
    add_masked(&masked, item->valuestring, echoes);
    const trc_status status = masked.failed ? TRC_NO_MEMORY : set_text(item, trc_prose_text(&masked));
    trc_prose_release(&masked);
    return status;
}
/* NOLINTEND(misc-no-recursion) */

trc_status trc_json_mask_secrets(cJSON *root) {
    trc_names echoes = {0};
    trc_status status = mask_named(root, false, &echoes);
    if (status == TRC_OK)
        status = mask_within(root, &echoes);
    trc_names_release(&echoes);
    return status;
}
