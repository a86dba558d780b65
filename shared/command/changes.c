#include "command/changes.h"

#include "command/framework/output.h"
#include "sweep/settings.h"

#include <string.h>

typedef struct {
    const char *location;
    const cJSON *settings, *environment;
} side;

typedef struct {
    side own, baseline;
    trc_texts own_places, baseline_places; /* in pairs: texts that only say where each run went */
    trc_json *report;
    cJSON *list;
} comparison;

/* Whether a path is the run's own folder, or the end of that folder's path. */
static bool leads_to(const char *path, size_t size, const char *location) {
    while (size > 0 && path[size - 1] == '/')
        size--;
    while (size > 0 && strchr("~./", path[0]) != NULL)
        path++, size--;
    size_t end = strlen(location);
    while (end > 0 && location[end - 1] == '/')
        end--;
    const size_t common = size < end ? size : end;
    const char *longer = size < end ? location + end - common : path + size - common;
    return common > 0 && memchr(path, '/', size) != NULL && (size == end || longer[-1] == '/') &&
           memcmp(path + size - common, location + end - common, common) == 0;
}

static bool only_places_runs(const comparison *self, const cJSON *own, const cJSON *baseline) {
    return trc_setting_only_names_run((own != NULL ? own : baseline)->string) ||
           (own != NULL && baseline != NULL && cJSON_IsString(own) && cJSON_IsString(baseline) &&
            leads_to(own->valuestring, strlen(own->valuestring), self->own.location) &&
            leads_to(baseline->valuestring, strlen(baseline->valuestring), self->baseline.location));
}

static bool ends_in(const char *word, size_t size, const char *end) {
    return strlen(end) <= size && memcmp(word + size - strlen(end), end, strlen(end)) == 0;
}

static bool words_agree(const comparison *self, const char *own, size_t size, const char *other,
                        size_t other_size) {
    if (size == other_size && memcmp(own, other, size) == 0)
        return true;
    for (size_t i = 0; i < self->own_places.count; i++)
        if (ends_in(own, size, self->own_places.items[i]) &&
            ends_in(other, other_size, self->baseline_places.items[i]))
            return true;
    return leads_to(own, size, self->own.location) && leads_to(other, other_size, self->baseline.location);
}

static bool commands_agree(const comparison *self, const char *own, const char *other) {
    while (*own != '\0' && *other != '\0') {
        const size_t size = strcspn(own, " ");
        const size_t other_size = strcspn(other, " ");
        if (!words_agree(self, own, size, other, other_size))
            return false;
        own += size + (own[size] != '\0');
        other += other_size + (other[other_size] != '\0');
    }
    return *own == *other;
}

static trc_status compare_one(comparison *self, const char *kind, const cJSON *own, const cJSON *baseline) {
    const char *name = (own != NULL ? own : baseline)->string;
    if (own != NULL && baseline != NULL && trc_setting_compare(own, baseline) == 0)
        return TRC_OK;
    const bool are_texts = own != NULL && baseline != NULL && cJSON_IsString(own) && cJSON_IsString(baseline);
    if (strcmp(kind, "hyperparameter") == 0 && only_places_runs(self, own, baseline)) {
        if (!are_texts || own->valuestring[0] == '\0' || baseline->valuestring[0] == '\0')
            return TRC_OK;
        TRC_TRY(trc_texts_push(&self->own_places, own->valuestring));
        return trc_texts_push(&self->baseline_places, baseline->valuestring);
    }
    if (strcmp(name, "command") == 0 && are_texts &&
        commands_agree(self, own->valuestring, baseline->valuestring))
        return TRC_OK;
    cJSON *change = trc_json_add_object(self->report, self->list, NULL);
    trc_json_add_text(self->report, change, "kind", kind);
    trc_json_add_text_copy(self->report, change, "name", name);
    if (own != NULL)
        trc_json_add_copy(self->report, change, "value", own);
    if (baseline != NULL)
        trc_json_add_copy(self->report, change, "baseline", baseline);
    return TRC_OK;
}

static trc_status compare_all(comparison *self, const char *kind, const cJSON *own, const cJSON *baseline) {
    for (const cJSON *each = own != NULL ? own->child : NULL; each != NULL; each = each->next)
        TRC_TRY(compare_one(self, kind, each, trc_json_member(baseline, each->string)));
    for (const cJSON *each = baseline != NULL ? baseline->child : NULL; each != NULL; each = each->next)
        if (trc_json_member(own, each->string) == NULL)
            TRC_TRY(compare_one(self, kind, NULL, each));
    return TRC_OK;
}

static bool has_record(const side *run) {
    return cJSON_GetArraySize(run->settings) + cJSON_GetArraySize(run->environment) > 0;
}

static bool is_dirty(const side *run) {
    const char *dirty = trc_json_member_text(run->environment, "dirty");
    return dirty != NULL && strcmp(dirty, "true") == 0;
}

static trc_status compare(comparison *self) {
    trc_json *report = self->report;
    if (!has_record(&self->own) && !has_record(&self->baseline))
        return TRC_OK;
    if (!has_record(&self->own) || !has_record(&self->baseline)) {
        trc_json_add_text(report, report->root, "changesNote",
                          has_record(&self->own) ? "The baseline has no settings on record to compare."
                                                 : "This run has no settings on record to compare.");
        return TRC_OK;
    }
    self->list = trc_json_add_array(report, report->root, "changes");
    TRC_TRY(compare_all(self, "hyperparameter", self->own.settings, self->baseline.settings));
    if (self->own.environment != NULL && self->baseline.environment != NULL)
        TRC_TRY(compare_all(self, "environment", self->own.environment, self->baseline.environment));
    if (is_dirty(&self->own) && is_dirty(&self->baseline))
        trc_json_add_text(report, report->root, "changesNote",
                          "Both had uncommitted changes, so their code may differ.");
    return TRC_OK;
}

static side side_of(const trc_reader *reader) {
    const trc_metadata *metadata = &reader->trial->metadata;
    return (side){reader->source->name, metadata->hyperparameters.root, metadata->environment.root};
}

trc_status trc_changes_add(trc_reader *own, trc_reader *baseline, trc_json *report) {
    comparison self = {.own = side_of(own), .baseline = side_of(baseline), .report = report};
    const trc_status status = compare(&self);
    trc_texts_release(&self.own_places);
    trc_texts_release(&self.baseline_places);
    return status == TRC_OK && report->failed ? TRC_NO_MEMORY : status;
}

static void add_value(trc_prose *line, const cJSON *value) {
    if (value != NULL)
        trc_prose_add_setting(line, value);
    else
        trc_prose_add(line, "(not set)");
}

static void print_change(trc_command *command, const cJSON *change) {
    const char *name = trc_json_member_text(change, "name");
    TRC_SCOPED(trc_prose) before = {0};
    TRC_SCOPED(trc_prose) after = {0};
    add_value(&before, trc_json_member(change, "baseline"));
    add_value(&after, trc_json_member(change, "value"));
    if (strcmp(name, "command") == 0 || before.bytes.count + after.bytes.count > 84) {
        trc_print_line(command, "  %s: %s", name, trc_prose_text(&before));
        trc_print_line(command, "  %*s→ %s", (int)strlen(name), "", trc_prose_text(&after));
    } else {
        trc_print_line(command, "  %s: %s → %s", name, trc_prose_text(&before), trc_prose_text(&after));
    }
}

void trc_changes_print(trc_command *command, const cJSON *report) {
    const cJSON *changes = trc_json_member(report, "changes");
    const char *note = trc_json_member_text(report, "changesNote");
    if (changes == NULL && note == NULL)
        return;
    if (changes != NULL)
        trc_print_line(command, "%s",
                       changes->child != NULL ? "Changed from the baseline:"
                                              : "No recorded setting differs from the baseline's.");
    for (const cJSON *change = trc_json_first(report, "changes"); change != NULL; change = change->next)
        print_change(command, change);
    if (note != NULL)
        trc_print_line(command, "%s", note);
    trc_print(command, "\n");
}
