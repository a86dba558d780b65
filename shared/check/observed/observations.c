#include "check/observed/observations.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    trc_observation *items; /* NULL while they are being counted */
    size_t count, look;
} collector;

/* A file holds those of the steps up to its own, which is `holder`. */
static void collect(collector *self, const trc_catalog *catalog, trc_scope scope, const trc_step_part *holder,
                    const cJSON *file) {
    const size_t attempt = (size_t)trc_catalog_step_row(catalog, holder)->attempt;
    for (const cJSON *each = trc_json_first(file, "observations"); each != NULL; each = each->next) {
        const char *kind = trc_json_member_text(each, "kind");
        int64_t step = 0;
        const trc_step_part *part = trc_json_read_integer(trc_json_member(each, "step"), &step)
                                        ? trc_catalog_find_part(catalog, step, holder->worker)
                                        : NULL;
        part = part != NULL ? part : holder;
        if (kind == NULL || part->step.global < scope.first_step || part->step.global > scope.last_step)
            continue;
        self->look += strcmp(kind, "look") == 0;
        if (self->items != NULL)
            self->items[self->count] =
                (trc_observation){kind, each, part, self->look, attempt, trc_json_member(file, "sources")};
        self->count++;
    }
}

static trc_status collect_all(collector *self, trc_job *job, trc_scope scope) {
    const trc_catalog *catalog = &job->trial->catalog;
    for (size_t at = 0; at < job->check->observed_parts.count; at++) {
        const trc_step_part *part = &catalog->parts.items[job->check->observed_parts.items[at]];
        if (part->worker != scope.worker || part->step.global < scope.first_step)
            continue;
        const cJSON *file = NULL;
        const trc_status status = trc_fetch_attached(job->check->query, &job->check->shared, part,
                                                     TRC_ATTACHED_OBSERVATIONS, &file);
        TRC_GATHER(status);
        if (status == TRC_OK && file == NULL) {
            job->outcome.met_damage = true;
            self->look++;
        }
        collect(self, catalog, scope, part, file);
    }
    return trc_job_wait(job);
}

trc_status trc_need_observations(trc_job *job, trc_scope scope, trc_observations *all) {
    collector counter = {0};
    *all = (trc_observations){0};
    TRC_TRY(collect_all(&counter, job, scope));
    collector filler = {.items = trc_job_allocate(job, counter.count, sizeof(trc_observation))};
    TRC_TRY(filler.items != NULL ? collect_all(&filler, job, scope) : TRC_NO_MEMORY);
    *all = (trc_observations){filler.items, filler.count};
    return TRC_OK;
}

bool trc_is_kind(const trc_observation *observation, const char *kind) {
    return strcmp(observation->kind, kind) == 0;
}

const trc_observation *trc_next_of_kind(trc_observations all, size_t start, const char *kind) {
    for (size_t at = start; at < all.count; at++)
        if (trc_is_kind(&all.items[at], kind))
            return &all.items[at];
    return NULL;
}

double trc_fact(const trc_observation *observation, const char *key) {
    return observation != NULL ? trc_json_member_number(observation->facts, key) : TRC_UNSET;
}

bool trc_share_fact(const trc_observation *a, const trc_observation *b, const char *key) {
    return trc_fact(a, key) == trc_fact(b, key);
}

bool trc_fact_is(const trc_observation *observation, const char *key, const char *word) {
    const char *text = observation != NULL ? trc_json_member_text(observation->facts, key) : NULL;
    return text != NULL && strcmp(text, word) == 0;
}

size_t trc_observed_count(const trc_observation *observation, const char *key) {
    const double count = trc_json_member_number(observation->facts, key);
    return count >= 0 && count <= INT32_MAX ? (size_t)count : 0;
}

bool trc_fact_is_true(const trc_observation *observation, const char *key) {
    return trc_json_member_is_true(observation->facts, key);
}

size_t trc_times(const trc_observation *observation) {
    const double times = trc_json_member_number(observation->facts, "times");
    return times >= 1 && times <= INT32_MAX ? (size_t)times : 1;
}

trc_source_line trc_observed_line(const trc_observation *observation, const cJSON *object, const char *key) {
    const double place = trc_json_member_number(object, key);
    return trc_source_line_read(
        place >= 0 && place <= INT32_MAX ? cJSON_GetArrayItem(observation->sources, (int)place) : NULL);
}

void trc_blame_observed(trc_job *job, const trc_observation *observation, const cJSON *object) {
    const trc_source_line source = trc_observed_line(observation, object, "source");
    const trc_source_line library = trc_observed_line(observation, object, "library");
    trc_blame_line(job, &source, &library);
}

void trc_detail_observed(trc_job *job, const char *label, const trc_observation *observation,
                         const cJSON *object) {
    const trc_source_line source = trc_observed_line(observation, object, "source");
    const trc_source_line line =
        source.file != NULL ? source : trc_observed_line(observation, object, "library");
    if (line.file != NULL)
        trc_detail(job, "%s %s:%" PRId64 "%s%s", label, line.file, line.line, line.text != NULL ? ":  " : ".",
                   line.text != NULL ? line.text : "");
}
