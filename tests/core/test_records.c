#include "support.h"

#include "fetch/record_task.h"
#include "format/record.h"
#include "system/crc32c_hardware.h"

#include <stdlib.h>

static trc_crc32c crc;

static uint32_t crc_of_text(const trc_crc32c *engine, const char *text) {
    return trc_crc32c_extend(engine, 0, (const uint8_t *)text, strlen(text));
}

static void crc_gives_the_published_check_values(void **state) {
    (void)state;
    assert_int_equal(crc_of_text(&crc, "123456789"), 0xE3069283);
    const uint8_t zeros[32] = {0};
    assert_int_equal(trc_crc32c_extend(&crc, 0, zeros, sizeof zeros), 0x8A9136AA);
    assert_int_equal(trc_record_checked_footer(crc_of_text(&crc, "0x12345678")), TRC_RECORD_UNCHECKED_FOOTER);
}

static void hardware_crc_agrees_at_every_length_and_alignment(void **state) {
    (void)state;
    trc_crc32c hardware = crc;
    assert_true(trc_crc32c_use_hardware(&hardware));
    assert_true(hardware.advance != crc.advance);
    static uint8_t bytes[30000];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)next_random(&seed);
    for (size_t start = 0; start < 9; start++) {
        for (size_t size = 0; start + size <= sizeof bytes; size += 1 + size / 300 * 7) {
            const uint32_t first_half = trc_crc32c_extend(&hardware, 0, bytes + start, size / 2);
            assert_int_equal(
                trc_crc32c_extend(&hardware, first_half, bytes + start + size / 2, size - size / 2),
                trc_crc32c_extend(&crc, 0, bytes + start, size));
        }
    }
}

static void long_checksums_agree_and_join(void **state) {
    (void)state;
    trc_crc32c hardware = crc;
    assert_true(trc_crc32c_use_hardware(&hardware));
    static uint8_t bytes[200003];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)next_random(&seed);
    const uint32_t whole = trc_crc32c_extend(&crc, 0, bytes, sizeof bytes);
    for (size_t cut = 0; cut < sizeof bytes; cut += 32768 + cut % 7 + 1) {
        const size_t rest = sizeof bytes - cut;
        const uint32_t first = trc_crc32c_extend(&hardware, 0, bytes, cut);
        const uint32_t second = trc_crc32c_extend(&hardware, 0, bytes + cut, rest);
        assert_int_equal(trc_crc32c_extend(&hardware, first, bytes + cut, rest), whole);
        assert_int_equal(trc_crc32c_multiply(first, trc_crc32c_carrier(rest)) ^ second, whole);
    }
}

static void a_checksum_taken_while_copying_agrees_and_the_copy_is_exact(void **state) {
    (void)state;
    trc_crc32c engines[] = {crc, crc};
    assert_true(trc_crc32c_use_hardware(&engines[1]));
    static uint8_t bytes[150001];
    static uint8_t copy[sizeof bytes + 2];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(next_random(&seed) | 1);
    for (size_t i = 0; i < TRC_COUNT_OF(engines); i++) {
        for (size_t size = 0; size <= sizeof bytes; size += 1 + size / 3) {
            memset(copy, 0, size + 2);
            assert_int_equal(trc_crc32c_extend_and_copy(&engines[i], 7, copy + 1, bytes, size),
                             trc_crc32c_extend(&crc, 7, bytes, size));
            assert_true(copy[0] == 0 && memcmp(copy + 1, bytes, size) == 0 && copy[size + 1] == 0);
        }
    }
}

static void a_header_notices_any_flipped_bit(void **state) {
    (void)state;
    const uint64_t payload_size = UINT64_C(5) << 30;
    uint8_t header[TRC_RECORD_HEADER_SIZE];
    trc_record_encode_header(&crc, payload_size, header);
    uint64_t size = 0;
    assert_true(trc_record_decode_header(&crc, header, &size));
    assert_int_equal(size, payload_size + TRC_RECORD_FRAMING_SIZE);
    for (size_t bit = 0; bit < sizeof header * 8; bit++) {
        header[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_false(trc_record_decode_header(&crc, header, &size));
        header[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

/* Decodes from a head and a tail alone, as for a tensor too large to hold. */
static void assert_round_trip(const trc_event *event) {
    trc_bytes head = {0};
    trc_bytes tail = {0};
    assert_ok(trc_event_encode_tail(event->step, &tail));
    assert_ok(trc_event_encode_head(event, tail.count, &head));
    const uint64_t content_size = trc_event_content_size(event);
    if (content_size == 0) {
        assert_ok(trc_bytes_append(&head, tail.items, tail.count));
        tail.count = 0;
    }
    const trc_event_layout layout =
        trc_event_locate(head.items, head.count, head.count + content_size + tail.count);
    assert_int_equal(layout.head_size, head.count);
    assert_int_equal(layout.content_size, content_size);

    trc_event decoded;
    trc_error error;
    assert_ok(trc_event_decode(&layout, head.items, tail.items, tail.count, &decoded, &error));
    assert_string_equal(decoded.name, event->name);
    assert_true(decoded.wall_time == event->wall_time);
    assert_int_equal(decoded.step.global, event->step.global);
    assert_int_equal(decoded.step.in_mode, event->step.in_mode);
    assert_int_equal(decoded.step.mode, event->step.mode);
    assert_int_equal(decoded.dtype, event->dtype);
    assert_int_equal(decoded.element_count, event->element_count);
    assert_int_equal(decoded.shape.rank, event->shape.rank);
    assert_memory_equal(decoded.shape.sizes, event->shape.sizes, event->shape.rank * sizeof(int64_t));
    trc_event_release(&decoded);
    free(head.items);
    free(tail.items);
}

static void events_round_trip_wherever_a_length_gains_a_byte(void **state) {
    (void)state;
    trc_event event = {
        .wall_time = 1.5, .step = {5000000000, 7, TRC_EVAL}, .name = "fc1/weight", .dtype = TRC_UINT8};
    for (int bits = 7; bits <= 28; bits += 7) {
        for (int64_t size = (INT64_C(1) << bits) - 128; size <= INT64_C(1) << bits; size++) {
            event.shape = (trc_shape){1, {size}};
            event.element_count = (uint64_t)size;
            assert_round_trip(&event);
        }
    }
    event.shape.sizes[0] = (int64_t)(event.element_count = TRC_MAX_CONTENT_SIZE);
    assert_round_trip(&event);
}

static trc_bytes make_record(void) {
    const float content[] = {1, 2, 3, 4, 5, 6};
    const trc_event event = {.step = {3, 1, TRC_TRAIN},
                             .name = "w",
                             .dtype = TRC_FLOAT32,
                             .shape = {2, {2, 3}},
                             .element_count = 6};
    trc_bytes record = {0};
    trc_bytes tail = {0};
    assert_non_null(TRC_ARRAY_OPEN(&record, 0, TRC_RECORD_HEADER_SIZE));
    assert_ok(trc_event_encode_tail(event.step, &tail));
    assert_ok(trc_event_encode_head(&event, tail.count, &record));
    assert_ok(trc_bytes_append(&record, content, sizeof content));
    assert_ok(trc_bytes_append(&record, tail.items, tail.count));
    trc_record_encode_header(&crc, record.count - TRC_RECORD_HEADER_SIZE, record.items);
    const uint32_t footer = TRC_RECORD_UNCHECKED_FOOTER;
    assert_ok(trc_bytes_append(&record, &footer, sizeof footer));
    free(tail.items);
    return record;
}

/* With no checksum, damage to the elements cannot be seen; but content must never be found out of bounds. */
static void a_payload_with_any_one_byte_changed_is_decoded_safely(void **state) {
    (void)state;
    trc_bytes record = make_record();
    size_t rejected = 0;
    for (size_t at = TRC_RECORD_HEADER_SIZE; at < record.count; at++) {
        const uint8_t original = record.items[at];
        for (unsigned byte = 0; byte < 256; byte++) {
            record.items[at] = (uint8_t)byte;
            trc_event event;
            trc_error error;
            const trc_status status = trc_record_decode(&crc, record.items, record.count, &event, &error);
            if (status == TRC_OK) {
                const size_t size = record.count - TRC_RECORD_FRAMING_SIZE;
                const trc_event_layout layout =
                    trc_event_locate(record.items + TRC_RECORD_HEADER_SIZE, size, size);
                assert_true(layout.head_size + trc_event_content_size(&event) <= size);
                trc_event_release(&event);
            } else {
                assert_int_equal(status, TRC_DAMAGED);
                assert_true(byte != original);
                rejected++;
            }
        }
        record.items[at] = original;
    }
    assert_true(rejected > (size_t)255 * 20);
    free(record.items);
}

int main(void) {
    trc_crc32c_init(&crc);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crc_gives_the_published_check_values),
        cmocka_unit_test(hardware_crc_agrees_at_every_length_and_alignment),
        cmocka_unit_test(long_checksums_agree_and_join),
        cmocka_unit_test(a_checksum_taken_while_copying_agrees_and_the_copy_is_exact),
        cmocka_unit_test(a_header_notices_any_flipped_bit),
        cmocka_unit_test(events_round_trip_wherever_a_length_gains_a_byte),
        cmocka_unit_test(a_payload_with_any_one_byte_changed_is_decoded_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
