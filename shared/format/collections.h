/* Collections, and the file in which each worker lists them. */
#ifndef TRC_COLLECTIONS_H
#define TRC_COLLECTIONS_H

#include "format/job_settings.h"

#define TRC_DEFAULT_COLLECTION "default"

typedef struct {
    trc_names tensors;
    trc_names patterns; /* Python regular expressions, which the host matches */
    cJSON *settings;    /* how a hook saved it, which the core only passes on; or NULL */
} trc_collection;

/* All zeros is the empty set. */
typedef struct {
    trc_names names;
    TRC_ARRAY(trc_collection) members; /* by the id of the name */
    int64_t worker_count;              /* how many workers write each step; 0 if unknown */
    trc_names omissions;               /* sentences in which the recorder says what it left out */
    trc_settings_list job_settings;
    uint32_t shown_settings_mark; /* a checksum of those that a reader has chosen */
} trc_collections;

/* Finds or adds a collection. The pointer dies when another is added. */
trc_status trc_collections_get(trc_collections *collections, const char *name, trc_collection **collection);

/* Whether the collection names the tensor. Only a host can match its patterns. */
bool trc_collections_lists(const trc_collections *collections, const char *collection, const char *tensor);

/* Adds "reduction_config", "save_config" and "save_histogram" to an object, which borrows them. */
void trc_collection_add_settings(trc_json *json, cJSON *object, const trc_collection *collection);

/* The caller frees *text with cJSON_free. */
trc_status trc_collections_encode(const trc_collections *collections, char **text);

/* Adds one document's content to `collections`, which so becomes the union over workers. */
trc_status trc_collections_decode(const uint8_t *bytes, size_t size, trc_collections *collections,
                                  trc_error *error);

/* The same, and then it is TRC_DAMAGED if the content does not match its checksum. */
trc_status trc_collections_read_file(trc_span file, trc_collections *collections, trc_error *error);

void trc_collections_release(trc_collections *collections);

#endif
