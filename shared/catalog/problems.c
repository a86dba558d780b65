#include "catalog/problems.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char text[512];
} place;

static place place_of(const char *file, uint64_t offset) {
    place key;
    snprintf(key.text, sizeof key.text, "%" PRIx64 " %s", offset, file);
    return key;
}

trc_status trc_problems_note(trc_problems *problems, const char *file, uint64_t offset, const char *cause,
                             const char *remedy) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&problems->places, &problems->list, place_of(file, offset).text, &id));
    trc_problem *problem = &problems->list.items[id];
    if (problem->file == NULL)
        problem->file = trc_text_copy(file);
    free(problem->cause);
    problem->cause = problem->file != NULL ? trc_text_copy(cause) : NULL;
    problem->remedy = remedy;
    return problem->cause != NULL ? TRC_OK : TRC_NO_MEMORY;
}

void trc_problems_clear(trc_problems *problems, const char *file, uint64_t offset) {
    if (problems->list.count == 0)
        return;
    const uint32_t id = trc_names_find(&problems->places, place_of(file, offset).text);
    if (id != TRC_NO_ID) {
        free(problems->list.items[id].cause);
        problems->list.items[id].cause = NULL;
    }
}

void trc_problems_clear_file(trc_problems *problems, const char *file) {
    for (size_t id = 0; id < problems->list.count; id++) {
        trc_problem *problem = &problems->list.items[id];
        if (problem->cause != NULL && strcmp(problem->file, file) == 0) {
            free(problem->cause);
            problem->cause = NULL;
        }
    }
}

const trc_problem *trc_problems_first(const trc_problems *problems) {
    for (size_t id = 0; id < problems->list.count; id++)
        if (problems->list.items[id].cause != NULL)
            return &problems->list.items[id];
    return NULL;
}

void trc_problems_release(trc_problems *problems) {
    for (size_t id = 0; id < problems->list.count; id++) {
        free(problems->list.items[id].file);
        free(problems->list.items[id].cause);
    }
    free(problems->list.items);
    trc_names_release(&problems->places);
    *problems = (trc_problems){0};
}
