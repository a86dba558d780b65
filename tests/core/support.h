#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "api/call.h"
#include "base/text.h"

#include <string.h>

#define assert_ok(call) assert_int_equal((call), 0)

#define assert_mentions(text, part)                                                                          \
    do {                                                                                                     \
        if (strstr((text), (part)) == NULL)                                                                  \
            fail_msg("\"%s\" does not mention \"%s\"", (text), (part));                                      \
    } while (0)

/* A cmocka fixture: the state is the path of a new, empty folder. */
int make_folder(void **state);
int remove_folder(void **state);
#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

typedef struct {
    char text[512];
} full_path;

void remove_tree(const char *path); /* which may be missing */

full_path path_in(const char *folder, const char *path);
bool exists(const char *folder, const char *path);

/* The caller frees the items. */
trc_bytes read_file(const char *folder, const char *path);
void write_file(const char *folder, const char *path, const uint8_t *bytes, size_t size);

uint64_t next_random(uint64_t *seed);

/* Opens the trial in a folder, which must succeed. The caller frees it. */
trc_trial *open_trial(const char *folder);

/* Makes a call that must succeed, and compares its JSON. */
void assert_answer(trc_trial *trial, const char *request, const char *expected_json);

/* A call that must succeed, after as many reloads as a fast job may cause. `arguments` are the members of its
 * JSON. The caller releases `call`. */
void ask(trc_trial *trial, const char *arguments, trc_call *call);

/* How many complete steps a fresh reader finds. */
size_t count_steps(const char *folder);

#endif
