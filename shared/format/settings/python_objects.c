#include "format/settings/python_objects.h"

#include "base/endian.h"
#include "base/prose.h"
#include "base/text.h"
#include "format/settings/scalars.h"

#include <string.h>

#define BYTES_PREFIX "bytes:"

enum { NUMBER_IN_BASE64 = 12 };

static const char *class_of(const char *kind) {
    const char *name = kind;
    for (const char *at = kind; *at != '\0'; at++)
        name = *at == '.' || *at == ':' ? at + 1 : name;
    return name;
}

cJSON *trc_python_bytes(const char *base64) {
    char text[sizeof BYTES_PREFIX + NUMBER_IN_BASE64] = BYTES_PREFIX;
    const size_t size = strcspn(base64, "\n");
    if (size > NUMBER_IN_BASE64)
        return cJSON_CreateString("bytes");
    memcpy(text + strlen(BYTES_PREFIX), base64, size);
    return cJSON_CreateString(text);
}

cJSON *trc_python_scalar(const char *kind, const char *text) {
    const char *name = strchr(kind, ':'); /* of a class, a function or a module */
    if (name != NULL)
        return cJSON_CreateString(name + 1);
    if (strcmp(kind, "str") == 0 || strcmp(kind, "unicode") == 0)
        return cJSON_CreateString(text);
    return strcmp(kind, "bytes") == 0 ? trc_python_bytes(text) : trc_value_of_plain_yaml(text);
}

/* As a little-endian number. Gives how many bytes there were. */
static unsigned read_base64(const char *text, uint64_t *bits) {
    static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned size = 0;
    unsigned pending = 0;
    unsigned pending_count = 0;
    for (const char *digit; size < 8 && *text != '\0' && (digit = strchr(ALPHABET, *text)) != NULL; text++) {
        pending = (pending << 6 | (unsigned)(digit - ALPHABET)) & 0xFFFF;
        pending_count += 6;
        if (pending_count >= 8) {
            pending_count -= 8;
            *bits |= (uint64_t)(pending >> pending_count & 0xFF) << 8 * size++;
        }
    }
    return size;
}

/* Its arguments are a dtype, such as "f8", and its bytes. */
static cJSON *create_numpy_scalar(const cJSON *arguments) {
    const char *dtype = cJSON_GetStringValue(cJSON_GetArrayItem(arguments, 0));
    const char *bytes = cJSON_GetStringValue(cJSON_GetArrayItem(arguments, 1));
    const char *base64 = dtype != NULL && bytes != NULL ? trc_text_after(bytes, BYTES_PREFIX) : NULL;
    uint64_t bits = 0;
    const unsigned size = base64 != NULL ? read_base64(base64, &bits) : 0;
    const uint64_t sign = size > 0 ? UINT64_C(1) << (8 * size - 1) : 0;
    const char letter = size > 0 ? dtype[0] : '\0';
    if (letter == 'b')
        return cJSON_CreateBool(bits != 0);
    if (letter == 'u' || letter == 'i')
        return cJSON_CreateNumber(letter == 'u' ? (double)bits : (double)(int64_t)((bits ^ sign) - sign));
    if (letter == 'f' && size >= 4)
        return trc_value_of_number(size == 4 ? (double)trc_float_of_bits((uint32_t)bits)
                                             : trc_double_of_bits(bits));
    return cJSON_CreateString("numpy scalar");
}

static cJSON *create_path(const cJSON *parts) {
    trc_prose path = {0};
    const char *separator = "";
    for (const cJSON *part = parts->child; part != NULL; part = part->next) {
        const char *text = cJSON_IsString(part) ? part->valuestring : "";
        trc_prose_add(&path, "%s%s", separator, text);
        separator = trc_text_ends_with(text, "/") || trc_text_ends_with(text, "\\") ? "" : "/";
    }
    cJSON *created =
        path.failed ? NULL : cJSON_CreateString(parts->child != NULL ? trc_prose_text(&path) : ".");
    trc_prose_release(&path);
    return created;
}

trc_status trc_python_add_item(cJSON *object, const cJSON *key, cJSON *value) {
    bool is_flat = !cJSON_IsObject(key); /* keys within keys would double their quotes at each level */
    for (const cJSON *part = key->child; part != NULL; part = part->next)
        is_flat &= part->child == NULL;
    char *printed = is_flat && !cJSON_IsString(key) ? cJSON_PrintUnformatted(key) : NULL;
    const bool is_added = cJSON_AddItemToObject(object,
                                                !is_flat          ? "object"
                                                : printed != NULL ? printed
                                                                  : key->valuestring,
                                                value);
    cJSON_free(printed);
    if (!is_added)
        cJSON_Delete(value);
    return is_added ? TRC_OK : TRC_NO_MEMORY;
}

static cJSON *create_dictionary(const cJSON *pairs) {
    trc_json json = trc_json_begin();
    for (const cJSON *pair = pairs->child; pair != NULL && !json.failed; pair = pair->next)
        if (pair->child != NULL && pair->child->next != NULL)
            json.failed = trc_python_add_item(json.root, pair->child,
                                              cJSON_Duplicate(pair->child->next, true)) != TRC_OK;
    if (json.failed)
        trc_json_discard(&json);
    return json.root;
}

/* A call by which Python would make the object again. */
static cJSON *create_called(const char *name, const cJSON *arguments) {
    const cJSON *first = cJSON_IsArray(arguments) ? arguments->child : NULL;
    if (trc_text_ends_with(name, "Path") && cJSON_IsArray(arguments))
        return create_path(arguments);
    if (first == NULL)
        return cJSON_CreateString(name);
    if (strcmp(name, "scalar") == 0)
        return create_numpy_scalar(arguments);
    if (strcmp(name, "OrderedDict") == 0)
        return create_dictionary(first);
    /* An enum has one argument, and so has a device. */
    if (first->next == NULL || strcmp(name, "dtype") == 0)
        return cJSON_Duplicate(first, true);
    return cJSON_CreateString(strcmp(name, "_reconstruct") == 0 ? "ndarray"
                              : trc_text_has(name, "_tensor")   ? "Tensor"
                                                                : name);
}

/* Its public attributes, and its class unless it only holds them. A network is known by its class alone. */
static cJSON *create_instance(const char *name, const cJSON *attributes) {
    trc_json json = trc_json_begin();
    const bool is_network = trc_json_member(attributes, "_modules") != NULL;
    for (const cJSON *each = attributes->child; each != NULL && !is_network; each = each->next)
        if (each->string[0] != '_')
            trc_json_add_named(&json, json.root, each->string, cJSON_Duplicate(each, true));
    const bool is_holder = trc_text_ends_with(name, "Namespace");
    if (!json.failed && !is_holder && json.root->child == NULL) {
        trc_json_discard(&json);
        return cJSON_CreateString(name);
    }
    if (!is_holder)
        trc_json_add_text_copy(&json, json.root, "class", name);
    if (json.failed)
        trc_json_discard(&json);
    return json.root;
}

static cJSON *create_object(const char *kind, const cJSON *node) {
    /* Of dictionaries and lists of other classes, and of OmegaConf's containers and values. */
    static const char *const CONTENTS[] = {"dictitems", "listitems", "_content", "_val"};
    for (size_t i = 0; i < TRC_COUNT_OF(CONTENTS); i++)
        if (trc_json_member(node, CONTENTS[i]) != NULL)
            return cJSON_Duplicate(trc_json_member(node, CONTENTS[i]), true);
    const char *name = class_of(kind);
    if (cJSON_IsArray(node)) /* a named tuple is made by "new" */
        return trc_text_after(kind, "object/new:") != NULL ? cJSON_Duplicate(node, true)
                                                           : create_called(name, node);
    if (trc_text_after(kind, "object:") != NULL)
        return create_instance(name, node);
    const cJSON *state = trc_json_member(node, "state");
    const cJSON *fields = trc_json_member(state, "__dict__"); /* pydantic's */
    return cJSON_IsObject(state) ? create_instance(name, cJSON_IsObject(fields) ? fields : state)
                                 : create_called(name, trc_json_member(node, "args"));
}

cJSON *trc_python_collection(const char *kind, cJSON *node) {
    if (trc_text_after(kind, "object") == NULL)
        return node;
    cJSON *created = create_object(kind, node);
    cJSON_Delete(node);
    return created;
}
