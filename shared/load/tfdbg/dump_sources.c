#include "load/tfdbg/dump_sources.h"

#include "base/text.h"
#include "digest/segment.h"
#include "format/wire.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FILE_PATH = 1, FILE_LINE = 3, FRAME_ID = 1, FRAME_PLACE = 2, PLACE_FILE = 1, PLACE_LINE = 2 };
enum { LOCATION_FRAME_ID = 2, MOST_CODE = 200 };

static bool lies_in(const char *path, const char *folder) {
    const size_t size = strlen(folder);
    for (const char *at = strstr(path, folder); at != NULL; at = strstr(at + 1, folder))
        if (at > path && (at[-1] == '/' || at[-1] == '\\') && (at[size] == '/' || at[size] == '\\'))
            return true;
    return false;
}

static unsigned interest_of(const char *path) {
    const bool is_installed = lies_in(path, "site-packages") || lies_in(path, "dist-packages");
    if ((is_installed && (lies_in(path, "tensorflow") || lies_in(path, "tensorflow_core"))) ||
        strstr(path, "__autograph_generated_file") != NULL)
        return 0;
    if (strstr(path, "<frozen") != NULL || (!is_installed && strstr(path, "/lib/python") != NULL))
        return 1;
    return is_installed ? 2 : 3;
}

trc_status trc_dump_sources_add_file(trc_dump_sources *sources, trc_span message) {
    const char *path = trc_wire_text(trc_wire_find(message, FILE_PATH).bytes, &sources->room);
    TRC_TRY(path != NULL ? TRC_ARRAY_ADD(&sources->files, (trc_source_file){.interest = interest_of(path)})
                         : TRC_NO_MEMORY);
    trc_source_file *file = &sources->files.items[sources->files.count - 1];
    file->path = trc_text_copy(path);
    if (file->path == NULL)
        return TRC_NO_MEMORY;
    return file->interest > 0 ? trc_bytes_append(&file->message, message.bytes, message.size) : TRC_OK;
}

trc_status trc_dump_sources_add_frame(trc_dump_sources *sources, trc_span message, size_t first_file) {
    const trc_span place = trc_wire_find(message, FRAME_PLACE).bytes;
    const uint64_t file = trc_wire_find(place, PLACE_FILE).integer;
    if (first_file >= sources->files.count || file >= sources->files.count - first_file)
        return TRC_OK;
    const char *text = trc_wire_text(trc_wire_find(message, FRAME_ID).bytes, &sources->room);
    uint32_t id = 0;
    TRC_TRY(text != NULL ? TRC_NAMES_ADD_WITH_ITEM(&sources->frame_ids, &sources->frames, text, &id)
                         : TRC_NO_MEMORY);
    sources->frames.items[id] =
        (trc_stack_frame){(uint32_t)(first_file + file), trc_wire_find(place, PLACE_LINE).integer};
    return TRC_OK;
}

static trc_status add_frame(trc_dump_sources *sources, trc_stack_frame frame, trc_prose *text) {
    const trc_source_file *file = &sources->files.items[frame.file];
    trc_prose_add(text, "%s:%" PRIu64, trc_source_without_home(file->path), frame.line);
    trc_wire wire = {trc_span_of(&file->message), false};
    trc_field line = {0};
    for (uint64_t number = 0; number < frame.line; number++)
        if (!trc_wire_next_numbered(&wire, FILE_LINE, &line))
            return TRC_OK;
    while (line.bytes.size > 0 && (line.bytes.bytes[0] == ' ' || line.bytes.bytes[0] == '\t'))
        line.bytes = trc_span_skip(line.bytes, 1);
    line.bytes.size = line.bytes.size < MOST_CODE ? line.bytes.size : MOST_CODE;
    const char *code = trc_wire_text(line.bytes, &sources->room);
    if (code != NULL && code[0] != '\0')
        trc_prose_add(text, ": %.*s", (int)strcspn(code, "\r\n"), code);
    return code != NULL ? TRC_OK : TRC_NO_MEMORY;
}

trc_status trc_dump_sources_describe(trc_dump_sources *sources, trc_span location, trc_prose *text) {
    const trc_stack_frame *best = NULL;
    trc_wire wire = {location, false};
    /* The innermost frame comes last. */
    for (trc_field field; trc_wire_next_numbered(&wire, LOCATION_FRAME_ID, &field);) {
        const char *name = trc_wire_text(field.bytes, &sources->room);
        if (name == NULL)
            return TRC_NO_MEMORY;
        const uint32_t id = trc_names_find(&sources->frame_ids, name);
        const trc_stack_frame *frame = id != TRC_NO_ID ? &sources->frames.items[id] : NULL;
        if (frame != NULL && (best == NULL || sources->files.items[frame->file].interest >=
                                                  sources->files.items[best->file].interest))
            best = frame;
    }
    if (best != NULL)
        TRC_TRY(add_frame(sources, *best, text));
    return text->failed ? TRC_NO_MEMORY : TRC_OK;
}

void trc_dump_sources_release(trc_dump_sources *sources) {
    for (size_t i = 0; i < sources->files.count; i++) {
        free(sources->files.items[i].path);
        free(sources->files.items[i].message.items);
    }
    trc_names_release(&sources->frame_ids);
    free(sources->files.items);
    free(sources->frames.items);
    free(sources->room.items);
}
