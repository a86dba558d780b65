#include "digest/bin_rows.h"

#include "base/endian.h"

#include <math.h>
#include <stdlib.h>

/* Codes below 32 are their counts. After that, each doubling has CODES_PER_OCTAVE. */
enum { FRACTION_BITS = 4, CODES_PER_OCTAVE = 1 << FRACTION_BITS };
enum { CODE_LIMIT = 50 * CODES_PER_OCTAVE, MAX_RUN_LENGTH = 1024, FIRST_SLOTS = 2048 };

/* A double's exponent and leading bits are just that, and no count has more bits than one holds. */
static uint16_t code_of(uint64_t count) {
    enum { MANTISSA_BITS = 52, EXPONENT_BIAS = 1023 };
    const uint64_t leading = trc_bits_of_double((double)(int64_t)count) >> (MANTISSA_BITS - FRACTION_BITS);
    const uint64_t code = leading - (uint64_t)(EXPONENT_BIAS + FRACTION_BITS - 1) * CODES_PER_OCTAVE;
    return (uint16_t)(count < CODES_PER_OCTAVE ? count : code);
}

static uint64_t least_count_of(unsigned code) {
    const unsigned octave = code / CODES_PER_OCTAVE;
    return octave == 0 ? code : (uint64_t)(CODES_PER_OCTAVE + code % CODES_PER_OCTAVE) << ((octave - 1) & 63);
}

/* By how much a count may exceed the least that has its code. */
static uint64_t slack_of(unsigned code) {
    return least_count_of(code + 1) - least_count_of(code) - 1;
}

static size_t code_count(const trc_bin_row *row) {
    return (size_t)(row->runs[0].length + row->runs[1].length);
}

/* Gives room for the row's codes. NULL when out of memory. */
static uint16_t *open_row(trc_bin_rows *bins, const trc_bin_row *row) {
    const size_t start = bins->codes.count;
    uint16_t *codes = TRC_ARRAY_OPEN(&bins->codes, start, code_count(row));
    const trc_status status = codes != NULL ? TRC_ARRAY_ADD(&bins->starts, start) : TRC_NO_MEMORY;
    return status == TRC_OK && TRC_ARRAY_ADD(&bins->rows, *row) == TRC_OK ? codes : NULL;
}

trc_status trc_bin_rows_add(trc_bin_rows *bins, const trc_histogram *histogram) {
    const size_t count = histogram != NULL ? histogram->bins.count : 0;
    const trc_bin *given = count > 0 ? histogram->bins.items : NULL;
    size_t negatives = 0;
    TRC_SEEK(negatives, count, given[negatives].key < TRC_FLOAT_SIGN >> histogram->shift);
    const size_t bounds[] = {0, negatives, count};
    trc_bin_row row = {0};
    for (size_t run = 0; run < 2; run++) {
        if (bounds[run] == bounds[run + 1])
            continue;
        row.runs[run].first_key = given[bounds[run]].key;
        row.runs[run].length = given[bounds[run + 1] - 1].key - given[bounds[run]].key + 1;
    }
    uint16_t *codes = open_row(bins, &row);
    if (codes == NULL)
        return TRC_NO_MEMORY;
    memset(codes, 0, code_count(&row) * sizeof *codes);
    for (size_t run = 0; run < 2; codes += row.runs[run++].length)
        for (size_t i = bounds[run]; i < bounds[run + 1]; i++)
            codes[given[i].key - row.runs[run].first_key] = code_of(given[i].count);
    return TRC_OK;
}

static const uint16_t *codes_of(const trc_bin_rows *bins, size_t index) {
    return bins->codes.items + bins->starts.items[index];
}

trc_status trc_bin_rows_add_from(trc_bin_rows *bins, const trc_bin_rows *from, size_t index) {
    uint16_t *codes = open_row(bins, &from->rows.items[index]);
    if (codes == NULL)
        return TRC_NO_MEMORY;
    memcpy(codes, codes_of(from, index), code_count(&from->rows.items[index]) * sizeof *codes);
    return TRC_OK;
}

/* Reading */

static uint64_t binned_count(const trc_stats *stats) {
    return stats->count - stats->zeros - stats->nan - stats->positive_inf - stats->negative_inf;
}

typedef struct {
    uint64_t least, slack;
} total_range;

static total_range total_of(const uint16_t *codes, size_t count) {
    total_range total = {0};
    for (size_t i = 0; i < count; i++) {
        total.least += least_count_of(codes[i]);
        total.slack += slack_of(codes[i]);
    }
    return total;
}

static bool keys_fit(const trc_bin_row *row, const trc_stats *stats) {
    const unsigned shift = trc_histogram_shift(stats->min, stats->max);
    uint64_t next_key = trc_histogram_key(stats->min, shift);
    for (size_t run = 0; run < 2; run++) {
        if (row->runs[run].length == 0)
            continue;
        if (row->runs[run].first_key < next_key)
            return false;
        next_key = row->runs[run].first_key + row->runs[run].length;
    }
    return next_key <= (uint64_t)trc_histogram_key(stats->max, shift) + 1;
}

bool trc_bin_rows_fit(const trc_bin_rows *bins, const trc_rows *rows) {
    for (size_t i = 0; i < rows->rows.count; i++) {
        const trc_row *row = &rows->rows.items[i];
        if (row->dtype == 0 || row->dtype == TRC_STRING || trc_row_has_element(rows, row))
            continue;
        const trc_stats stats = trc_row_stats(rows, row);
        const total_range total = total_of(codes_of(bins, i), code_count(&bins->rows.items[i]));
        if (binned_count(&stats) < total.least || binned_count(&stats) - total.least > total.slack ||
            (total.least > 0 && !keys_fit(&bins->rows.items[i], &stats)))
            return false;
    }
    return true;
}

/* Each bin takes the same share of its slack, which is the one that makes the total right. */
static void restore_counts(const trc_bin_row *row, const uint16_t *codes, uint64_t total_count,
                           trc_histogram *histogram) {
    const total_range total = total_of(codes, code_count(row));
    uint64_t missing = total_count - total.least;
    uint64_t slack_left = total.slack;
    for (size_t run = 0; run < 2; run++) {
        for (uint64_t i = 0; i < row->runs[run].length; i++) {
            const unsigned code = *codes++;
            if (code == 0)
                continue;
            const uint64_t slack = slack_of(code);
            const uint64_t added =
                slack > 0 ? (uint64_t)round((double)missing * ((double)slack / (double)slack_left)) : 0;
            missing -= added;
            slack_left -= slack;
            histogram->bins.items[histogram->bins.count++] =
                (trc_bin){(uint32_t)(row->runs[run].first_key + i), least_count_of(code) + added};
        }
    }
}

trc_status trc_bin_rows_read(const trc_bin_rows *bins, const trc_rows *rows, size_t index,
                             trc_histogram *histogram) {
    const trc_row *row = &rows->rows.items[index];
    const trc_stats stats = trc_row_stats(rows, row);
    histogram->zeros = histogram->bins.count = 0;
    if (row->dtype == 0 || row->dtype == TRC_STRING || isnan(stats.min))
        return TRC_OK;
    if (TRC_ARRAY_OPEN(&histogram->bins, 0, code_count(&bins->rows.items[index]) + 1) == NULL)
        return TRC_NO_MEMORY;
    histogram->bins.count = 0;
    histogram->min = stats.min;
    histogram->max = stats.max;
    histogram->zeros = stats.zeros;
    histogram->shift = trc_histogram_shift(stats.min, stats.max);
    if (stats.count > 1)
        restore_counts(&bins->rows.items[index], codes_of(bins, index), binned_count(&stats), histogram);
    else if (stats.zeros == 0)
        histogram->bins.items[histogram->bins.count++] =
            (trc_bin){trc_histogram_key(stats.min, histogram->shift), 1};
    return TRC_OK;
}

/* Coding. A code is stored as its difference from the last one in its slot, as protobuf's sint32 is. Most
 * runs need only one byte for each, and have loops of their own that vectorise. */

typedef struct {
    uint16_t slots[FIRST_SLOTS + MAX_RUN_LENGTH];
} predictor;

static uint16_t zigzag(uint16_t code, uint16_t previous) {
    const uint16_t change = (uint16_t)(code - previous);
    return (uint16_t)((unsigned)change << 1 ^ (0U - (change >> 15)));
}

static uint16_t unzigzag(unsigned coded, uint16_t previous) {
    return (uint16_t)(previous + (coded >> 1 ^ (0U - (coded & 1))));
}

/* Gives the end of what it wrote. */
static uint8_t *encode_run(const uint16_t *restrict codes, size_t length, uint16_t *restrict previous,
                           uint8_t *restrict out) {
    uint16_t all = 0;
    for (size_t i = 0; i < length; i++) {
        all |= zigzag(codes[i], previous[i]);
        out[i] = (uint8_t)zigzag(codes[i], previous[i]);
    }
    size_t size = all < 0x80 ? length : 0;
    for (size_t i = size; i < length; i++) {
        const uint16_t coded = zigzag(codes[i], previous[i]);
        out[size] = (uint8_t)(coded < 0x80 ? coded : coded | 0x80);
        out[size + 1] = (uint8_t)(coded >> 7);
        size += coded < 0x80 ? 1 : 2;
    }
    memcpy(previous, codes, length * sizeof *codes);
    return out + size;
}

trc_status trc_bin_rows_encode(const trc_bin_rows *bins, trc_encoded_bins *encoded) {
    trc__bins__init(&encoded->message);
    TRC_TRY(trc_table_encode(bins->rows.items, sizeof(trc_bin_row), bins->rows.count, &encoded->table));
    uint8_t *const start = malloc(2 * bins->codes.count + 1);
    if (start == NULL)
        return TRC_NO_MEMORY;
    predictor previous = {0};
    uint8_t *end = start;
    for (size_t i = 0; i < bins->rows.count; i++) {
        const uint16_t *codes = codes_of(bins, i);
        const trc_bin_row *row = &bins->rows.items[i];
        for (size_t run = 0; run < 2; codes += row->runs[run++].length)
            end = encode_run(codes, (size_t)row->runs[run].length,
                             previous.slots + row->runs[run].first_key % FIRST_SLOTS, end);
    }
    encoded->message.table = encoded->table.columns;
    encoded->message.n_table = encoded->table.column_count;
    encoded->message.codes = (ProtobufCBinaryData){(size_t)(end - start), start};
    return TRC_OK;
}

void trc_encoded_bins_release(trc_encoded_bins *encoded) {
    free(encoded->table.bytes);
    free(encoded->message.codes.data);
}

/* Fills `starts`, and gives the number of codes; or SIZE_MAX if that is over `most`, or a run is impossible.
 */
static size_t lay_out(trc_bin_rows *bins, size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < bins->rows.count; i++) {
        const trc_bin_row *row = &bins->rows.items[i];
        for (size_t run = 0; run < 2; run++)
            if (row->runs[run].length > MAX_RUN_LENGTH || row->runs[run].first_key > UINT32_MAX)
                return SIZE_MAX;
        bins->starts.items[i] = count;
        count += code_count(row);
        if (count > most)
            return SIZE_MAX;
    }
    return count;
}

/* Moves `coded` past the run. */
static bool decode_run(trc_span *coded, size_t length, uint16_t *restrict previous,
                       uint16_t *restrict codes) {
    const uint8_t *restrict bytes = coded->bytes;
    if (coded->size < length)
        return false;
    uint8_t all = 0;
    for (size_t i = 0; i < length; i++) {
        all |= bytes[i];
        codes[i] = unzigzag(bytes[i], previous[i]);
    }
    size_t size = all < 0x80 ? length : 0;
    for (size_t i = size; i < length; i++) {
        if (size == coded->size || (bytes[size] >= 0x80 && size + 1 == coded->size))
            return false;
        const unsigned first = bytes[size++];
        codes[i] =
            unzigzag(first < 0x80 ? first : (first & 0x7F) | (unsigned)bytes[size++] << 7, previous[i]);
    }
    memcpy(previous, codes, length * sizeof *codes);
    if (size > 0)
        *coded = (trc_span){bytes + size, coded->size - size};
    return true;
}

static bool decode_codes(trc_span coded, trc_bin_rows *bins) {
    predictor previous = {0};
    uint16_t *codes = bins->codes.items;
    for (const trc_bin_row *row = bins->rows.items; row < bins->rows.items + bins->rows.count; row++)
        for (size_t run = 0; run < 2; codes += row->runs[run++].length)
            if (!decode_run(&coded, (size_t)row->runs[run].length,
                            previous.slots + row->runs[run].first_key % FIRST_SLOTS, codes))
                return false;
    uint16_t greatest = 0;
    for (size_t i = 0; i < bins->codes.count; i++)
        greatest = bins->codes.items[i] > greatest ? bins->codes.items[i] : greatest;
    return coded.size == 0 && greatest < CODE_LIMIT;
}

trc_status trc_bin_rows_decode(const Trc__Bins *message, size_t row_count, trc_bin_rows *bins) {
    trc_bin_rows_clear(bins);
    if (message == NULL)
        return TRC_DAMAGED;
    if (TRC_ARRAY_OPEN(&bins->rows, 0, row_count) == NULL ||
        TRC_ARRAY_OPEN(&bins->starts, 0, row_count) == NULL)
        return TRC_NO_MEMORY;
    if (!trc_table_decode(message->table, message->n_table, bins->rows.items, sizeof(trc_bin_row), row_count))
        return TRC_DAMAGED;
    const size_t count = lay_out(bins, message->codes.len);
    if (count == SIZE_MAX)
        return TRC_DAMAGED;
    if (TRC_ARRAY_OPEN(&bins->codes, 0, count) == NULL)
        return TRC_NO_MEMORY;
    return decode_codes((trc_span){message->codes.data, message->codes.len}, bins) ? TRC_OK : TRC_DAMAGED;
}

void trc_bin_rows_clear(trc_bin_rows *bins) {
    bins->rows.count = bins->starts.count = bins->codes.count = 0;
}

void trc_bin_rows_release(trc_bin_rows *bins) {
    free(bins->rows.items);
    free(bins->starts.items);
    free(bins->codes.items);
    *bins = (trc_bin_rows){0};
}
