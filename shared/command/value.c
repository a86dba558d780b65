/* trialscope value */
#include "query/value.h"
#include "base/endian.h"
#include "command/framework/numbers.h"
#include "command/framework/options.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"
#include "command/framework/survey.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As in numpy: past this many elements, only the edges of each axis are shown. */
enum { MOST_SHOWN_WHOLE = 1000, EDGE = 3, LINE_WIDTH = 100 };

typedef struct {
    trc_command *command;
    trc_dtype
        dtype; /* of the elements as they are held: narrow floats are widened, and complex ones in parts */
    bool is_complex, is_abridged;
    trc_shape shape;
    trc_span elements;
    size_t next_string, next_string_offset; /* strings are read in order */
    size_t width;                           /* of the widest element shown */
    trc_prose text;                         /* yet to be printed */
} tensor;

static void tensor_release(tensor *self) {
    trc_prose_release(&self->text);
}

static tensor tensor_of(trc_command *command, const trc_answer *answer) {
    const trc_value *value = trc_value_query_answer(answer->call.query);
    tensor self = {command, value->dtype, .shape = value->shape, .elements = answer->bytes};
    self.is_complex = value->dtype == TRC_COMPLEX64 || value->dtype == TRC_COMPLEX128;
    if (value->dtype == TRC_COMPLEX64 || trc_dtype_is_narrow_float(value->dtype))
        self.dtype = TRC_FLOAT32;
    else if (value->dtype == TRC_COMPLEX128)
        self.dtype = TRC_FLOAT64;
    return self;
}

static const uint8_t *bytes_at(const tensor *self, size_t index) {
    return self->elements.bytes + index * trc_dtype_size(self->dtype);
}

static double number_at(const tensor *self, size_t index) {
    return trc_dtype_read(self->dtype, bytes_at(self, index));
}

/* Each is its size, as a u32, and its bytes. */
static void add_string(tensor *self, size_t index, trc_prose *text) {
    for (const uint8_t *next = self->elements.bytes + self->next_string_offset; self->next_string <= index;
         self->next_string++) {
        const size_t size = trc_load_u32(next);
        if (self->next_string == index)
            trc_prose_add_json_text(text, (const char *)next + sizeof(uint32_t), size);
        next += sizeof(uint32_t) + size;
        self->next_string_offset += sizeof(uint32_t) + size;
    }
}

/* A double would lose digits of these. */
static bool is_long(const tensor *self) {
    return self->dtype == TRC_INT64 || self->dtype == TRC_UINT64;
}

static trc_phrase long_at(const tensor *self, size_t index) {
    const uint64_t bits = trc_load_u64(bytes_at(self, index));
    trc_phrase phrase;
    if (self->dtype == TRC_INT64)
        snprintf(phrase.text, sizeof phrase.text, "%" PRId64, (int64_t)bits);
    else
        snprintf(phrase.text, sizeof phrase.text, "%" PRIu64, bits);
    return phrase;
}

static void add_element(tensor *self, size_t index, trc_prose *text) {
    if (self->dtype == TRC_STRING) {
        add_string(self, index, text);
    } else if (self->is_complex) {
        const trc_phrase imaginary = trc_number_rounded(number_at(self, 2 * index + 1), 6);
        trc_prose_add(text, "%s%s%sj", trc_number_rounded(number_at(self, 2 * index), 6).text,
                      imaginary.text[0] == '-' ? "" : "+", imaginary.text);
    } else if (self->dtype == TRC_BOOL) {
        trc_prose_add(text, "%s", number_at(self, index) != 0 ? "true" : "false");
    } else if (is_long(self)) {
        trc_prose_add(text, "%s", long_at(self, index).text);
    } else {
        const int digits = self->dtype == TRC_FLOAT64 ? 12 : 7;
        trc_prose_add(text, "%s", trc_number_rounded(number_at(self, index), digits).text);
    }
}

/* With `measures`, it only finds the width. */
static void add_padded(tensor *self, size_t index, bool measures) {
    TRC_SCOPED(trc_prose) element = {0};
    add_element(self, index, &element);
    self->text.failed |= element.failed;
    if (measures) {
        self->width = element.bytes.count > self->width ? element.bytes.count : self->width;
        return;
    }
    trc_prose_add(&self->text, "%*s", (int)self->width, trc_prose_text(&element));
    trc_print_prose(self->command, &self->text);
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each axis */
static void add_axis(tensor *self, size_t axis, size_t start, bool measures) {
    if (axis == self->shape.rank) {
        add_padded(self, start, measures);
        return;
    }
    const size_t size = (size_t)self->shape.sizes[axis];
    const bool has_gap = self->is_abridged && size > (size_t)2 * EDGE;
    const size_t shown = has_gap ? 2 * EDGE + 1 : size;
    const size_t fitting = (LINE_WIDTH - axis) / ((self->width > 8 ? self->width : 8) + 2);
    const size_t per_line = axis + 1 < self->shape.rank || fitting == 0 ? 1 : fitting;
    trc_prose_add(&self->text, "[");
    for (size_t at = 0; at < shown; at++) {
        if (at > 0 && at % per_line == 0)
            trc_prose_add(&self->text, ",\n%*s", (int)axis + 1, "");
        else if (at > 0)
            trc_prose_add(&self->text, ", ");
        if (has_gap && at == EDGE)
            trc_prose_add(&self->text, "...");
        else
            add_axis(self, axis + 1, start * size + (has_gap && at > EDGE ? size - shown + at : at),
                     measures);
    }
    trc_prose_add(&self->text, "]");
    if (measures)
        self->text.bytes.count = 0;
}

static void print_text(tensor *self, const cJSON *type, uint64_t count) {
    self->is_abridged = count > MOST_SHOWN_WHOLE;
    if (count > 0 && self->dtype != TRC_STRING)
        add_axis(self, 0, 0, true);
    trc_prose_add(&self->text, "%s ", trc_json_member_text(type, "dtype"));
    trc_prose_add_shape(&self->text, trc_json_member(type, "shape"));
    trc_prose_add(&self->text, "%s\n", self->is_abridged ? " (abridged; --json gives every element)" : "");
    if (count > 0)
        add_axis(self, 0, 0, false);
    trc_prose_add(&self->text, "%s\n", count > 0 ? "" : "[]");
    trc_print_prose(self->command, &self->text);
}

static void print_json(tensor *self, const cJSON *type, uint64_t count) {
    trc_command *command = self->command;
    trc_prose_add(&self->text, "{\"dtype\":\"%s\",\"shape\":", trc_json_member_text(type, "dtype"));
    trc_prose_add_json(&self->text, trc_json_member(type, "shape"), false);
    trc_prose_add(&self->text, ",\"data\":[");
    trc_print_prose(command, &self->text);
    for (size_t index = 0; index < count << self->is_complex && command->out.status == TRC_OK; index++) {
        trc_stream_write(&command->out, ",", index > 0);
        if (self->dtype == TRC_STRING) {
            add_string(self, index, &self->text);
            trc_print_prose(command, &self->text);
        } else if (is_long(self)) {
            const trc_phrase digits = long_at(self, index);
            trc_stream_write(&command->out, digits.text, strlen(digits.text));
        } else {
            trc_print_json_number(command, number_at(self, index));
        }
    }
    trc_print(command, "]}\n");
}

/* Where there is no value, tells what was saved instead. */
static trc_status with_reductions(trc_reader *reader, trc_status failure) {
    trc_command *command = reader->command;
    const trc_error error = command->error;
    TRC_SCOPED(trc_answer) saved = {0};
    TRC_TRY(TRC_ASK(reader, &saved, "reductions", {"name", .json = trc_given(command, "name")},
                    {"step", .json = trc_given(command, "step")}, TRC_SELECTION(command)));
    command->error = error;
    const cJSON *first = trc_json_first(saved.json, "columns");
    for (const cJSON *name = first; name != NULL; name = name->next)
        trc_error_append(&command->error, "%s %s %s%s", name == first ? " Saved:" : "", name->valuestring,
                         trc_number_rounded(trc_answer_column_of(&saved, name->valuestring).cells[0], 6).text,
                         name->next != NULL ? "," : ".");
    return failure;
}

static trc_status value(trc_command *command) {
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_SCOPED(trc_reader) reader = {0};
    TRC_SCOPED(trc_answer) answer = {0};
    TRC_TRY(trc_pick_one_run(command, trc_given_text(command, "trial"), "value", &picked));
    TRC_TRY(trc_reader_open(command, &picked.single->location.source, &reader));
    const trc_status status = TRC_ASK(&reader, &answer, "value", {"name", .json = trc_given(command, "name")},
                                      {"step", .json = trc_given(command, "step")},
                                      {"repeat", .json = trc_given(command, "repeat")},
                                      {"widen", .flag = true}, TRC_SELECTION(command));
    if (status != TRC_OK)
        return with_reductions(&reader, status);
    TRC_SCOPED(tensor) found = tensor_of(command, &answer);
    uint64_t count = 0;
    trc_shape_count(&found.shape, &count);
    (trc_given_flag(command, "json") ? print_json : print_text)(&found, answer.json, count);
    return trc_survey_warn_of_problems(&reader, NULL);
}

static const trc_option options[] = {
    TRC_TENSOR_OPTIONS,
    {"<name>", "the tensor", .kind = TRC_OPTION_TEXT},
    TRC_STEP_OPTION("the step", true),
    {"--repeat <n>", "which of a log's points at that step, from 0 (default: the last)",
     .kind = TRC_OPTION_INTEGER, .most = UINT32_MAX - 1},
    {0},
};

const trc_subcommand trc_value_subcommand = {"value", "show a tensor's elements at one step", options, value};
