/* Which names are those of secrets. A list has a space before and after each word. */
#include "base/secrets.h"

#include "base/text.h"

#include <string.h>

/* A secret wherever they are in a name, and also as the end of a word, as in "dbpassword". */
static const char *const plain_words[] = {"password",   "passwords",   "passwd",    "passphrase", "secret",
                                          "secrets",    "credential",  "apikey",    "accesskey",  "secretkey",
                                          "privatekey", "credentials", "authtoken", "webhook"};
static const char last_words[] =
    " auth authorization bearer cookie cookies creds dsn jwt oauth passcode pat pw pwd sas ";
/* With these last, a name tells something about a secret, as "password_file" does. */
static const char attributes[] = " bits count dim dir env file len length loss name path size type weight ";
/* These do not count as last, so that "api_key_prod" ends in "key". */
static const char suffixes[] = " b64 base64 dev hex prod str string val value ";
static const char issuers[] =
    " access account admin anthropic api app auth aws bot client comet db discord encryption gemini github "
    "groq hf hub kaggle license master mlflow mysql neptune openai pg private proxy redis refresh root "
    "service session signing slack smtp ssh telegram user wandb ";
static const char before_ordinary_token[] =
    " additional answer assistant at audio batch begin blank boi bos by class cls context d dim dist "
    "distillation drop end eod eoi eol eos eot every extra fim first global human ignore image img init "
    "initializer instance k lang last mask masked max mean min n new newline next no null num oov pad "
    "padding patch per placeholder pool pooling prefix prompt query reg register sep separator sink sos "
    "special src start stop suffix summary system target tgt think to top trigger unk unknown video vision "
    "word ";
static const char before_ordinary_pass[] =
    " backward band by eval first forward high last low multi n num one per second single train two ";
static const char before_ordinary_key[] =
    " action answer atom audio batch best cache caption checkpoint chosen class column completion cond "
    "config content context d data dataset dict dim edge ema embedding energy eval feature forces foreign "
    "group gt hidden id image img index input instruction item join label latent layer log loss mask "
    "messages meta metric model monitor n node num obs observation output partition per pred prediction "
    "primary prng prompt query question random rejected response reward rng score seed smiles sort source "
    "split stage state stop stopping student target task teacher text time train val video weights x y ";

typedef struct {
    char text[40]; /* in lower case; the end of a longer one */
} word;

static bool is_upper(char character) {
    return character >= 'A' && character <= 'Z';
}

static bool is_lower(char character) {
    return character >= 'a' && character <= 'z';
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

/* A word is letters and then digits, and ends at a capital: "APIKey2" has "api" and "key2". */
static const char *read_word(const char *start, word *found) {
    const char *end = start;
    while (is_upper(*end) && (end == start || !is_lower(end[1])))
        end++;
    while (is_lower(*end))
        end++;
    while (is_digit(*end))
        end++;
    size_t size = 0;
    for (const char *at = start; at < end; at++)
        if ((size_t)(end - at) < sizeof found->text)
            found->text[size++] = (char)(is_upper(*at) ? *at - 'A' + 'a' : *at);
    found->text[size] = '\0';
    return end;
}

static bool is_in(const char *list, const word *wanted) {
    const size_t size = strlen(wanted->text);
    for (const char *at = list; size > 0 && (at = strstr(at + 1, wanted->text)) != NULL;)
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}

static bool is_plain(const word *each) {
    for (size_t i = 0; i < TRC_COUNT_OF(plain_words); i++)
        if (trc_text_ends_with(each->text, plain_words[i]))
            return true;
    return false;
}

static void drop_end(word *each, const char *end) {
    each->text[strlen(each->text) - strlen(end)] = '\0';
}

static bool ends_as_secret(word before, word last) {
    if (strcmp(last.text, "key") == 0)
        return !is_in(before_ordinary_key, &before);
    if (strcmp(last.text, "token") == 0)
        return !is_in(before_ordinary_token, &before);
    if (strcmp(last.text, "pass") == 0)
        return !is_in(before_ordinary_pass, &before);
    if (is_in(last_words, &last) || (is_in(" key token ", &before) && is_in(issuers, &last)) ||
        (is_in(" wandb ", &before) && is_in(" api login ", &last)))
        return true;
    static const char *const issued[] = {"key", "keys", "token", "tokens", "pass", "pw", "pwd"};
    for (size_t i = 0; i < TRC_COUNT_OF(issued); i++)
        if (trc_text_ends_with(last.text, issued[i])) {
            drop_end(&last, issued[i]);
            return is_in(issuers, last.text[0] != '\0' ? &last : &before);
        }
    return false;
}

/* Of one level of a nested name, which ends at a dot or a slash. */
static bool is_secret_level(const char **cursor) {
    word before = {""};
    word last = {""};
    bool has_plain = false;
    bool has_issued = false;
    const char *at = *cursor;
    while (*at != '\0' && *at != '.' && *at != '/') {
        if (!is_upper(*at) && !is_lower(*at)) {
            at++;
            continue;
        }
        word next;
        at = read_word(at, &next);
        if (is_in(suffixes, &next) && last.text[0] != '\0')
            continue;
        next.text[strcspn(next.text, "0123456789")] = '\0';
        has_plain |= is_plain(&next);
        has_issued |= is_in(issuers, &last) && is_in(" key token ", &next);
        before = last;
        last = next;
    }
    *cursor = *at != '\0' ? at + 1 : at;
    if (has_plain || has_issued)
        return !is_in(attributes, &last);
    /* The keys of attention have settings of their own, as in "attention.key.bias". */
    return (*at == '\0' || !is_in(" key token ", &last)) && ends_as_secret(before, last);
}

bool trc_names_a_secret(const char *name) {
    while (*name != '\0')
        if (is_secret_level(&name))
            return true;
    return false;
}
