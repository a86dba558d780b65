#include "job.h"

#include "query/series.h"
#include "reader/file_host.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The weights take several blocks of the queue, and so several writes. */
enum { WEIGHT_COUNT = 300, QUEUE_SIZE = 2048, FLUSH_INTERVAL = 3 };

static bool is_stored(int64_t step) {
    return step % 3 != 2;
}

/* The first is the greatest, and so shows in the statistics. */
static void make_weights(int64_t step, int author, float weights[WEIGHT_COUNT]) {
    uint64_t seed = (uint64_t)step << 20 | (uint64_t)author;
    for (size_t i = 0; i < WEIGHT_COUNT; i++)
        weights[i] = (float)next_random(&seed) * 0x1p-31F + (i == 0 ? 2.0F : 0.0F);
}

static trs_status write_number(trs_writer *writer, const char *name, double number, uint64_t flags,
                               trs_error *error) {
    trs_tensor tensor = TRS_TENSOR_INIT;
    tensor.name = name;
    tensor.dtype = TRS_FLOAT64;
    tensor.data = &number;
    tensor.flags = flags;
    return trs_writer_write(writer, &tensor, error);
}

/* A failure stops the writer, so the last call reports the first. */
trs_status write_job_step(trs_writer *writer, int64_t step, bool is_numbered, int author, trs_error *error) {
    float weights[WEIGHT_COUNT];
    make_weights(step, author, weights);
    trs_tensor tensor = TRS_TENSOR_INIT;
    tensor.name = "weights";
    tensor.collection = "weights";
    tensor.rank = 1;
    tensor.shape = &(int64_t){WEIGHT_COUNT};
    tensor.data = weights;
    tensor.flags = is_stored(step) ? 0 : TRS_STATISTICS_ONLY;
    trs_writer_begin_step(writer, is_numbered ? step : TRS_NEXT_STEP, TRS_TRAIN, step, NULL);
    write_number(writer, "author", author, TRS_STATISTICS_ONLY, NULL);
    trs_writer_write(writer, &tensor, NULL);
    write_number(writer, "loss", (double)step, tensor.flags, NULL);
    return trs_writer_end_step(writer, error);
}

trs_status run_attempt(const char *folder, attempt *planned, trs_error *error) {
    trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
    options.queue_size_bytes = QUEUE_SIZE;
    options.flags = planned->flags;
    trs_writer *writer = NULL;
    const trs_status opening = trs_writer_open(folder, &options, &writer, error);
    if (opening != TRS_OK)
        return opening;
    if (planned->number == 1)
        trs_writer_add_collection_pattern(writer, "early", "^w", NULL);
    for (int64_t step = planned->first_step; step < planned->end_step; step++) {
        write_job_step(writer, step, !planned->goes_on, planned->number, NULL);
        if (step % FLUSH_INTERVAL == 0 && trs_writer_flush(writer, NULL) == TRS_OK)
            planned->flushed_end = step + 1;
    }
    const trs_status status = trs_writer_close(writer, error);
    planned->has_closed = status == TRS_OK;
    return status;
}

/* The caller releases `call`. */
static const double *series_column(trc_trial *trial, const char *worker, const char *name, trc_column column,
                                   int64_t least_count, trc_call *call) {
    char request[128];
    snprintf(request, sizeof request, "\"method\":\"series\",\"name\":\"%s\",\"worker\":\"%s\"", name,
             worker);
    ask(trial, request, call);
    cJSON *answer = cJSON_Parse(call->answer_json);
    const size_t rows =
        call->answer_size / sizeof(double) / (size_t)cJSON_GetArraySize(trc_json_member(answer, "columns"));
    cJSON_Delete(answer);
    assert_in_range(rows, least_count, MOST_STEPS);
    const double *cells = call->answer_bytes;
    for (int64_t step = 0; step < least_count; step++)
        assert_true(cells[step] == (double)step);
    return cells + column * rows;
}

static void assert_stored_weights(trc_trial *trial, const char *worker, int64_t step, const float *weights) {
    char request[128];
    snprintf(request, sizeof request,
             "\"method\":\"value\",\"name\":\"weights\",\"worker\":\"%s\",\"step\":%" PRId64, worker, step);
    trc_call call;
    ask(trial, request, &call);
    assert_int_equal(call.answer_size, WEIGHT_COUNT * sizeof *weights);
    assert_memory_equal(call.answer_bytes, weights, call.answer_size);
    trc_call_release(&call);
}

void assert_steps(trc_trial *trial, const char *worker, const int *authors, int64_t count) {
    if (count == 0)
        return;
    trc_call calls[3];
    const double *found = series_column(trial, worker, "author", TRC_COLUMN_VALUE, count, &calls[0]);
    const double *losses = series_column(trial, worker, "loss", TRC_COLUMN_VALUE, count, &calls[1]);
    const double *maxima =
        series_column(trial, worker, "weights", TRC_COLUMN_STATISTICS + TRC_STAT_MAX, count, &calls[2]);
    for (int64_t step = 0; step < count; step++) {
        float weights[WEIGHT_COUNT];
        make_weights(step, authors[step], weights);
        assert_int_equal(found[step], authors[step]);
        assert_true(losses[step] == (double)step && maxima[step] == (double)weights[0]);
        if (is_stored(step))
            assert_stored_weights(trial, worker, step, weights);
    }
    for (size_t i = 0; i < TRC_COUNT_OF(calls); i++)
        trc_call_release(&calls[i]);
}

/* Whether the attempt has got as far as retiring the steps that it repeats. */
static bool has_begun(trc_trial *trial, const attempt *last, int64_t count, const history *past) {
    if (count != past->count || count <= last->first_step)
        return count != past->count;
    trc_call call;
    const double *authors =
        series_column(trial, TRC_DEFAULT_WORKER, "author", TRC_COLUMN_VALUE, count, &call);
    const bool is_own = authors[last->first_step] == last->number;
    trc_call_release(&call);
    return is_own;
}

static void assert_mentioned(trc_trial *trial, const char *arguments, const char *part) {
    trc_call call;
    ask(trial, arguments, &call);
    assert_mentions(call.answer_json, part);
    trc_call_release(&call);
}

/* An attempt that died as it began may have left retired files where they were, for the next one to move. */
static void assert_undamaged(trc_trial *trial, bool may_be_setting_aside) {
    trc_call call;
    ask(trial, "\"method\":\"verify\"", &call);
    if (!may_be_setting_aside)
        assert_mentions(call.answer_json, "\"damaged\":0");
    trc_call_release(&call);
    ask(trial, "\"method\":\"info\"", &call);
    cJSON *info = cJSON_Parse(call.answer_json);
    assert_non_null(trc_json_member(info, "problems"));
    for (const cJSON *problem = trc_json_first(info, "problems"); problem != NULL; problem = problem->next)
        if (!may_be_setting_aside ||
            trc_text_after(trc_json_member_text(problem, "file"), TRC_ATTEMPTS_FOLDER) == NULL)
            fail_msg("%s", call.answer_json);
    cJSON_Delete(info);
    trc_call_release(&call);
}

void assert_outcome(const char *folder, const attempt *last, history *past) {
    const int64_t promised = last->has_closed ? last->end_step : last->flushed_end;
    if (past->count + promised == 0 && !exists(folder, trc_path_of_collections(TRC_DEFAULT_WORKER).text))
        return;
    trc_trial *trial = open_trial(folder);
    trc_call call;
    ask(trial, "\"method\":\"steps\"", &call);
    const int64_t count = (int64_t)(call.answer_size / sizeof(double));
    trc_call_release(&call);
    if (promised > 0 || has_begun(trial, last, count, past)) {
        assert_in_range(count, promised > 0 ? promised : last->first_step, last->end_step);
        past->count = count;
        for (int64_t step = 0; step < MOST_STEPS; step++)
            past->authors[step] = step >= last->first_step ? last->number : past->authors[step];
        past->has_ended = false;
        past->may_be_setting_aside = count == last->first_step;
    }
    assert_true(last->has_closed ? trial->ended
                                 : !trial->ended || past->has_ended || count == last->end_step);
    past->has_ended = trial->ended;
    assert_steps(trial, TRC_DEFAULT_WORKER, past->authors, count);
    if (count > 0 && past->authors[0] == 1)
        assert_mentioned(trial, "\"method\":\"collections\"", "\"^w\"");
    assert_undamaged(trial, past->may_be_setting_aside);
    trc_trial_free(trial);
}

void assert_resumable(const char *folder, int number, history *past) {
    attempt next = {past->count, past->count + 1, .number = number, .goes_on = true, .flags = TRS_RESUME};
    trs_error error;
    if (run_attempt(folder, &next, &error) != TRS_OK)
        fail_msg("%s", error.message);
    assert_outcome(folder, &next, past);
}

long campaign_size(const char *variable, long usual) {
    const char *given = getenv(variable);
    return given != NULL ? strtol(given, NULL, 10) : usual;
}
