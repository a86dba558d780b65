#include "support.h"

#include "format/index.h"
#include "format/paths.h"

#include <stdio.h>

static void paths_follow_the_layout(void **state) {
    (void)state;
    assert_string_equal(trc_path_of_events(999, "worker_0").text,
                        "events/000000000999/000000000999_worker_0.tfevents");
    assert_string_equal(trc_path_of_index(5000000000, "w").text, "index/005000000/005000000000_w.json");
    assert_string_equal(trc_path_of_collections("/replica:0/device:GPU:1").text,
                        "collections/000000000/_replica-0_device-GPU-1_collections.json");
}

static void file_names_give_back_their_step_and_worker(void **state) {
    (void)state;
    int64_t step = 0;
    trc_worker_name worker;
    assert_true(trc_parse_step_file("000000000012_my__host-1.json", TRC_INDEX_SUFFIX, &step, &worker));
    assert_int_equal(step, 12);
    assert_string_equal(worker.text, "my__host-1");
    assert_true(trc_parse_step_file("000000000012__replica-0_task-1.json", TRC_INDEX_SUFFIX, &step, &worker));
    assert_string_equal(worker.text, "/replica:0/task:1");

    const char *strays[] = {"000000000012_w.json.tmp",
                            "._000000000012_w.json",
                            "000000000012_.json",
                            "12_w.json",
                            "000000000012_w.json/",
                            "99999999999999999999_w.json",
                            ""};
    for (size_t i = 0; i < TRC_COUNT_OF(strays); i++)
        assert_false(trc_parse_step_file(strays[i], TRC_INDEX_SUFFIX, &step, &worker));
    assert_false(trc_parse_collections_file("._worker_0_collections.json", &worker));
}

static void a_path_may_not_leave_the_trial(void **state) {
    (void)state;
    assert_true(trc_path_stays_inside("events/000000000001/000000000001_host:1..tfevents"));
    const char *outside[] = {"",          "/etc/x",        "../x", "events/../../x",
                             "events/..", "events\\..\\x", "C:/x", "http://host/x",
                             "//host/x"};
    for (size_t i = 0; i < TRC_COUNT_OF(outside); i++)
        assert_false(trc_path_stays_inside(outside[i]));
}

static void an_index_keeps_offsets_past_4_gb(void **state) {
    (void)state;
    trc_index_record record = {"a \"b\"\n", UINT64_C(6) << 30, UINT64_C(5) << 30};
    const trc_index index = {
        .mode = TRC_PREDICT, .mode_step = 3000000000, .events_path = "events/x", .records = {&record, 1, 1}};
    char *text = NULL;
    assert_ok(trc_index_encode(&index, &text));
    trc_index decoded;
    trc_error error;
    assert_ok(trc_index_decode((const uint8_t *)text, strlen(text), &decoded, &error));
    assert_int_equal(decoded.mode, TRC_PREDICT);
    assert_int_equal(decoded.mode_step, 3000000000);
    assert_int_equal(decoded.records.count, 1);
    assert_string_equal(decoded.records.items[0].name, record.name);
    assert_int_equal(decoded.records.items[0].offset, record.offset);
    assert_int_equal(decoded.records.items[0].size, record.size);
    trc_index_release(&decoded);
    cJSON_free(text);
}

/* The JSON is written with ' for ". */
static trc_status decode_index(const char *meta, const char *rest, trc_error *error) {
    char text[512];
    snprintf(text, sizeof text, "{'meta':{%s},%s", meta, rest);
    for (char *quote = text; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    trc_index index;
    const trc_status status = trc_index_decode((const uint8_t *)text, strlen(text), &index, error);
    trc_index_release(&index);
    return status;
}

static void a_bad_index_is_refused_with_its_cause(void **state) {
    (void)state;
    const char *meta = "'mode':'TRAIN','mode_step':1,'event_file_name':'events/x'";
    const char *records = "'tensor_payload':[{'tensorname':'w','start_idx':0,'length':99}]}";
    const struct {
        const char *meta, *rest, *cause;
    } cases[] = {
        {meta, "'tensor_payload':[", "invalid JSON"},
        {meta, "'tensor_payload':[]} trailing", "invalid JSON"},
        {meta, "'other':1}", "tensor_payload is missing"},
        {meta, "'tensor_payload':{}}", "not a list"},
        {meta, "'tensor_payload':[7]}", "tensorname"},
        {meta, "'tensor_payload':[{'tensorname':'w','start_idx':-1,'length':99}]}", "start_idx"},
        {meta, "'tensor_payload':[{'tensorname':'w','start_idx':0.5,'length':99}]}", "start_idx"},
        {meta, "'tensor_payload':[{'tensorname':'w','start_idx':1e300,'length':99}]}", "start_idx"},
        {meta, "'tensor_payload':[{'tensorname':'w','start_idx':0,'length':3}]}", "length"},
        {meta, "'shape_payload':[{'tensorname':'w','shape':[1e15,1e15]}]}", "shape"},
        {"'mode':'TEST','mode_step':1,'event_file_name':'x'", records, "meta.mode"},
        {"'mode':'EVAL','event_file_name':'x'", records, "meta.mode_step"},
        {"'mode':'EVAL','mode_step':1,'event_file_name':'../x'", records, "outside the trial"},
    };
    trc_error error;
    assert_ok(decode_index(meta, records, &error));
    assert_ok(decode_index("", "'tensor_payload':[]}\r\n", &error));
    for (size_t i = 0; i < TRC_COUNT_OF(cases); i++) {
        assert_int_equal(decode_index(cases[i].meta, cases[i].rest, &error), TRC_DAMAGED);
        assert_mentions(error.message, cases[i].cause);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_follow_the_layout),
        cmocka_unit_test(file_names_give_back_their_step_and_worker),
        cmocka_unit_test(a_path_may_not_leave_the_trial),
        cmocka_unit_test(an_index_keeps_offsets_past_4_gb),
        cmocka_unit_test(a_bad_index_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
