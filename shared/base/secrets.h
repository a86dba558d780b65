/* Finds what looks like a password or a key among a run's settings, and masks it. */
#ifndef TRC_SECRETS_H
#define TRC_SECRETS_H

#include "base/json.h"

#define TRC_SECRET_MASK "***"

/* True of "hub_token", "--api-key" and "secrets.wandb", and not of "max_tokens", "eos_token" or "tokenizer".
 */
bool trc_names_a_secret(const char *name);

/* Masks in place, at any depth: what has a secret's name, what follows such a name in a list as on a command
 * line, and those same values wherever else they occur. Within other texts, it masks keys of well-known
 * shapes, credentials in URLs, and values as in "token=abc". Truths, nulls, empty texts and numbers below
 * 1,000 stay. */
trc_status trc_json_mask_secrets(cJSON *root);

#endif
