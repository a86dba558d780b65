/* Fails the writer's allocations and system calls in turn: every STRIDEth, and with STRIDE=1 all. */
#include "interposer.h"
#include "job.h"

#include <stdio.h>

/* A new run, which seals and merges; and one that goes back into the steps of that. */
static const attempt ATTEMPTS[] = {{0, 7, .number = 1}, {4, 8, .number = 2, .flags = TRS_RESUME | TRS_SYNC}};

static void assert_clear(fault_kind kind, trs_status status, const trs_error *error, const char *folder) {
    if (status == TRS_OK)
        return;
    if (kind == FAULT_NO_MEMORY && strstr(error->message, "thread cannot be started") == NULL) {
        assert_string_equal(error->message, "Out of memory.");
        assert_int_equal(status, TRS_NO_MEMORY);
        return;
    }
    if (kind == FAULT_SHORT || kind == FAULT_INTERRUPTION)
        fail_msg("%s", error->message);
    assert_int_equal(status, TRS_IO_ERROR);
    assert_mentions(error->message, folder);
    if (kind != FAULT_NO_MEMORY)
        assert_mentions(error->message, kind == FAULT_NO_SPACE ? "(No space left on device). Free some"
                                                               : "Check the folder and its disk");
}

/* False if the attempt has too few calls for the fault to happen. */
static bool withstands(const char *folder, size_t which, fault planned) {
    history past = {0};
    trs_error error;
    attempt current = ATTEMPTS[0];
    if (which > 0) {
        assert_ok(run_attempt(folder, &current, &error));
        assert_outcome(folder, &current, &past);
        current = ATTEMPTS[which];
    }
    const holdings before = count_holdings();
    fault_arm(planned);
    const trs_status status = run_attempt(folder, &current, &error);
    const bool has_struck = fault_disarm();
    const holdings after = count_holdings();
    assert_int_equal(after.bytes, before.bytes);
    assert_int_equal(after.descriptors, before.descriptors);
    assert_clear(planned.kind, status, &error, folder);
    assert_outcome(folder, &current, &past);
    assert_resumable(folder, current.number + 1, &past);
    remove_tree(folder);
    return has_struck;
}

static void try_each(const char *base, fault_kind kind) {
    remove_tree(base);
    const long stride = campaign_size("STRIDE", 10);
    long count = 0;
    for (size_t which = 0; which < TRC_COUNT_OF(ATTEMPTS); which++)
        for (fault_place place = IN_CALLER; place <= IN_BACKGROUND; place++)
            for (fault planned = {kind, place, 0};; planned.call += stride, count++) {
                char name[64]; /* which any failure's message then shows */
                snprintf(name, sizeof name, "attempt-%zu-thread-%d-call-%ld", which, place, planned.call);
                if (!withstands(path_in(base, name).text, which, planned))
                    break;
            }
    assert_true(count * stride > 50);
    print_message("%ld faults\n", count);
}

static void no_memory(void **state) {
    try_each(*state, FAULT_NO_MEMORY);
}

static void no_space(void **state) {
    try_each(*state, FAULT_NO_SPACE);
}

static void io_error(void **state) {
    try_each(*state, FAULT_IO_ERROR);
}

static void short_read_or_write(void **state) {
    try_each(*state, FAULT_SHORT);
}

static void interruption(void **state) {
    try_each(*state, FAULT_INTERRUPTION);
}

/* The C library keeps some memory from the first thread that it starts. */
static int warm_up(void **state) {
    attempt first = ATTEMPTS[0];
    return make_folder(state) || run_attempt(path_in(*state, "warm").text, &first, NULL) != TRS_OK;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_memory), cmocka_unit_test(no_space),
                                       cmocka_unit_test(io_error), cmocka_unit_test(short_read_or_write),
                                       cmocka_unit_test(interruption)};
    return cmocka_run_group_tests(tests, warm_up, remove_folder);
}
