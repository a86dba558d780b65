#include "sweep/run_names.h"

#include "base/text.h"
#include "catalog/words.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SEPARATORS "_-,./ +"

/* A longer one comes before any that it begins with. */
static const char *const USUAL_KEYS[] = {
    "learning_rate", "weight_decay", "batch_size", "batchsize", "batch",  "lr",    "bs",     "wd",
    "momentum",      "dropout",      "seed",       "layers",    "depth",  "width", "hidden", "heads",
    "epochs",        "warmup",       "alpha",      "gamma",     "lambda", "clip"};

/* One setting in a name. */
typedef struct {
    const char *key, *value, *end;
    size_t key_size;
    bool is_number;
    const char *whole_key; /* where the key began before it was narrowed */
} token;

static bool is_in(const char *set, char character) {
    return character != '\0' && strchr(set, character) != NULL;
}

const char *trc_setting_last_part(const char *key) {
    const char *dot = strrchr(key, '.');
    return dot != NULL ? dot + 1 : key;
}

bool trc_setting_is_seed(const char *key) {
    const char *last = trc_setting_last_part(key);
    const size_t size = strlen(last);
    return trc_text_is_alike(last, "random_state") || trc_text_is_alike(last, "seed_everything") ||
           (trc_words_have_any(last, " seed ") && trc_text_has(last + size - strlen("seed"), "seed") &&
            !trc_words_have_any(last, " num n "));
}

/* Of a number as JSON writes it, or 0. "001" may stand for 0.01, and so may "0_01". */
static size_t number_size(const char *text) {
    const char *start = text + (text[0] == '-');
    const char *at = start + strspn(start, DIGITS);
    if (at == start || (start[0] == '0' && at - start > 1))
        return 0;
    if (at[0] == '.' && is_in(DIGITS, at[1]))
        at += 1 + strspn(at + 1, DIGITS);
    if (is_in("eE", at[0]) && is_in(DIGITS, at[1 + is_in("+-", at[1])]))
        at += 2 + strspn(at + 2, DIGITS);
    return *at == '\0' || is_in(SEPARATORS, *at) ? (size_t)(at - text) : 0;
}

/* "0_01" is 0.01, as often as not. */
static bool may_go_on(const char *value) {
    return value[0] == '0' && is_in("_,", value[1]) && is_in(DIGITS, value[2]);
}

/* Up to a comma it is all one value, as in "act=leaky_relu,lr=1". In "opt=sgd-lr=1" a key follows it. */
static size_t text_size(const char *value) {
    size_t size = strcspn(value, ",/ =");
    if (value[size] == ',')
        return size;
    size = strcspn(value, "_,/ =");
    size_t end = size;
    while (value[size] == '=' && end > 0 && value[end] != '-')
        end--;
    return end > 0 ? end : size;
}

static bool read_assignment(const char *at, token *found) {
    size_t size = 0;
    for (; is_in(LETTERS, at[size]); size += is_in("_.", at[size]))
        size += strspn(at + size, LETTERS DIGITS);
    if (at[size] != '=')
        return false;
    *found = (token){.key = at, .key_size = size, .value = at + size + 1};
    const size_t digits = number_size(found->value);
    found->is_number = digits > 0;
    found->end = found->value + (digits > 0 ? digits : text_size(found->value));
    return found->end > found->value;
}

static bool read_usual_key(const char *at, token *found) {
    for (size_t i = 0; i < TRC_COUNT_OF(USUAL_KEYS); i++) {
        const size_t size = strlen(USUAL_KEYS[i]);
        char word[sizeof "learning_rate"] = "";
        if ((at[0] | ' ') == USUAL_KEYS[i][0])
            snprintf(word, size + 1, "%s", at);
        if (!trc_text_has(word, USUAL_KEYS[i]))
            continue;
        const bool is_seed = strcmp(USUAL_KEYS[i], "seed") == 0;
        const char *value = at + size + is_in("_- ", at[size]);
        while (is_seed && value[0] == '0' && is_in(DIGITS, value[1]))
            value++;
        *found = (token){at, value, value + number_size(value), size, true, at};
        return found->end > value && (is_seed || !may_go_on(value));
    }
    return false;
}

/* In "mlp_lr=0.1" the key is "lr", but in "head_size=4" it is all that comes before the sign. */
static void narrow_key(token *found) {
    for (size_t i = 0; i < TRC_COUNT_OF(USUAL_KEYS); i++) {
        const size_t size = strlen(USUAL_KEYS[i]);
        const char *start = found->key + found->key_size - (size < found->key_size ? size : found->key_size);
        if (start > found->key && start[-1] == '_' && strncmp(start, USUAL_KEYS[i], size) == 0) {
            found->key = start;
            found->key_size = size;
            return;
        }
    }
}

/* Moves *rest past the next setting. */
static bool next_token(const char **rest, token *found) {
    for (const char *at = *rest; *at != '\0';) {
        const bool is_found =
            is_in(LETTERS, *at) && (read_usual_key(at, found) || read_assignment(at, found));
        if (is_found) {
            found->whole_key = found->key;
            narrow_key(found);
            *rest = found->end;
            return true;
        }
        at += is_in(LETTERS DIGITS, *at) ? strspn(at, LETTERS DIGITS) : 1;
    }
    return false;
}

static trc_phrase phrase_of(const char *text, size_t size) {
    trc_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*s", size < sizeof phrase.text ? (int)size : 0, text);
    return phrase;
}

static bool are_same(const char *a, size_t a_size, const char *b, size_t b_size) {
    return a_size == b_size && strncmp(a, b, a_size) == 0;
}

/* As "lr" is in "min_lr=0.1,max_lr=1". */
static bool is_ambiguous(const char *name, const token *one) {
    for (token other; next_token(&name, &other);)
        if (are_same(one->key, one->key_size, other.key, other.key_size) &&
            !are_same(one->value, (size_t)(one->end - one->value), other.value,
                      (size_t)(other.end - other.value)))
            return true;
    return false;
}

void trc_run_name_add_settings(trc_json *json, cJSON *object, const char *name) {
    const char *rest = name;
    for (token found; next_token(&rest, &found);) {
        const bool has_twin = is_ambiguous(name, &found);
        const char *start = has_twin ? found.whole_key : found.key;
        const trc_phrase key = phrase_of(start, (size_t)(found.key - start) + found.key_size);
        const trc_phrase value = phrase_of(found.value, (size_t)(found.end - found.value));
        const bool is_unclear = !trc_setting_is_seed(key.text) &&
                                (may_go_on(found.value) || (has_twin && found.value[-1] != '='));
        if (is_unclear || key.text[0] == '\0' || value.text[0] == '\0' ||
            trc_json_member(object, key.text) != NULL)
            continue;
        trc_json_add_named(json, object, key.text,
                           found.is_number ? cJSON_Parse(value.text) : cJSON_CreateString(value.text));
    }
}

/* Of a date or a time as writers name their folders, or 0. A '9' is any digit, an 'a' any letter, and a '_'
 * any separator. */
static size_t date_size(const char *text) {
    static const char *const forms[] = {"9999_99_99_99_99_99", "9999-99-99T99_99_99", "99999999_999999",
                                        "aaa99_99-99-99",      "9999-99-99",          "1999999999"};
    for (size_t i = 0; i < TRC_COUNT_OF(forms); i++) {
        size_t at = 0;
        for (char wanted; (wanted = forms[i][at]) != '\0'; at++) {
            const char *set = wanted == '9' ? DIGITS : wanted == 'a' ? LETTERS : SEPARATORS ":";
            if (is_in("9a_", wanted) ? !is_in(set, text[at]) : text[at] != wanted)
                break;
        }
        if (forms[i][at] == '\0' && !is_in(DIGITS, text[at]))
            return at;
    }
    return 0;
}

/* Leaves no separator at the start, nor two together, where a part was taken out. */
static void add_piece(trc_prose *stem, const char *start, const char *end) {
    const char *so_far = trc_prose_text(stem);
    if (stem->bytes.count == 0 || is_in(SEPARATORS, so_far[stem->bytes.count - 1]))
        while (start < end && is_in(SEPARATORS, *start))
            start++;
    trc_prose_append(stem, start, (size_t)(end - start));
}

static void add_undated(trc_prose *stem, const char *start, const char *end) {
    for (const char *at = start; at < end;) {
        const size_t size = at == start || !is_in(LETTERS DIGITS, at[-1]) ? date_size(at) : 0;
        if (size == 0 || at + size > end) {
            at++;
            continue;
        }
        add_piece(stem, start, at);
        start = at += size;
    }
    add_piece(stem, start, end);
}

bool trc_run_name_add_stem(trc_prose *stem, const char *name) {
    const char *kept_from = name;
    const char *rest = name;
    for (token found; next_token(&rest, &found);) {
        if (!trc_setting_is_seed(phrase_of(found.key, found.key_size).text))
            continue;
        add_undated(stem, kept_from, found.key);
        kept_from = found.end;
    }
    add_undated(stem, kept_from, kept_from + strlen(kept_from));
    while (stem->bytes.count > 0 && is_in(SEPARATORS, (char)stem->bytes.items[stem->bytes.count - 1]))
        stem->bytes.items[--stem->bytes.count] = '\0';
    return kept_from != name;
}

void trc_run_name_add_words(trc_prose *words, const char *stem) {
    while (*stem != '\0') {
        const size_t size = strcspn(stem, SEPARATORS "=");
        if (size > 0 && strcspn(stem, DIGITS) >= size)
            trc_prose_add(words, "%.*s ", (int)size, stem);
        stem += size + (stem[size] != '\0');
    }
}
