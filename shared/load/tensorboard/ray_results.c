#include "load/tensorboard/ray_results.h"

#include "base/json_text.h"
#include "base/scoped.h"
#include "base/text.h"
#include "catalog/guess.h"
#include "format/settings/python_json.h"
#include "load/tensorboard/side_files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A line holds the trial's whole config. Reading ends at a longer one than this. */
enum { FIRST_READ_SIZE = 64 << 10, LONGEST_LINE = 4 << 20 };

bool trc_ray_results_are_listed(const trc_reply *listing) {
    bool has_results = false;
    bool has_parameters = false;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        has_results |= strcmp(name, TRC_RAY_RESULTS) == 0;
        has_parameters |= strcmp(name, "params.json") == 0 || strcmp(name, TRC_PACKED_HYPERPARAMETERS) == 0;
    }
    return has_results && has_parameters;
}

static bool is_nan(const cJSON *value) {
    return cJSON_IsString(value) && strcmp(value->valuestring, "nan") == 0;
}

/* Other metrics may be NaN in a sound run, as a mean reward is until an episode ends. */
static const cJSON *find_nan_loss(const cJSON *result) {
    for (const cJSON *member = result->child; member != NULL; member = member->next)
        if (is_nan(member) && trc_guess_role_of_number(member->string, TRC_ROLE_OTHER) == TRC_ROLE_LOSS)
            return member;
    return NULL;
}

static trc_status take_result(trc_unlogged_nan *nan, const cJSON *result) {
    if (nan->name != NULL && cJSON_IsNumber(trc_json_member(result, nan->name))) {
        free(nan->name);
        nan->name = NULL;
    }
    const cJSON *loss = nan->name == NULL ? find_nan_loss(result) : NULL;
    if (loss == NULL)
        return TRC_OK;
    /* As its logger chooses. */
    if ((!trc_json_read_integer(trc_json_member(result, "timesteps_total"), &nan->step) || nan->step == 0) &&
        !trc_json_read_integer(trc_json_member(result, "training_iteration"), &nan->step))
        return TRC_OK;
    nan->name = trc_text_copy(loss->string);
    return nan->name != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static bool may_hold_nan(trc_span line) {
    const uint8_t *end = line.bytes + line.size;
    for (const uint8_t *at = line.bytes; (at = memchr(at, 'N', (size_t)(end - at))) != NULL; at++)
        if (end - at >= 3 && memcmp(at, "NaN", 3) == 0)
            return true;
    return false;
}

static trc_status take_line(trc_unlogged_nan *nan, trc_span line) {
    if (nan->name == NULL && !may_hold_nan(line))
        return TRC_OK;
    cJSON *result = NULL;
    trc_error unused;
    trc_status status = trc_python_json_parse(line, &result, &unused);
    if (status == TRC_OK)
        status = take_result(nan, result);
    cJSON_Delete(result);
    return status == TRC_DAMAGED ? TRC_OK : status; /* a killed job leaves half a line */
}

static trc_status receive(trc_task *task, const trc_reply *reply) {
    trc_ray_results *self = task->context;
    trc_span rest = trc_reply_span(reply);
    const bool may_go_on = rest.size == task->request.size;
    for (const uint8_t *end; rest.size > 0 && (end = memchr(rest.bytes, '\n', rest.size)) != NULL;) {
        const size_t size = (size_t)(end - rest.bytes) + 1;
        TRC_TRY(take_line(&self->nan, (trc_span){rest.bytes, size}));
        self->read_to += size;
        rest = (trc_span){end + 1, rest.size - size};
    }
    if (may_go_on && rest.size < LONGEST_LINE)
        trc_task_read_more(task, self->read_to, LONGEST_LINE);
    return TRC_OK;
}

trc_status trc_ray_results_read(trc_ray_results *results, const char *folder, trc_query *query) {
    TRC_SCOPED(trc_prose) path = {0};
    trc_prose_add(&path, "%s" TRC_RAY_RESULTS, folder);
    const trc_request request = {TRC_REQUEST_READ, trc_prose_text(&path), results->read_to, FIRST_READ_SIZE};
    trc_task *task = path.failed ? NULL : trc_task_new(query, sizeof *task, request, receive);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->context = results;
    return TRC_OK;
}

void trc_ray_result_write(const trc_unlogged_nan *nan, trc_prose *line) {
    trc_prose_add(line, "{");
    trc_prose_add_json_text(line, nan->name, strlen(nan->name));
    trc_prose_add(line, ": NaN, \"training_iteration\": %" PRId64 "}\n", nan->step);
}

void trc_ray_results_release(trc_ray_results *results) {
    free(results->nan.name);
    *results = (trc_ray_results){0};
}
