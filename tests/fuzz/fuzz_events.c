/* A record's payload. It must read alike in one piece and in three, and after it has been written again. */
#include "fetch/record_task.h"
#include "folder.h"
#include "format/record.h"

#include <string.h>

static void require_alike(const trc_event *a, const trc_event *b) {
    REQUIRE(strcmp(a->name, b->name) == 0 && a->dtype == b->dtype && a->shape.rank == b->shape.rank &&
            a->element_count == b->element_count && a->step.global == b->step.global &&
            a->step.mode == b->step.mode);
}

static trc_status decode(trc_span payload, trc_event *event) {
    trc_bytes record = {0};
    trc_error error;
    uint64_t size = 0;
    fuzz_append_record(payload, true, &record);
    REQUIRE(trc_record_decode_header(fuzz_crc(), record.items, &size) && size == record.count);
    const trc_status status = trc_record_decode(fuzz_crc(), record.items, record.count, event, &error);
    free(record.items);
    return status;
}

static void read_in_pieces(trc_span payload, const trc_event *whole) {
    const trc_event_layout layout = trc_event_locate(payload.bytes, payload.size * 3 / 4, payload.size);
    const size_t tail_start = (size_t)(layout.head_size + layout.content_size);
    trc_event event;
    trc_error error;
    if (trc_event_decode(&layout, payload.bytes, payload.bytes + tail_start, payload.size - tail_start,
                         &event, &error) != TRC_OK)
        return;
    if (whole != NULL)
        require_alike(whole, &event);
    trc_event_release(&event);
}

static void write_again(const trc_event *event) {
    trc_bytes payload = {0};
    trc_bytes tail = {0};
    REQUIRE(trc_event_encode_tail(event->step, &tail) == TRC_OK);
    REQUIRE(trc_event_encode_head(event, tail.count, &payload) == TRC_OK);
    const size_t size = (size_t)trc_event_content_size(event);
    memset(TRC_ARRAY_OPEN(&payload, payload.count, size), 0, size);
    REQUIRE(trc_bytes_append(&payload, tail.items, tail.count) == TRC_OK);
    trc_event again;
    REQUIRE(decode(trc_span_of(&payload), &again) == TRC_OK);
    require_alike(event, &again);
    trc_event_release(&again);
    free(payload.items);
    free(tail.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    trc_event event;
    const bool is_sound = decode((trc_span){data, size}, &event) == TRC_OK;
    read_in_pieces((trc_span){data, size}, is_sound ? &event : NULL);
    if (is_sound) {
        write_again(&event);
        trc_event_release(&event);
    }
    return 0;
}
