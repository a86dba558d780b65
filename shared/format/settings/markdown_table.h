/* Settings as a Markdown table of two columns, which is how CleanRL and its heirs log theirs. */
#ifndef TRC_MARKDOWN_TABLE_H
#define TRC_MARKDOWN_TABLE_H

#include "base/json.h"

/* Gives an object of texts, which the caller releases; or NULL if `text` is no such table. */
trc_status trc_markdown_table_parse(trc_span text, cJSON **root);

#endif
