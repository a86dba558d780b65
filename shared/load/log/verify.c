#include "load/log/verify.h"

#include "load/log/record_stream.h"

#include <stdlib.h>

typedef struct {
    trc_verify_query base;
    uint32_t next_file;
    trc_log_file state;
} log_verify_query;

static void release(trc_query *query) {
    free(((log_verify_query *)query)->state.damage.items);
}

static trc_status check_next_file(trc_query *query) {
    log_verify_query *self = (log_verify_query *)query;
    trc_record_counts *counts = &self->base.counts;
    counts->sound += self->state.records.sound;
    counts->unchecked += self->state.records.unchecked;
    counts->damaged += self->state.records.damaged + self->state.ends_in_damage;
    release(query);
    self->state = (trc_log_file){0};
    if (self->next_file == trc_log_of(query->trial)->files.count)
        return TRC_OK;
    query->next_phase = check_next_file;
    return trc_record_stream_start(query, self->next_file++, &self->state, (trc_record_taker){0});
}

trc_query *trc_log_verify(trc_trial *trial, trc_verify_scope scope) {
    (void)scope;
    trc_query *query = trc_query_new(trial, sizeof(log_verify_query), check_next_file);
    if (query != NULL)
        query->release = release;
    return query;
}
