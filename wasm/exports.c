/* The wasm module's surface: api/call.h, flattened to numbers and pointers. src/instance.ts is the other
 * side. 64-bit numbers cross as doubles. */
#include "api/call.h"

#include <stdlib.h>

#ifdef __EMSCRIPTEN__
#include <emscripten.h>
#define EXPORT EMSCRIPTEN_KEEPALIVE
#else
#define EXPORT /* for the linter, which runs on the host */
#endif

typedef struct {
    trc_call call;
    trc_status status; /* the first failure, after which the call does nothing */
} wasm_call;

EXPORT void *bytes_new(size_t size) {
    return malloc(size);
}

EXPORT void bytes_free(void *bytes) {
    free(bytes);
}

EXPORT trc_trial *trial_new(const char *location) {
    return trc_trial_new(location);
}

EXPORT void trial_free(trc_trial *trial) {
    trc_trial_free(trial);
}

/* NULL when out of memory. */
EXPORT wasm_call *call_new(trc_trial *trial, const uint8_t *request, size_t size) {
    wasm_call *self = malloc(sizeof *self);
    if (self != NULL)
        self->status = trc_call_start(&self->call, trial, request, size);
    return self;
}

EXPORT void call_free(wasm_call *self) {
    trc_call_release(&self->call);
    free(self);
}

/* How many requests there are to serve; 0 once there is an answer; -1 after a failure. */
EXPORT int call_step(wasm_call *self) {
    size_t count = 0;
    if (self->status == TRC_OK)
        self->status = trc_call_step(&self->call, &count);
    return self->status == TRC_OK ? (int)count : -1;
}

EXPORT bool call_supply(wasm_call *self, size_t index, trc_reply_outcome outcome, const uint8_t *bytes,
                        size_t size) {
    if (self->status == TRC_OK)
        self->status = trc_call_supply(&self->call, index, &(trc_reply){outcome, bytes, size});
    return self->status == TRC_OK;
}

static const trc_request *request_at(const wasm_call *self, size_t index) {
    return &self->call.query->batch.items[index]->request;
}

EXPORT trc_request_kind request_kind(const wasm_call *self, size_t index) {
    return request_at(self, index)->kind;
}

EXPORT const char *request_path(const wasm_call *self, size_t index) {
    return request_at(self, index)->path;
}

EXPORT double request_offset(const wasm_call *self, size_t index) {
    return (double)request_at(self, index)->offset;
}

EXPORT double request_size(const wasm_call *self, size_t index) {
    return (double)request_at(self, index)->size;
}

EXPORT double requests_made(const wasm_call *self) {
    return (double)self->call.query->requests_made;
}

EXPORT double requests_served(const wasm_call *self) {
    return (double)self->call.query->requests_served;
}

EXPORT const char *error_code(const wasm_call *self) {
    return trc_status_code(self->status);
}

EXPORT const char *error_message(const wasm_call *self) {
    return trc_error_message(self->status, &self->call.error);
}

EXPORT const char *answer_json(const wasm_call *self) {
    return self->call.answer_json;
}

EXPORT const void *answer_bytes(const wasm_call *self) {
    return self->call.answer_bytes;
}

EXPORT size_t answer_size(const wasm_call *self) {
    return self->call.answer_size;
}
