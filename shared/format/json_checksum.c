#include "format/json_checksum.h"

#include "base/hash.h"
#include "base/text.h"

#include <string.h>

#define KEY "checksum"
#define MOST_DIGITS 15
#define DIGITS_LIMIT INT64_C(1000000000000000)

static uint32_t with_text(uint32_t hash, const char *text) {
    return trc_hash_byte(trc_hash_text(hash, text), 0);
}

static uint32_t with_integer(uint32_t hash, int64_t number) {
    for (unsigned shift = 0; shift < 64; shift += 8)
        hash = trc_hash_byte(hash, (uint8_t)((uint64_t)number >> shift));
    return hash;
}

static bool read_digits(const char *text, int64_t *number) {
    const size_t size = strlen(text);
    return size <= MOST_DIGITS && trc_text_read_integer(text, size, number) == size;
}

/* As it is once printed: cJSON may round a number to 15 digits, and so make it whole. */
static bool read_integer(const cJSON *item, int64_t *number) {
    if (cJSON_IsRaw(item))
        return read_digits(item->valuestring, number);
    if (trc_json_read_integer(item, number))
        return *number < DIGITS_LIMIT;
    char text[40];
    return cJSON_IsNumber(item) && cJSON_PrintPreallocated((cJSON *)item, text, sizeof text, false) &&
           read_digits(text, number);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than TRC_MAX_JSON_DEPTH */
static uint32_t sum_of(const cJSON *item, uint32_t path, const cJSON *left_out) {
    int64_t number = 0;
    if (cJSON_IsString(item))
        return with_text(path, item->valuestring);
    if (read_integer(item, &number))
        return item != left_out ? with_integer(path, number) : 0;
    const bool has_keys = cJSON_IsObject(item);
    uint32_t sum = 0;
    int64_t index = 0;
    for (const cJSON *child = item->child; child != NULL; child = child->next, index++)
        sum += sum_of(child, has_keys ? with_text(path, child->string) : with_integer(path, index), left_out);
    return sum;
}

void trc_json_add_checksum(trc_json *json, cJSON *meta) {
    if (!json->failed)
        trc_json_add_integer(json, meta, KEY, sum_of(json->root, TRC_HASH_START, NULL));
}

trc_status trc_json_verify_checksum(const cJSON *root, const cJSON *meta, trc_error *error) {
    const cJSON *stated = trc_json_member(meta, KEY);
    if (stated == NULL || trc_json_member_number(meta, KEY) == sum_of(root, TRC_HASH_START, stated))
        return TRC_OK;
    return TRC_FAIL(error, TRC_DAMAGED,
                    "it does not match its \"" KEY "\" (delete that, if you have edited the file)");
}
