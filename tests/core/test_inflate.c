/* zlib is the oracle. */
#include "support.h"

#include "format/inflate.h"

#include <stdlib.h>
#include <zlib.h>

/* Noise, skewed bytes that need long codes, runs, and repeats from near and far. */
static void fill(uint8_t *bytes, size_t size, uint64_t *seed) {
    for (size_t at = 0; at < size;) {
        const uint64_t kind = next_random(seed) % 5;
        const size_t distance = at == 0 ? 0 : 1 + next_random(seed) % (kind == 3 && at > 12 ? 12 : at);
        for (size_t left = 1 + next_random(seed) % 700; left > 0 && at < size; left--, at++)
            bytes[at] = kind == 0                    ? (uint8_t)next_random(seed)
                        : kind == 1                  ? (uint8_t)__builtin_ctzll(next_random(seed) | 1U << 20)
                        : kind == 2 || distance == 0 ? 0
                                                     : bytes[at - distance];
    }
}

/* Of exactly its size, so that the sanitizer sees any read past its end. */
static trc_bytes deflated(uint8_t *plain, size_t size, int level, int strategy) {
    z_stream stream = {.next_in = plain, .avail_in = (uInt)size, .avail_out = (uInt)(2 * size + 64)};
    uint8_t *room = stream.next_out = malloc(stream.avail_out);
    assert_int_equal(deflateInit2(&stream, level, Z_DEFLATED, 15, 8, strategy), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return (trc_bytes){realloc(room, stream.total_out), stream.total_out, stream.total_out};
}

static const struct {
    int level, strategy;
} ways[] = {{0, Z_DEFAULT_STRATEGY}, {9, Z_DEFAULT_STRATEGY}, {1, Z_RLE}, {6, Z_FIXED}, {1, Z_HUFFMAN_ONLY}};

static void what_zlib_deflates_comes_back_and_only_at_its_size(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t size = 0; size < 300000; size += 1 + size / 3) {
        uint8_t *plain = malloc(size + 1);
        uint8_t *out = malloc(size + 1);
        fill(plain, size, &seed);
        for (size_t way = 0; way < TRC_COUNT_OF(ways); way++) {
            const trc_bytes packed = deflated(plain, size, ways[way].level, ways[way].strategy);
            assert_false(trc_inflate(trc_span_of(&packed), out, size + 1));
            assert_false(size > 0 && trc_inflate(trc_span_of(&packed), out + 2, size - 1));
            assert_true(trc_inflate(trc_span_of(&packed), out + 1, size));
            assert_memory_equal(out + 1, plain, size);
            free(packed.items);
        }
        free(plain);
        free(out);
    }
}

static void a_stream_that_is_cut_or_changed_never_gives_other_bytes(void **state) {
    (void)state;
    enum { SIZE = 2500 };
    uint64_t seed = 2;
    uint8_t plain[SIZE];
    uint8_t out[SIZE];
    fill(plain, SIZE, &seed);
    for (size_t way = 0; way < TRC_COUNT_OF(ways); way++) {
        const trc_bytes packed = deflated(plain, SIZE, ways[way].level, ways[way].strategy);
        for (size_t at = 0; at < packed.count; at++)
            assert_false(trc_inflate((trc_span){packed.items, at}, out, SIZE));
        for (size_t bit = 0; bit < 8 * packed.count; bit += bit < 1000 ? 1 : 7) {
            packed.items[bit / 8] ^= (uint8_t)(1U << bit % 8);
            if (trc_inflate(trc_span_of(&packed), out, SIZE)) {
                uint8_t expected[SIZE];
                const bool is_sound =
                    uncompress(expected, &(uLongf){SIZE}, packed.items, packed.count) == Z_OK;
                assert_memory_equal(out, is_sound ? expected : plain, SIZE);
            }
            packed.items[bit / 8] ^= (uint8_t)(1U << bit % 8);
        }
        free(packed.items);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_zlib_deflates_comes_back_and_only_at_its_size),
        cmocka_unit_test(a_stream_that_is_cut_or_changed_never_gives_other_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
