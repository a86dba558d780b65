/* The digest's decoders, on a bundle of one file: as a roster, as a journal, and as a segment. */
#include "digest/journal.h"
#include "digest/summary.h"
#include "folder.h"

static void read_rows(const trc_track_data *data) {
    trc_histogram histogram = {0};
    const bool has_bins = trc_bin_rows_fit(&data->bins, &data->rows);
    for (size_t i = 0; i < data->rows.rows.count; i++) {
        const trc_stats stats = trc_row_stats(&data->rows, &data->rows.rows.items[i]);
        REQUIRE(stats.nan + stats.zeros <= stats.count);
        if (has_bins)
            REQUIRE(trc_bin_rows_read(&data->bins, &data->rows, i, &histogram) == TRC_OK);
    }
    free(histogram.bins.items);
}

static void try_journal(trc_span bytes) {
    trc_names workers = {0};
    REQUIRE(trc_roster_decode(fuzz_crc(), bytes, &workers) != TRC_NO_MEMORY);
    trc_names_release(&workers);

    trc_manifest manifest;
    trc_segment steps = {0};
    trc_journal_progress progress;
    size_t size = 0;
    REQUIRE(trc_manifest_decode(fuzz_crc(), bytes, &manifest, &size) != TRC_NO_MEMORY);
    REQUIRE(trc_journal_read(fuzz_crc(), (trc_span){bytes.bytes + size, bytes.size - size}, &steps,
                             &progress) == TRC_OK);
    REQUIRE(progress.used <= bytes.size - size);
    REQUIRE(trc_manifest_infer_restarts(&manifest, &steps) == TRC_OK);
    trc_manifest_extend_spot_checks(&manifest, &steps);
    for (size_t i = 0; i < steps.tracks.count; i++)
        read_rows(steps.tracks.items[i].data);
    trc_segment_release(&steps);
    trc_manifest_release(&manifest);
}

static trc_span record_at(const fuzz_folder *folder, trc_place place) {
    for (size_t i = 0; i < folder->files.count; i++)
        if (folder->files.items[i].place == place.offset)
            return trc_span_of(&folder->files.items[i].bytes);
    return (trc_span){0};
}

static void read_segment(const fuzz_folder *folder, const trc_segment *segment) {
    for (size_t i = 0; i < segment->tracks.count; i++) {
        const trc_track *track = &segment->tracks.items[i];
        const trc_span rows = record_at(folder, track->rows_place);
        const trc_span bins = record_at(folder, track->bins_place);
        trc_track_data data = {0};
        if (trc_track_decode_rows(fuzz_crc(), track, rows, &data.rows) == TRC_OK &&
            trc_track_decode_bins(fuzz_crc(), track, bins, &data.bins) == TRC_OK)
            read_rows(&data);
        trc_track_data_release(&data);
    }
    trc_extents summary = {0};
    for (trc_grain grain = 0; grain < TRC_GRAINS; grain++)
        for (size_t i = 0; i < TRC_STATISTICS; i++)
            REQUIRE(trc_summary_decode(fuzz_crc(), segment, grain,
                                       record_at(folder, segment->summaries[grain][i]),
                                       &summary) != TRC_NO_MEMORY);
    free(summary.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_folder folder = fuzz_folder_of((trc_span){data, size});
    if (folder.files.count > 0 && folder.files.items[folder.files.count - 1].bytes.count > 0) {
        const trc_span last = trc_span_of(&folder.files.items[folder.files.count - 1].bytes);
        trc_segment segment;
        try_journal(last);
        if (trc_segment_decode_head(fuzz_crc(), last, &segment) == TRC_OK)
            read_segment(&folder, &segment);
        trc_segment_release(&segment);
    }
    fuzz_folder_release(&folder);
    return 0;
}
