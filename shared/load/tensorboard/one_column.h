/* Makes one hyperparameter, of one type, of a setting that several sources give. Lightning, for one, writes
 * `data: {sizes: [8, 16]}` to its file, and logs "data/sizes" as the text "[8, 16]". */
#ifndef TRC_ONE_COLUMN_H
#define TRC_ONE_COLUMN_H

#include "catalog/metadata.h"

/* Start from zeros and `metadata`, whose hyperparameters are empty. */
typedef struct {
    trc_metadata *metadata;
    bool is_of_lightning; /* so what follows may be its command's config, with the same settings under "model"
                           */
    /* Private */
    trc_names paths; /* the keys so far and the objects that hold them, with dots for slashes */
    trc_ids keys;    /* by path: 1 more than the id of its key, or 0 for an object */
    trc_bytes path;
} trc_columns;

/* As trc_metadata_merge_hyperparameters, but a table of labels or words is given by its size. */
trc_status trc_columns_flatten(trc_metadata *flat, const cJSON *object);

/* Adds the hyperparameters that no earlier source has given. */
trc_status trc_columns_add(trc_columns *columns, const trc_metadata *source);

/* For those of the hparams plugin, which come last. Their values are the newest, but the others keep their
 * names and types. */
trc_status trc_columns_add_logged(trc_columns *columns, const trc_metadata *logged);

void trc_columns_release(trc_columns *columns);

#endif
