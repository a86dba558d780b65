/* The library as it is shipped, over a long run. STEPS=1000000 makes it longer. */
#include "job.h"

#include <fcntl.h>
#include <malloc.h>

enum { PARTS = 10, STORED_INTERVAL = 999, MANIFEST_BYTES_PER_THOUSAND_STEPS = 256 };

typedef struct {
    size_t bytes, descriptors;
} usage;

static usage measure_usage(void) {
    const struct mallinfo2 heap = mallinfo2();
    usage used = {.bytes = heap.uordblks + heap.hblkhd};
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        used.descriptors += fcntl(descriptor, F_GETFD) >= 0;
    return used;
}

static void train(trs_writer *writer, int64_t from, int64_t to) {
    for (int64_t step = from; step < to; step++) {
        const float weights[] = {1, (float)step, 3};
        trs_tensor tensor = TRS_TENSOR_INIT;
        tensor.name = "weights";
        tensor.rank = 1;
        tensor.shape = &(int64_t){TRC_COUNT_OF(weights)};
        tensor.data = weights;
        tensor.flags = step % STORED_INTERVAL == 0 ? 0 : TRS_STATISTICS_ONLY;
        assert_ok(trs_writer_begin_step(writer, step, TRS_TRAIN, step, NULL));
        assert_ok(trs_writer_write(writer, &tensor, NULL));
        assert_ok(trs_writer_end_step(writer, NULL));
    }
    assert_ok(trs_writer_flush(writer, NULL));
}

static void memory_and_open_files_stay_flat(void **state) {
    const int64_t steps = campaign_size("STEPS", 200000) / PARTS;
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.queue_size_bytes = 1 << 16; /* or how full it has ever been would hide a slow leak */
    trs_writer *writer = NULL;
    assert_ok(trs_writer_open(*state, &options, &writer, NULL));
    train(writer, 0, steps);
    const usage early = measure_usage();
    for (int64_t part = 1; part < PARTS; part++)
        train(writer, part * steps, (part + 1) * steps);
    const usage late = measure_usage();
    print_message("from %zu bytes and %zu descriptors to %zu and %zu\n", early.bytes, early.descriptors,
                  late.bytes, late.descriptors);
    assert_in_range(late.bytes, 1,
                    early.bytes + options.queue_size_bytes +
                        (size_t)steps * PARTS / 1000 * MANIFEST_BYTES_PER_THOUSAND_STEPS);
    assert_int_equal(late.descriptors, early.descriptors);
    assert_ok(trs_writer_close(writer, NULL));
    assert_int_equal(count_steps(*state), PARTS * steps);
}

int main(void) {
    const struct CMUnitTest tests[] = {test_in_folder(memory_and_open_files_stay_flat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
