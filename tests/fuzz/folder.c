#include "folder.h"

#include "base/endian.h"
#include "base/text.h"
#include "digest.pb-c.h"
#include "format/record.h"
#include "system/crc32c_hardware.h"

#include <string.h>
#include <zlib.h>

static const uint8_t mark[] = {0xF5, 0xC0, 0xFA};

const trc_crc32c *fuzz_crc(void) {
    static trc_crc32c crc;
    if (crc.advance == NULL) {
        trc_crc32c_init(&crc);
        trc_crc32c_use_hardware(&crc);
    }
    return &crc;
}

static void append(trc_bytes *out, const void *bytes, size_t size) {
    REQUIRE(trc_bytes_append(out, bytes, size) == TRC_OK);
}

void fuzz_append_record(trc_span payload, bool is_checked, trc_bytes *out) {
    uint8_t header[TRC_RECORD_HEADER_SIZE];
    uint8_t footer[TRC_RECORD_FOOTER_SIZE];
    trc_record_encode_header(fuzz_crc(), payload.size, header);
    const uint32_t crc = trc_crc32c_extend(fuzz_crc(), 0, payload.bytes, payload.size);
    trc_store_u32(footer, is_checked ? trc_record_checked_footer(crc) : TRC_RECORD_UNCHECKED_FOOTER);
    append(out, header, sizeof header);
    append(out, payload.bytes, payload.size);
    append(out, footer, sizeof footer);
}

/* As one stored block, since setting up zlib would take most of the fuzzer's time. */
void fuzz_append_deflated(trc_span message, trc_bytes *out) {
    const uint16_t size = message.size < UINT16_MAX ? (uint16_t)message.size : UINT16_MAX;
    uint8_t start[7] = {0x78, 0x01, 0x01};
    uint8_t end[4];
    trc_store_u32(start + 3, size | ~(uint32_t)size << 16);
    trc_store_u32(end, __builtin_bswap32((uint32_t)adler32(1, message.bytes, size)));
    trc_bytes stream = {0};
    append(&stream, start, sizeof start);
    append(&stream, message.bytes, size);
    append(&stream, end, sizeof end);
    Trc__Packed packed = TRC__PACKED__INIT;
    packed.size = size;
    packed.deflated = (ProtobufCBinaryData){stream.count, stream.items};
    REQUIRE(trc_record_append(fuzz_crc(), &packed.base, out) == TRC_OK);
    free(stream.items);
}

/* Files */

static fuzz_file *find(const fuzz_folder *folder, const char *path, uint64_t place) {
    for (size_t i = 0; i < folder->files.count; i++)
        if (folder->files.items[i].place == place && strcmp(folder->files.items[i].path, path) == 0)
            return &folder->files.items[i];
    return NULL;
}

static trc_bytes *find_or_add(fuzz_folder *folder, const char *path, uint64_t place) {
    if (find(folder, path, place) == NULL)
        REQUIRE(TRC_ARRAY_ADD(&folder->files, (fuzz_file){trc_text_copy(path), place, {0}}) == TRC_OK);
    return &find(folder, path, place)->bytes;
}

/* False if the file is missing. *size becomes that of a Z piece. */
static bool read_range(const fuzz_folder *folder, const char *path, uint64_t offset, uint64_t *size,
                       trc_bytes *out) {
    const fuzz_file *file = *size != TRC_TO_THE_END ? find(folder, path, offset) : NULL;
    if (file != NULL) {
        append(out, file->bytes.items, *size = file->bytes.count);
        return true;
    }
    file = find(folder, path, WHOLE_FILE);
    if (file != NULL && offset < file->bytes.count) {
        const size_t left = file->bytes.count - offset;
        append(out, file->bytes.items + offset, *size != TRC_TO_THE_END && *size < left ? *size : left);
    }
    return file != NULL;
}

static bool list(const fuzz_folder *folder, const char *parent, trc_bytes *out) {
    trc_names names = {0};
    for (size_t i = 0; i < folder->files.count; i++) {
        const char *inside = trc_text_after(folder->files.items[i].path, parent);
        if (inside == NULL || *inside == '\0')
            continue;
        const size_t size = strcspn(inside, "/");
        char *name = strndup(inside, size + (inside[size] == '/'));
        if (trc_names_find(&names, name) == TRC_NO_ID)
            append(out, name, strlen(name) + 1);
        REQUIRE(trc_names_add(&names, name, NULL) == TRC_OK);
        free(name);
    }
    trc_names_release(&names);
    return out->count > 0;
}

static bool measure(const fuzz_folder *folder, const char *path, trc_bytes *out) {
    const fuzz_file *file = find(folder, path, WHOLE_FILE);
    uint8_t size[sizeof(uint64_t)];
    trc_store_u64(size, file != NULL ? file->bytes.count : 0);
    append(out, size, sizeof size);
    return file != NULL;
}

trc_reply fuzz_folder_serve(const fuzz_folder *folder, trc_request *request) {
    REQUIRE(request->path[0] != '/' && trc_text_after(request->path, "../") == NULL &&
            strstr(request->path, "/../") == NULL);
    trc_bytes bytes = {0};
    const bool exists = request->kind == TRC_REQUEST_LIST ? list(folder, request->path, &bytes)
                        : request->kind == TRC_REQUEST_SIZE
                            ? measure(folder, request->path, &bytes)
                            : read_range(folder, request->path, request->offset, &request->size, &bytes);
    if (!exists || bytes.count == 0) {
        free(bytes.items);
        return (trc_reply){.outcome = exists ? TRC_REPLY_OK : TRC_REPLY_MISSING};
    }
    return (trc_reply){TRC_REPLY_OK, realloc(bytes.items, bytes.count), bytes.count};
}

/* As a store */

static trc_status store_read(trc_store *store, const char *path, uint64_t offset, size_t size, trc_bytes *out,
                             trc_error *error) {
    (void)error;
    out->count = 0;
    if (size > 0)
        read_range((fuzz_folder *)store, path, offset, &(uint64_t){size}, out);
    return TRC_OK;
}

static trc_status store_append(trc_store *store, const char *path, trc_span bytes, trc_error *error) {
    (void)error;
    append(find_or_add((fuzz_folder *)store, path, WHOLE_FILE), bytes.bytes, bytes.size);
    return TRC_OK;
}

static void store_remove(trc_store *store, const char *path) {
    fuzz_folder *folder = (fuzz_folder *)store;
    for (size_t i = folder->files.count; i-- > 0;) {
        fuzz_file *file = &folder->files.items[i];
        if (strcmp(file->path, path) != 0)
            continue;
        free(file->path);
        free(file->bytes.items);
        *file = folder->files.items[--folder->files.count];
    }
}

static trc_status store_rename(trc_store *store, const char *from, const char *to, trc_error *error) {
    const fuzz_folder *folder = (fuzz_folder *)store;
    if (find(folder, from, WHOLE_FILE) == NULL)
        return TRC_FAIL(error, TRC_IO_ERROR, "%s is missing.", from);
    store_remove(store, to);
    for (size_t i = 0; i < folder->files.count; i++) {
        if (strcmp(folder->files.items[i].path, from) != 0)
            continue;
        free(folder->files.items[i].path);
        folder->files.items[i].path = trc_text_copy(to);
    }
    return TRC_OK;
}

/* Bundles */

static const uint8_t *next_mark(const uint8_t *at, const uint8_t *end) {
    for (; (at = memchr(at, mark[0], (size_t)(end - at))) != NULL; at++)
        if ((size_t)(end - at) > sizeof mark && at[1] == mark[1] && at[2] == mark[2])
            return at;
    return end;
}

static void add_piece(fuzz_folder *folder, uint8_t letter, trc_span piece, trc_path *path) {
    const uint8_t *newline = letter == 'F' ? memchr(piece.bytes, '\n', piece.size) : NULL;
    if (newline != NULL) {
        const size_t size = (size_t)(newline - piece.bytes);
        *path = (trc_path){0};
        memcpy(path->text, piece.bytes, size < sizeof path->text ? size : sizeof path->text - 1);
        if (trc_path_stays_inside(path->text))
            append(find_or_add(folder, path->text, WHOLE_FILE), newline + 1, piece.size - size - 1);
    } else if (!trc_path_stays_inside(path->text)) {
        return; /* no folder has such a file */
    } else if (letter == 'R' || letter == 'U') {
        fuzz_append_record(piece, letter == 'R', find_or_add(folder, path->text, WHOLE_FILE));
    } else if (letter == 'Z' && piece.size >= sizeof(uint32_t) &&
               trc_text_ends_with(path->text, ".segment")) {
        fuzz_append_deflated((trc_span){piece.bytes + sizeof(uint32_t), piece.size - sizeof(uint32_t)},
                             find_or_add(folder, path->text, trc_load_u32(piece.bytes)));
    }
}

fuzz_folder fuzz_folder_of(trc_span bundle) {
    fuzz_folder folder = {
        .store = {
            .read = store_read, .append = store_append, .rename = store_rename, .remove = store_remove}};
    const uint8_t *end = bundle.bytes + bundle.size;
    trc_path path = {0};
    for (const uint8_t *at = next_mark(bundle.bytes, end); at < end;) {
        const uint8_t *start = at + sizeof mark + 1;
        at = next_mark(start, end);
        add_piece(&folder, start[-1], (trc_span){start, (size_t)(at - start)}, &path);
    }
    return folder;
}

void fuzz_folder_release(fuzz_folder *folder) {
    for (size_t i = 0; i < folder->files.count; i++) {
        free(folder->files.items[i].path);
        free(folder->files.items[i].bytes.items);
    }
    free(folder->files.items);
}
