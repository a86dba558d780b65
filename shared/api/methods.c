#include "api/methods.h"

#include <stdlib.h>

bool trc_call_flag(const trc_call *call, const char *key) {
    return cJSON_IsTrue(trc_json_member(call->arguments, key));
}

trc_status trc_call_set_query(trc_call *call, trc_query *query) {
    call->query = query;
    return query != NULL ? TRC_OK : TRC_NO_MEMORY;
}

trc_status trc_call_require_step(trc_call *call) {
    if (call->filter.step == TRC_ANY_STEP)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A step is needed.");
    return TRC_OK;
}

double *trc_call_open_columns(trc_call *call, trc_json *json, const char **names, size_t column_count,
                              size_t cell_count) {
    trc_json_add_texts(json, json->root, "columns", &(trc_texts){.items = names, .count = column_count});
    call->columns = calloc(cell_count + 1, sizeof(double));
    call->answer_bytes = call->columns;
    call->answer_size = cell_count * sizeof(double);
    return call->columns;
}
