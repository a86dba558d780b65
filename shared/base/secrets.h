/* Tells passwords and tokens from other settings, so that no trial or report holds one. */
#ifndef TRC_SECRETS_H
#define TRC_SECRETS_H

#include <stdbool.h>

#define TRC_MASK "***"

/* Whether a setting or an option of this name holds one: hub_token, --api-key and db.password do, while
 * pad_token, max_tokens and sort_key do not. */
bool trc_names_a_secret(const char *name);

/* Whether a text has one in it, whatever its name: a URL's password, a well-known kind of key, or a secret's
 * name with a value, as in "?token=abc". */
bool trc_holds_a_secret(const char *text);

#endif
