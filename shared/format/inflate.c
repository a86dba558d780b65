/* The formats are those of RFC 1950 and RFC 1951. */
#include "format/inflate.h"

#include "base/endian.h"

#include <zlib.h>

enum {
    END_OF_BLOCK = 256,
    LENGTH_SYMBOLS = 29,
    DISTANCE_SYMBOLS = 30,
    MOST_SYMBOLS = 288,
    MOST_DISTANCES = 32
};
enum { LONGEST_CODE = 15, TABLE_BITS = 11, LENGTH_BITS = 4, REFILLED_BITS = 56 };
#define NO_SYMBOL 0xFFFFU

/* Past the end it gives zeros, and `at` goes on counting. */
typedef struct {
    trc_span input;
    size_t at;
    uint64_t bits;
    unsigned count;
} bit_reader;

static inline void refill(bit_reader *reader) {
    if (reader->at + sizeof(uint64_t) <= reader->input.size) {
        reader->bits |= trc_load_u64(reader->input.bytes + reader->at) << reader->count;
        reader->at += (63 - reader->count) / 8;
        reader->count |= REFILLED_BITS;
        return;
    }
    for (; reader->count < REFILLED_BITS; reader->count += 8, reader->at++)
        if (reader->at < reader->input.size)
            reader->bits |= (uint64_t)reader->input.bytes[reader->at] << reader->count;
}

/* No more than REFILLED_BITS may be taken between refills. */
static inline unsigned take(bit_reader *reader, unsigned count) {
    const unsigned taken = (unsigned)reader->bits & ((1U << count) - 1);
    reader->bits >>= count;
    reader->count -= count;
    return taken;
}

/* Takes whole bytes, from the next that is untouched. NULL if there are too few. */
static const uint8_t *take_bytes(bit_reader *reader, size_t count) {
    const size_t start = reader->at - reader->count / 8;
    if (start > reader->input.size || count > reader->input.size - start)
        return NULL;
    *reader = (bit_reader){.input = reader->input, .at = start + count};
    return reader->input.bytes + start;
}

/* Huffman codes */

typedef struct {
    unsigned mask;
    uint16_t table[1 << TABLE_BITS]; /* by the next bits: a symbol above its code's length, or 0 if that is
                                        longer */
    uint16_t counts[LONGEST_CODE + 1];
    uint16_t symbols[MOST_SYMBOLS]; /* in the order of their codes */
} code;

static unsigned reversed(unsigned bits, unsigned count) {
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0F0F) << 4 | (bits >> 4 & 0x0F0F);
    return ((bits & 0xFF) << 8 | bits >> 8) >> (16 - count);
}

/* False if there are more codes than their lengths have room for. */
static bool make_code(const uint8_t *lengths, size_t count, code *self) {
    memset(self->counts, 0, sizeof self->counts);
    for (size_t symbol = 0; symbol < count; symbol++)
        self->counts[lengths[symbol]]++;
    unsigned starts[LONGEST_CODE + 2] = {0};
    unsigned longest = 0;
    for (unsigned length = 1, room = 2; length <= LONGEST_CODE; room = 2 * (room - self->counts[length++])) {
        if (self->counts[length] > room)
            return false;
        starts[length + 1] = starts[length] + self->counts[length];
        longest = self->counts[length] > 0 ? length : longest;
    }
    for (size_t symbol = 0; symbol < count; symbol++)
        if (lengths[symbol] > 0)
            self->symbols[starts[lengths[symbol]]++] = (uint16_t)symbol;

    /* The table doubles for each length, and the shorter codes with it. */
    const uint16_t *symbol = self->symbols;
    self->table[0] = 0;
    self->mask = 0;
    for (unsigned length = 1, next = 0; length <= longest && length <= TABLE_BITS; length++, next *= 2) {
        memcpy(self->table + self->mask + 1, self->table, (self->mask + 1) * sizeof *self->table);
        self->mask = 2 * self->mask + 1;
        for (unsigned i = 0; i < self->counts[length]; i++)
            self->table[reversed(next++, length)] = (uint16_t)((unsigned)*symbol++ << LENGTH_BITS | length);
    }
    return true;
}

/* As the table has it; or 0 if no code begins so. */
static unsigned find_long_code(const code *self, unsigned bits) {
    const unsigned ahead = reversed(bits & 0xFFFF, LONGEST_CODE + 1);
    for (unsigned length = 1, first = 0, passed = 0; length <= LONGEST_CODE; length++) {
        const unsigned place = (ahead >> (LONGEST_CODE + 1 - length)) - first;
        if (place < self->counts[length])
            return (unsigned)self->symbols[passed + place] << LENGTH_BITS | length;
        passed += self->counts[length];
        first = 2 * (first + self->counts[length]);
    }
    return 0;
}

static inline unsigned take_entry(bit_reader *reader, unsigned entry) {
    take(reader, entry & ((1U << LENGTH_BITS) - 1));
    return entry >> LENGTH_BITS;
}

static inline unsigned take_symbol(bit_reader *reader, const code *self) {
    unsigned entry = self->table[reader->bits & self->mask];
    entry = entry != 0 ? entry : find_long_code(self, (unsigned)reader->bits);
    return entry != 0 ? take_entry(reader, entry) : NO_SYMBOL;
}

/* Blocks */

typedef struct {
    bit_reader reader;
    uint8_t *out;
    size_t size, filled;
    code symbols, distances;
} inflater;

static bool make_fixed_codes(inflater *self) {
    uint8_t lengths[MOST_SYMBOLS + MOST_DISTANCES];
    for (size_t at = 0; at < sizeof lengths; at++)
        lengths[at] = at >= MOST_SYMBOLS ? 5 : at < 144 || at >= 280 ? 8 : at < END_OF_BLOCK ? 9 : 7;
    return make_code(lengths, MOST_SYMBOLS, &self->symbols) &&
           make_code(lengths + MOST_SYMBOLS, MOST_DISTANCES, &self->distances);
}

static bool read_lengths(bit_reader *reader, const code *of_lengths, uint8_t *lengths, size_t count) {
    enum { REPEAT = 16, FEW_ZEROS, MANY_ZEROS };
    for (size_t at = 0; at < count;) {
        refill(reader);
        const unsigned symbol = take_symbol(reader, of_lengths);
        if (symbol < REPEAT) {
            lengths[at++] = (uint8_t)symbol;
            continue;
        }
        const size_t times =
            symbol == MANY_ZEROS ? 11 + take(reader, 7) : 3 + take(reader, symbol == REPEAT ? 2 : 3);
        if (symbol == NO_SYMBOL || (symbol == REPEAT && at == 0) || times > count - at)
            return false;
        memset(lengths + at, symbol == REPEAT ? lengths[at - 1] : 0, times);
        at += times;
    }
    return true;
}

static bool read_codes(inflater *self) {
    static const uint8_t order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    bit_reader *reader = &self->reader;
    const size_t symbols = END_OF_BLOCK + 1 + take(reader, 5);
    const size_t distances = 1 + take(reader, 5);
    uint8_t lengths[MOST_SYMBOLS + MOST_DISTANCES] = {0};
    for (size_t at = 0, count = 4 + take(reader, 4); at < count; at++) {
        refill(reader);
        lengths[order[at]] = (uint8_t)take(reader, 3);
    }
    return make_code(lengths, sizeof order, &self->symbols) &&
           read_lengths(reader, &self->symbols, lengths, symbols + distances) &&
           make_code(lengths, symbols, &self->symbols) &&
           make_code(lengths + symbols, distances, &self->distances);
}

/* Lengths and distances alike: each `2^shift` symbols have one more extra bit than those before. */
static inline size_t take_number(bit_reader *reader, unsigned symbol, unsigned shift) {
    const unsigned stride = 1U << shift;
    if (symbol < 2 * stride)
        return symbol;
    const unsigned extra = (symbol >> shift) - 1;
    return ((stride + symbol % stride) << extra) + take(reader, extra);
}

static inline void repeat(uint8_t *to, size_t distance, size_t length, size_t room) {
    const uint8_t *from = to - distance;
    if ((distance > 1 && distance < sizeof(uint64_t)) || room - length < sizeof(uint64_t)) {
        for (size_t at = 0; at < length; at++)
            to[at] = from[at];
        return;
    }
    const uint64_t run = *from * UINT64_C(0x0101010101010101);
    for (size_t at = 0; at < length; at += sizeof(uint64_t))
        trc_store_u64(to + at, distance == 1 ? run : trc_load_u64(from + at));
}

static bool read_coded_block(inflater *self) {
    enum {
        LITERALS_TO_A_REFILL = REFILLED_BITS / TABLE_BITS,
        FIRST_OTHER_ENTRY = END_OF_BLOCK << LENGTH_BITS
    };
    /* Copies, since a byte that is written might be any part of `self`, for all that the compiler knows. */
    bit_reader reader = self->reader;
    uint8_t *const out = self->out;
    const size_t size = self->size;
    const unsigned mask = self->symbols.mask;
    for (size_t filled = self->filled;;) {
        refill(&reader);
        const size_t start = filled;
        for (unsigned i = 0; i < LITERALS_TO_A_REFILL && size - start >= LITERALS_TO_A_REFILL; i++) {
            const unsigned entry = self->symbols.table[reader.bits & mask];
            if (entry == 0 || entry >= FIRST_OTHER_ENTRY)
                break;
            out[filled++] = (uint8_t)take_entry(&reader, entry);
        }
        if (filled - start == LITERALS_TO_A_REFILL)
            continue;
        refill(&reader);
        const unsigned symbol = take_symbol(&reader, &self->symbols);
        if (symbol == END_OF_BLOCK) {
            self->reader = reader;
            self->filled = filled;
            return true;
        }
        if (filled == size || symbol > END_OF_BLOCK + LENGTH_SYMBOLS)
            return false;
        if (symbol < END_OF_BLOCK) {
            out[filled++] = (uint8_t)symbol;
            continue;
        }
        const size_t length = symbol == END_OF_BLOCK + LENGTH_SYMBOLS
                                  ? 258
                                  : 3 + take_number(&reader, symbol - END_OF_BLOCK - 1, 2);
        const unsigned of_distance = take_symbol(&reader, &self->distances);
        const size_t distance =
            of_distance < DISTANCE_SYMBOLS ? 1 + take_number(&reader, of_distance, 1) : SIZE_MAX;
        if (distance > filled || length > size - filled)
            return false;
        repeat(out + filled, distance, length, size - filled);
        filled += length;
    }
}

static bool read_stored_block(inflater *self) {
    const uint8_t *header = take_bytes(&self->reader, sizeof(uint32_t));
    const uint32_t sizes = header != NULL ? trc_load_u32(header) : 0;
    const size_t size = sizes & 0xFFFF;
    const uint8_t *bytes = take_bytes(&self->reader, size);
    if (size != ~sizes >> 16 || bytes == NULL || size > self->size - self->filled)
        return false;
    memcpy(self->out + self->filled, bytes, size);
    self->filled += size;
    return true;
}

static bool read_block(inflater *self, unsigned kind) {
    enum { STORED, FIXED, DYNAMIC };
    if (kind == STORED)
        return read_stored_block(self);
    return (kind == FIXED ? make_fixed_codes(self) : kind == DYNAMIC && read_codes(self)) &&
           read_coded_block(self);
}

bool trc_inflate(trc_span deflated, uint8_t *out, size_t size) {
    enum { HAS_DICTIONARY = 0x20 };
    inflater self; /* its codes are large, and are made before they are read */
    self.reader = (bit_reader){.input = deflated};
    self.out = out;
    self.size = size;
    self.filled = 0;
    const uint8_t *header = take_bytes(&self.reader, 2);
    if (header == NULL || (header[0] & 0x8F) != Z_DEFLATED || (header[0] << 8 | header[1]) % 31 != 0 ||
        header[1] & HAS_DICTIONARY)
        return false;
    for (bool is_last = false; !is_last;) {
        refill(&self.reader);
        is_last = take(&self.reader, 1);
        if (!read_block(&self, take(&self.reader, 2)))
            return false;
    }
    const uint8_t *checksum = take_bytes(&self.reader, sizeof(uint32_t));
    return checksum != NULL && self.filled == size &&
           __builtin_bswap32(trc_load_u32(checksum)) == adler32_z(1, out, size);
}
