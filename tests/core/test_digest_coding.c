#include "support.h"

#include "base/endian.h"
#include "digest/journal.h"
#include "format/record.h"

#include <math.h>
#include <stdlib.h>

static trc_crc32c crc;

static void a_table_comes_back_whole_and_may_have_more_or_fewer_columns(void **state) {
    (void)state;
    enum { ROWS = 50 };
    uint64_t seed = 1;
    uint64_t cells[ROWS][4];
    for (size_t row = 0; row < ROWS; row++) {
        cells[row][0] = next_random(&seed) << 33 ^ next_random(&seed);
        cells[row][1] = 0;
        cells[row][2] = UINT64_MAX;
        cells[row][3] = 0x1100 + (row << 24);
    }
    trc_table table;
    assert_ok(trc_table_encode(cells, sizeof cells[0], ROWS, &table));
    assert_int_equal(table.columns[1].len, 0);
    assert_int_equal(table.columns[2].len, 9);
    assert_int_equal(table.columns[3].len, 9 + ROWS - 1);

    uint64_t wider[ROWS][5];
    uint64_t narrower[ROWS];
    assert_true(trc_table_decode(table.columns, 4, wider, sizeof wider[0], ROWS));
    assert_true(trc_table_decode(table.columns, 4, narrower, sizeof narrower[0], ROWS));
    for (size_t row = 0; row < ROWS; row++) {
        assert_memory_equal(wider[row], cells[row], sizeof cells[row]);
        assert_int_equal(wider[row][4], 0);
        assert_int_equal(narrower[row], cells[row][0]);
    }
    assert_false(trc_table_decode(table.columns, 4, wider, sizeof wider[0], ROWS - 1));
    free(table.bytes);
}

/* Measures the values into the draft. The caller frees the histogram's bins. */
static trc_stats add_tensor(trc_step_draft *draft, const char *name, const double *values, size_t count,
                            trc_histogram *histogram) {
    trc_stats_state measured = {0};
    assert_ok(
        trc_stats_add(trc_kernel_best(), &measured, histogram, TRC_FLOAT64, (const uint8_t *)values, count));
    const trc_stats stats = trc_stats_finish(&measured);
    trc_row row = {0};
    trc_row_describe(&row, TRC_FLOAT64, &stats, (const uint8_t *)values);
    assert_ok(trc_step_draft_add(draft, &(trc_label){name, {"role", "", "", "", ""}, false}, &row,
                                 &(trc_shape){1, {(int64_t)count}}, histogram));
    return stats;
}

static trc_bytes encode(trc_step_draft *draft) {
    trc_bytes record = {0};
    draft->step.mode = TRC_TRAIN;
    assert_ok(trc_step_draft_encode(draft, &crc, &record));
    trc_step_draft_release(draft);
    return record;
}

static void assert_eight_digits(double kept, double exact) {
    assert_true(kept == exact || fabs(kept - exact) <= 2e-9 * fabs(exact));
}

static void assert_bins_match(const trc_histogram *kept, const trc_histogram *exact) {
    assert_int_equal(kept->bins.count, exact->bins.count);
    assert_true(kept->zeros == exact->zeros && kept->shift == exact->shift);
    int64_t surplus = 0;
    for (size_t i = 0; i < exact->bins.count; i++) {
        const int64_t error = (int64_t)kept->bins.items[i].count - (int64_t)exact->bins.items[i].count;
        assert_int_equal(kept->bins.items[i].key, exact->bins.items[i].key);
        assert_true((uint64_t)llabs(error) <=
                    (exact->bins.items[i].count < 32 ? 0 : exact->bins.items[i].count / 16));
        surplus += error;
    }
    assert_int_equal(surplus, 0);
}

static void figures_keep_their_digits_at_any_magnitude_and_bins_their_total(void **state) {
    (void)state;
    static double values[20000];
    uint64_t seed = 2;
    for (int exponent = -1074; exponent <= 1023; exponent += 9) {
        const size_t count =
            next_random(&seed) % 4 == 0 ? 1 : 2 + next_random(&seed) % (TRC_COUNT_OF(values) - 2);
        const double centre = next_random(&seed) % 2 == 0 ? 0 : 1;
        const double spread = centre == 0 ? 1 : 1e-5;
        for (size_t i = 0; i < count; i++)
            values[i] = ldexp(centre + spread * pow((double)next_random(&seed) * 0x1p-30 - 1, 3), exponent);
        trc_step_draft draft = {0};
        trc_histogram exact = {0};
        const trc_stats stats = add_tensor(&draft, "x", values, count, &exact);
        trc_bytes record = encode(&draft);

        trc_segment segment = {0};
        trc_journal_progress progress;
        assert_ok(trc_journal_read(&crc, trc_span_of(&record), &segment, &progress));
        assert_int_equal(segment.tracks.count, 1);
        const trc_track_data *data = segment.tracks.items[0].data;
        const trc_stats kept = trc_row_stats(&data->rows, data->rows.rows.items);
        assert_true(kept.count == stats.count && kept.zeros == stats.zeros && kept.min == stats.min &&
                    kept.max == stats.max);
        assert_eight_digits(kept.mean, stats.mean);
        assert_eight_digits(kept.std, stats.std);
        assert_eight_digits(kept.l1, stats.l1);
        assert_eight_digits(kept.l2, stats.l2);
        trc_histogram histogram = {0};
        assert_true(trc_bin_rows_fit(&data->bins, &data->rows));
        assert_ok(trc_bin_rows_read(&data->bins, &data->rows, 0, &histogram));
        assert_bins_match(&histogram, &exact);

        free(histogram.bins.items);
        free(exact.bins.items);
        free(record.items);
        trc_segment_release(&segment);
    }
}

static void use_every_row(const trc_segment *segment) {
    trc_histogram histogram = {0};
    trc_histogram merged = {0};
    for (size_t i = 0; i < segment->tracks.count; i++) {
        const trc_track_data *data = segment->tracks.items[i].data;
        (void)trc_row_figures(&data->rows, data->rows.rows.items);
        if (!trc_bin_rows_fit(&data->bins, &data->rows))
            continue;
        assert_ok(trc_bin_rows_read(&data->bins, &data->rows, 0, &histogram));
        assert_ok(trc_histogram_merge(&merged, &histogram));
    }
    free(histogram.bins.items);
    free(merged.bins.items);
}

/* A checksum does not vouch for what another program wrote. The sanitizers are the check here. */
static void a_step_with_any_byte_changed_under_a_true_checksum_is_read_safely(void **state) {
    (void)state;
    trc_step_draft draft = {0};
    trc_histogram histograms[2] = {0};
    add_tensor(&draft, "a", (const double[]){-2, -1, 0, 1, 1, 3, (double)NAN}, 7, &histograms[0]);
    add_tensor(&draft, "b", (const double[]){5}, 1, &histograms[1]);
    trc_bytes record = encode(&draft);
    uint8_t *payload = record.items + TRC_RECORD_HEADER_SIZE;
    const size_t size = record.count - TRC_RECORD_FRAMING_SIZE;
    size_t rejected = 0;
    for (size_t at = 0; at < size; at++) {
        const uint8_t original = payload[at];
        for (unsigned byte = 0; byte < 256; byte += 1 + byte / 16) {
            payload[at] = (uint8_t)byte;
            trc_store_u32(payload + size,
                          trc_record_checked_footer(trc_crc32c_extend(&crc, 0, payload, size)));
            trc_segment segment = {0};
            trc_journal_progress progress;
            assert_ok(trc_journal_read(&crc, trc_span_of(&record), &segment, &progress));
            assert_int_equal(segment.steps.count, !progress.is_damaged);
            rejected += progress.is_damaged;
            use_every_row(&segment);
            trc_segment_release(&segment);
        }
        payload[at] = original;
    }
    assert_true(rejected > size);
    free(histograms[0].bins.items);
    free(histograms[1].bins.items);
    free(record.items);
}

int main(void) {
    trc_crc32c_init(&crc);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_comes_back_whole_and_may_have_more_or_fewer_columns),
        cmocka_unit_test(figures_keep_their_digits_at_any_magnitude_and_bins_their_total),
        cmocka_unit_test(a_step_with_any_byte_changed_under_a_true_checksum_is_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
