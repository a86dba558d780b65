/* Index and collections files, and the names of files. What is accepted must survive being written again. */
#include "base/text.h"
#include "digest/manifest.h"
#include "folder.h"
#include "format/index.h"
#include "format/reduction.h"

#include <string.h>

static void try_index(trc_span bytes) {
    trc_index index;
    trc_index again = {0};
    trc_error error;
    char *text = NULL;
    if (trc_index_decode(bytes.bytes, bytes.size, &index, &error) == TRC_OK && index.records.count > 0) {
        REQUIRE(trc_path_stays_inside(index.events_path));
        REQUIRE(trc_index_encode(&index, &text) == TRC_OK);
        REQUIRE(trc_index_decode((const uint8_t *)text, strlen(text), &again, &error) == TRC_OK);
        REQUIRE(again.records.count == index.records.count && again.shapes.count == index.shapes.count &&
                again.mode == index.mode && again.mode_step == index.mode_step);
        for (size_t i = 0; i < index.records.count; i++)
            REQUIRE(again.records.items[i].offset == index.records.items[i].offset &&
                    strcmp(again.records.items[i].name, index.records.items[i].name) == 0);
    }
    cJSON_free(text);
    trc_index_release(&index);
    trc_index_release(&again);
}

static void try_collections(trc_span bytes) {
    trc_collections collections = {0};
    trc_error error;
    char *text = NULL;
    if (trc_collections_decode(bytes.bytes, bytes.size, &collections, &error) == TRC_OK) {
        const size_t count = collections.members.count;
        REQUIRE(trc_collections_encode(&collections, &text) == TRC_OK);
        REQUIRE(trc_collections_read_file(trc_span_of_text(text), &collections, &error) == TRC_OK);
        REQUIRE(collections.members.count == count);
    }
    cJSON_free(text);
    trc_collections_release(&collections);
}

static void try_name(const char *name) {
    int64_t number = 0;
    trc_worker_name worker;
    trc_segment_name segment;
    trc_reduction reduction = 0;
    if (trc_parse_step_file(name, TRC_EVENTS_SUFFIX, &number, &worker))
        REQUIRE(trc_text_ends_with(trc_path_of_events(number, worker.text).text, TRC_EVENTS_SUFFIX));
    if (trc_parse_collections_file(name, &worker))
        REQUIRE(trc_text_ends_with(trc_path_of_collections(worker.text).text, ".json"));
    if (trc_parse_worker_folder(name, &worker))
        REQUIRE(trc_path_stays_inside(trc_path_in_digest(worker.text, TRC_JOURNAL).text));
    if (trc_parse_segment_file(name, &segment))
        REQUIRE(trc_text_ends_with(trc_path_of_segment("w", &segment).text, ".segment"));
    if (trc_parse_numbered_folder(name, &number))
        REQUIRE(number >= 0);
    if (trc_reduction_parse(name, &reduction) != NULL)
        REQUIRE(reduction < TRC_REDUCTION_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_index((trc_span){data, size});
    try_collections((trc_span){data, size});
    char *name = strndup((const char *)data, size);
    try_name(name);
    free(name);
    return 0;
}
