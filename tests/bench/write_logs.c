/* Writes TensorBoard logs with the records that PyTorch's writer makes, far sooner than it would.
 *
 *     write_logs FOLDER RUNS STEPS SCALARS HISTOGRAMS IMAGES */
#include "base/endian.h"
#include "format/record.h"
#include "format/tensorflow/tensorboard.h"
#include "measure.h"

#include <sys/stat.h>

enum { BUCKETS = 700, IMAGE_SIZE = 50000, SIZE_BYTES = 3 };

static void require(bool is_fine) {
    if (!is_fine)
        abort();
}

static void append(trc_bytes *out, const void *bytes, size_t size) {
    require(trc_bytes_append(out, bytes, size) == TRC_OK);
}

static void append_number(trc_bytes *out, uint8_t key, uint64_t number) {
    const uint8_t field[] = {key, (uint8_t)(number | 0x80), (uint8_t)(number >> 7 | 0x80),
                             (uint8_t)(number >> 14)};
    append(out, field, sizeof field);
}

/* We have no encoder of images. Noise stands in for a PNG's compressed pixels. */
static void append_image(const trc_crc32c *crc, trc_summary_label label, trc_bytes *out) {
    static uint64_t noise = 1;
    const size_t start = out->count;
    const size_t image_size = 1 + SIZE_BYTES + IMAGE_SIZE;
    const size_t value_size = (size_t)2 * (1 + SIZE_BYTES) + strlen(label.tag) + image_size;
    append(out, (uint8_t[TRC_RECORD_HEADER_SIZE + 1]){[TRC_RECORD_HEADER_SIZE] = 0x09},
           TRC_RECORD_HEADER_SIZE + 1);
    append(out, &label.wall_time, sizeof label.wall_time);
    append_number(out, 0x10, (uint64_t)label.step);
    append_number(out, 0x2A, 1 + SIZE_BYTES + value_size);
    append_number(out, 0x0A, value_size);
    append_number(out, 0x0A, strlen(label.tag));
    append(out, label.tag, strlen(label.tag));
    append_number(out, 0x22, image_size);
    append_number(out, 0x22, IMAGE_SIZE);
    for (size_t at = 0; at < IMAGE_SIZE; at += sizeof noise) {
        noise = noise * 6364136223846793005U + 1;
        append(out, &noise, sizeof noise);
    }
    const size_t size = out->count - start - TRC_RECORD_HEADER_SIZE;
    trc_record_encode_header(crc, size, out->items + start);
    const uint32_t footer = trc_record_checked_footer(
        trc_crc32c_extend(crc, 0, out->items + start + TRC_RECORD_HEADER_SIZE, size));
    append(out, &footer, sizeof footer);
}

static void append_histogram(const trc_crc32c *crc, trc_summary_label label, trc_bytes *out) {
    static trc_interval buckets[BUCKETS];
    for (size_t i = 0; i < BUCKETS; i++)
        buckets[i] = (trc_interval){(double)i, (double)i + 1, 1 + (i + (size_t)label.step) % 9};
    const trc_stats stats = {.max = BUCKETS, .mean = BUCKETS / 2.0, .l2 = 1e5};
    require(trc_tensorboard_intervals(crc, label, &stats, &(trc_intervals){buckets, BUCKETS, 0}, out) ==
            TRC_OK);
}

static void write_step(const trc_crc32c *crc, long step, const long counts[3], trc_bytes *out) {
    static const char *const kinds[] = {"metrics/m", "weights/w", "samples/s"};
    for (size_t kind = 0; kind < 3; kind++) {
        for (long i = 0; i < counts[kind]; i++) {
            char tag[48];
            snprintf(tag, sizeof tag, "%s%ld", kinds[kind], i);
            const trc_summary_label label = {tag, step, 1.7e9 + (double)step};
            if (kind == 0)
                require(trc_tensorboard_scalar(crc, label, (double)i + 1 / (1 + (double)step), out) ==
                        TRC_OK);
            else
                (kind == 1 ? append_histogram : append_image)(crc, label, out);
        }
    }
}

int main(int argc, char **argv) {
    require(argc == 7);
    long sizes[5];
    for (int i = 0; i < 5; i++)
        sizes[i] = strtol(argv[2 + i], NULL, 10);
    static trc_crc32c crc;
    trc_crc32c_init(&crc);
    trc_bytes records = {0};
    const double start = seconds();
    for (long run = 0; run < sizes[0]; run++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/run%ld", argv[1], run);
        require(mkdir(path, 0777) == 0);
        snprintf(path, sizeof path, "%s/run%ld/events.out.tfevents.1700000000.host", argv[1], run);
        FILE *file = fopen(path, "wb");
        require(file != NULL);
        for (long step = 0; step < sizes[1]; step++, records.count = 0) {
            write_step(&crc, step, sizes + 2, &records);
            require(fwrite(records.items, 1, records.count, file) == records.count);
        }
        require(fclose(file) == 0);
    }
    free(records.items);
    report(seconds() - start);
    return 0;
}
