#include "support.h"

#include "base/decimal.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void names_keep_their_ids_as_the_table_grows(void **state) {
    (void)state;
    trc_names names = {0};
    assert_int_equal(trc_names_find(&names, "absent"), TRC_NO_ID);
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < 5000; i++) {
            char name[32];
            snprintf(name, sizeof name, "layer%u", i);
            uint32_t id = 0;
            assert_ok(trc_names_add(&names, name, &id));
            assert_int_equal(id, i);
        }
    }
    assert_int_equal(trc_names_find(&names, "layer4321"), 4321);
    assert_int_equal(trc_names_find(&names, "layer5000"), TRC_NO_ID);
    trc_names_release(&names);
}

static void natural_order_compares_numbers_by_value(void **state) {
    (void)state;
    const char *ascending[] = {"",
                               "a",
                               "a01",
                               "a1",
                               "a1b",
                               "a2",
                               "a10",
                               "a99999999999999999999",
                               "a100000000000000000000",
                               "b",
                               "b0.0",
                               "b0.003",
                               "b0.03/1",
                               "b0.03/2",
                               "b0.3/1",
                               "b0.10"};
    for (size_t i = 0; i < TRC_COUNT_OF(ascending); i++) {
        for (size_t j = 0; j < TRC_COUNT_OF(ascending); j++) {
            const int order = trc_text_compare(ascending[i], ascending[j]);
            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
}

static void only_well_formed_utf8_passes(void **state) {
    (void)state;
    assert_true(trc_text_is_utf8("gr\xC3\xB6\xC3\x9F \xE6\x95\xB0 \xF0\x9F\x94\xA5"));
    const char *bad[] = {"\x80", "\xC3", "\xC0\xAF", "\xE0\x80\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80",
                         "\xFF"};
    for (size_t i = 0; i < TRC_COUNT_OF(bad); i++)
        assert_false(trc_text_is_utf8(bad[i]));
}

static void json_keeps_large_integers_whole(void **state) {
    (void)state;
    trc_json json = trc_json_begin();
    trc_json_add_integer(&json, json.root, "a", INT64_C(1000000000000000));
    trc_json_add_integer(&json, json.root, "b", TRC_MAX_INTEGER);
    char *text = NULL;
    assert_ok(trc_json_finish(&json, &text));
    assert_string_equal(text, "{\"a\":1000000000000000,\"b\":9007199254740991}");

    cJSON *root = NULL;
    trc_error error;
    assert_ok(trc_json_parse((const uint8_t *)text, strlen(text), &root, &error));
    int64_t number = 0;
    assert_true(trc_json_read_integer(trc_json_member(root, "b"), &number));
    assert_int_equal(number, TRC_MAX_INTEGER);
    cJSON_Delete(root);
    cJSON_free(text);
}

static void decimals_are_the_shortest_that_read_back(void **state) {
    (void)state;
    static const char *const texts[] = {"0",
                                        "-1",
                                        "0.1",
                                        "0.30000000000000004",
                                        "1234.5",
                                        "0.000001",
                                        "1e-7",
                                        "-1.5e-7",
                                        "1e+21",
                                        "1e+23",
                                        "123456789012345680000",
                                        "9007199254740992",
                                        "5e-324",
                                        "2.2250738585072014e-308",
                                        "1.7976931348623157e+308",
                                        "nan",
                                        "inf",
                                        "-inf"};
    char text[TRC_DECIMAL_SIZE];
    for (size_t i = 0; i < TRC_COUNT_OF(texts); i++) {
        assert_int_equal(trc_decimal_write(strtod(texts[i], NULL), text), strlen(texts[i]));
        assert_string_equal(text, texts[i]);
    }
    for (int twos = -1074; twos < 1024; twos++) {
        const double numbers[] = {ldexp(1, twos), nextafter(ldexp(1, twos), 0), ldexp(1.2345, twos)};
        for (size_t i = 0; i < TRC_COUNT_OF(numbers); i++) {
            trc_decimal_write(numbers[i], text);
            assert_true(strtod(text, NULL) == numbers[i]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_keep_their_ids_as_the_table_grows),
        cmocka_unit_test(natural_order_compares_numbers_by_value),
        cmocka_unit_test(only_well_formed_utf8_passes),
        cmocka_unit_test(json_keeps_large_integers_whole),
        cmocka_unit_test(decimals_are_the_shortest_that_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
