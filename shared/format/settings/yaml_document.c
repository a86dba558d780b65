#include "format/settings/yaml_document.h"

#include "base/limits.h"
#include "base/text.h"
#include "format/settings/python_objects.h"
#include "format/settings/scalars.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#define STANDARD_TAG "tag:yaml.org,2002:"

/* Aliases of aliases could make gigabytes of a few lines. */
enum { MOST_COPIED_BYTES = 8 << 20 };

/* NOLINTBEGIN(misc-no-recursion): the depth is limited */

typedef struct {
    yaml_parser_t parser;
    trc_names anchor_names;
    TRC_ARRAY(cJSON *) anchors; /* copies; NULL until the node has ended */
    size_t copied_bytes;
    trc_error *error;
} reader;

static trc_status read_node(reader *self, const yaml_event_t *event, unsigned depth, cJSON **node);

static trc_status fail_at(reader *self, yaml_mark_t mark, const char *fault) {
    return TRC_FAIL(self->error, TRC_DAMAGED, "invalid YAML at line %zu: %s", mark.line + 1, fault);
}

static trc_status read_event(reader *self, yaml_event_t *event) {
    const yaml_parser_t *parser = &self->parser;
    if (yaml_parser_parse(&self->parser, event))
        return TRC_OK;
    if (parser->error == YAML_READER_ERROR)
        return TRC_FAIL(self->error, TRC_DAMAGED, "it is not text: %s at byte %zu", parser->problem,
                        parser->problem_offset);
    return parser->problem == NULL ? TRC_NO_MEMORY : fail_at(self, parser->problem_mark, parser->problem);
}

/* Gives NULL at the end of a list, a mapping or the file. */
static trc_status read_next_node(reader *self, unsigned depth, cJSON **node, bool is_key) {
    *node = NULL;
    yaml_event_t event;
    TRC_TRY(read_event(self, &event));
    if (is_key && event.type == YAML_SCALAR_EVENT)
        event.data.scalar.style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    const trc_status status = read_node(self, &event, depth, node);
    yaml_event_delete(&event);
    return status;
}

/* Anchors */

static bool can_copy(reader *self, const cJSON *node, unsigned depth) {
    self->copied_bytes += sizeof *node + (node->string != NULL ? strlen(node->string) : 0) +
                          (node->valuestring != NULL ? strlen(node->valuestring) : 0);
    bool is_within = depth <= TRC_MAX_JSON_DEPTH && self->copied_bytes <= MOST_COPIED_BYTES;
    for (const cJSON *child = node->child; is_within && child != NULL; child = child->next)
        is_within = can_copy(self, child, depth + 1);
    return is_within;
}

static trc_status copy(reader *self, const cJSON *node, unsigned depth, cJSON **copied) {
    if (!can_copy(self, node, depth))
        return TRC_FAIL(self->error, TRC_DAMAGED, "its aliases expand past the limit of %d MiB or %d levels",
                        MOST_COPIED_BYTES >> 20, TRC_MAX_JSON_DEPTH);
    *copied = cJSON_Duplicate(node, true);
    return *copied != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static trc_status set_anchor(reader *self, const yaml_char_t *name, const cJSON *node) {
    uint32_t id = 0;
    if (name == NULL)
        return TRC_OK;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&self->anchor_names, &self->anchors, (const char *)name, &id));
    cJSON_Delete(self->anchors.items[id]);
    self->anchors.items[id] = NULL;
    return node != NULL ? copy(self, node, 0, &self->anchors.items[id]) : TRC_OK;
}

static trc_status read_alias(reader *self, const yaml_event_t *event, unsigned depth, cJSON **node) {
    const uint32_t id = trc_names_find(&self->anchor_names, (const char *)event->data.alias.anchor);
    if (id == TRC_NO_ID)
        return fail_at(self, event->start_mark, "an alias has no anchor");
    if (self->anchors.items[id] != NULL)
        return copy(self, self->anchors.items[id], depth, node);
    *node = cJSON_CreateNull(); /* an object that points to what holds it */
    return *node != NULL ? TRC_OK : TRC_NO_MEMORY;
}

/* Nodes */

static const char *tag_after(const yaml_char_t *tag, const char *prefix) {
    return tag != NULL ? trc_text_after((const char *)tag, prefix) : NULL;
}

static cJSON *create_scalar(const yaml_event_t *event) {
    const yaml_char_t *tag = event->data.scalar.tag;
    const char *text = (const char *)event->data.scalar.value;
    const char *kind = tag_after(tag, STANDARD_TAG "python/");
    if (kind != NULL)
        return trc_python_scalar(kind, text);
    if (tag_after(tag, STANDARD_TAG "binary") != NULL)
        return trc_python_bytes(text);
    const bool is_text = tag_after(tag, STANDARD_TAG) != NULL
                             ? tag_after(tag, STANDARD_TAG "str") != NULL
                             : event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    return is_text ? cJSON_CreateString(text) : trc_value_of_plain_yaml(text);
}

static trc_status read_items(reader *self, unsigned depth, cJSON *list) {
    for (;;) {
        cJSON *item = NULL;
        TRC_TRY(read_next_node(self, depth, &item, false));
        if (item == NULL)
            return TRC_OK;
        cJSON_AddItemToArray(list, item);
    }
}

/* Moves the members of `from` whose keys are not in `keys` to `object`. */
static trc_status inherit(cJSON *object, trc_names *keys, cJSON *from) {
    for (cJSON *member = cJSON_IsObject(from) ? from->child : NULL, *next = NULL; member != NULL;
         member = next) {
        next = member->next;
        if (trc_names_find(keys, member->string) != TRC_NO_ID)
            continue;
        TRC_TRY(trc_names_add(keys, member->string, NULL));
        cJSON_AddItemToArray(object, cJSON_DetachItemViaPointer(from, member));
    }
    return TRC_OK;
}

static trc_status apply_merge_key(cJSON *object) {
    cJSON *merged = cJSON_DetachItemFromObjectCaseSensitive(object, "<<");
    if (merged == NULL)
        return TRC_OK;
    trc_names keys = {0};
    trc_status status = TRC_OK;
    for (const cJSON *own = object->child; own != NULL && status == TRC_OK; own = own->next)
        status = trc_names_add(&keys, own->string, NULL);
    for (cJSON *from = cJSON_IsArray(merged) ? merged->child : merged; from != NULL && status == TRC_OK;
         from = from->next)
        status = inherit(object, &keys, from);
    trc_names_release(&keys);
    cJSON_Delete(merged);
    return status;
}

static trc_status read_members(reader *self, unsigned depth, cJSON *object) {
    for (;;) {
        cJSON *key = NULL;
        cJSON *value = NULL;
        TRC_TRY(read_next_node(self, depth, &key, true));
        if (key == NULL)
            return apply_merge_key(object);
        trc_status status = read_next_node(self, depth, &value, false);
        if (status == TRC_OK)
            status = trc_python_add_item(object, key, value);
        cJSON_Delete(key);
        TRC_TRY(status);
    }
}

static trc_status read_collection(reader *self, bool is_list, const yaml_char_t *tag, unsigned depth,
                                  cJSON **node) {
    *node = is_list ? cJSON_CreateArray() : cJSON_CreateObject();
    if (*node == NULL)
        return TRC_NO_MEMORY;
    TRC_TRY(is_list ? read_items(self, depth + 1, *node) : read_members(self, depth + 1, *node));
    const char *kind = tag_after(tag, STANDARD_TAG "python/");
    if (kind != NULL)
        *node = trc_python_collection(kind, *node);
    return *node != NULL ? TRC_OK : TRC_NO_MEMORY;
}

/* After a failure *node is NULL. */
static trc_status read_node(reader *self, const yaml_event_t *event, unsigned depth, cJSON **node) {
    if (depth > TRC_MAX_JSON_DEPTH)
        return TRC_FAIL(self->error, TRC_DAMAGED, "the YAML is nested over the limit of %d levels",
                        TRC_MAX_JSON_DEPTH);
    const bool is_list = event->type == YAML_SEQUENCE_START_EVENT;
    const yaml_char_t *anchor = NULL;
    trc_status status = TRC_OK;
    if (event->type == YAML_ALIAS_EVENT) {
        status = read_alias(self, event, depth, node);
    } else if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        *node = create_scalar(event);
        status = *node != NULL ? TRC_OK : TRC_NO_MEMORY;
    } else if (is_list || event->type == YAML_MAPPING_START_EVENT) {
        anchor = is_list ? event->data.sequence_start.anchor : event->data.mapping_start.anchor;
        TRC_TRY(set_anchor(self, anchor, NULL));
        status = read_collection(self, is_list,
                                 is_list ? event->data.sequence_start.tag : event->data.mapping_start.tag,
                                 depth, node);
    } else if (event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT) {
        return read_next_node(self, depth, node, false);
    }
    if (status == TRC_OK)
        status = set_anchor(self, anchor, *node);
    if (status != TRC_OK) {
        cJSON_Delete(*node);
        *node = NULL;
    }
    return status;
}

/* NOLINTEND(misc-no-recursion) */

static trc_status read_document(reader *self, cJSON **root) {
    TRC_TRY(read_next_node(self, 0, root, false));
    if (cJSON_IsObject(*root))
        return TRC_OK;
    const bool is_empty = *root == NULL || cJSON_IsNull(*root);
    cJSON_Delete(*root);
    *root = is_empty ? cJSON_CreateObject() : NULL;
    if (!is_empty)
        return TRC_FAIL(self->error, TRC_DAMAGED, "the YAML is not a mapping");
    return *root != NULL ? TRC_OK : TRC_NO_MEMORY;
}

trc_status trc_yaml_parse(trc_span text, cJSON **root, trc_error *error) {
    *root = NULL;
    reader self = {.error = error};
    if (!yaml_parser_initialize(&self.parser))
        return TRC_NO_MEMORY;
    yaml_parser_set_input_string(&self.parser, text.size > 0 ? text.bytes : (const uint8_t *)"", text.size);
    const trc_status status = read_document(&self, root);
    yaml_parser_delete(&self.parser);
    for (size_t i = 0; i < self.anchors.count; i++)
        cJSON_Delete(self.anchors.items[i]);
    free(self.anchors.items);
    trc_names_release(&self.anchor_names);
    return status;
}
