#include "command/pack/excerpt.h"

#include "command/pack/thinning.h"
#include "format/tensorflow/event_filter.h"

#include <stdlib.h>

#define LEFT_OUT_FOR_SIZE "left out to keep the report small"

typedef struct {
    trc_excerpt_order order;
    trc_losses *losses;
    trc_metadata head;
    trc_bytes records;
    /* Of the curve at hand */
    const trc_curve *curve;
    trc_ids kept;
    TRC_ARRAY(trc_request) requests;
    size_t next; /* among those kept */
} writer;

static void writer_release(writer *self) {
    trc_metadata_release(&self->head);
    trc_bytes_release(&self->records);
    free(self->kept.items);
    free(self->requests.items);
}

static const trc_message_place *place_of(const writer *self, size_t at) {
    return &self->curve->of.track->details.items[self->kept.items[at]].place;
}

/* A dump's tensors go in as their figures alone. */
static bool has_message(const writer *self, size_t at) {
    return place_of(self, at)->size > 0 && !self->order.run->trial->traits->traces_ops;
}

static trc_status add_next(writer *self, trc_span message) {
    return trc_excerpt_add_detailed(&self->order.run->trial->crc, self->curve->of,
                                    self->kept.items[self->next++], message, &self->records);
}

static trc_status add_those_without_message(writer *self) {
    while (self->next < self->kept.count && !has_message(self, self->next))
        TRC_TRY(add_next(self, (trc_span){0}));
    return TRC_OK;
}

static trc_status receive_message(void *context, size_t index, const trc_reply *reply) {
    writer *self = context;
    trc_reader *run = self->order.run;
    const trc_message_place *place = place_of(self, self->next);
    if (reply->outcome != TRC_REPLY_OK || reply->size != place->size ||
        trc_crc32c_extend(&run->trial->crc, 0, reply->bytes, reply->size) != place->crc)
        return TRC_FAIL(
            &run->command->error, TRC_IO_ERROR,
            "%s/%s: it was removed or replaced while being read. If the job is running, try again.",
            run->source->name, self->requests.items[index].path);
    TRC_TRY(add_next(self, (trc_span){reply->bytes + place->message_start, place->message_size}));
    return add_those_without_message(self);
}

static trc_status add_detailed(writer *self) {
    trc_reader *run = self->order.run;
    self->requests.count = self->next = 0;
    for (size_t at = 0; at < self->kept.count; at++) {
        const trc_message_place *place = place_of(self, at);
        if (has_message(self, at))
            TRC_TRY(TRC_ARRAY_ADD(&self->requests,
                                  (trc_request){TRC_REQUEST_READ,
                                                run->trial->catalog.file_paths.texts.items[place->file],
                                                place->offset, place->size}));
    }
    TRC_TRY(add_those_without_message(self));
    return self->requests.count > 0 ? run->source->serve(run->source, self->requests.items,
                                                         self->requests.count, receive_message, self)
                                    : TRC_OK;
}

static trc_status add_curve(void *context, const trc_curve *curve) {
    writer *self = context;
    const trc_point_track *track = curve->of.track;
    if (curve->is_data && !self->order.has_data)
        return trc_metadata_note_unshown(&self->head, TRC_LEFT_OUT_PLUGIN, curve->of.name);
    const bool is_text = track->form == TRC_POINT_TENSOR && track->dtype == TRC_STRING;
    trc_track_tally *tally = &self->losses->tracks[is_text ? TRC_TEXT_TALLY : (int)track->form];
    const size_t quota = trc_claim_quota(self->order.claim, curve);
    if (quota == 0) {
        tally->dropped++;
        return trc_metadata_note_unshown(&self->head, LEFT_OUT_FOR_SIZE, curve->of.name);
    }
    self->curve = curve;
    self->kept.count = 0;
    TRC_TRY(trc_thin(curve, self->order.named, quota, &self->kept, &self->losses->loses_non_finite));
    if (self->kept.count < track->points.count) {
        tally->thinned++;
        tally->points += track->points.count;
        tally->lost_points += track->points.count - self->kept.count;
    }
    return track->form == TRC_POINT_NUMBER
               ? trc_excerpt_add_numbers(&self->order.run->trial->crc, curve->of, &self->kept, &self->records)
               : add_detailed(self);
}

static trc_status begin_head(writer *self, const trc_metadata *of_run) {
    TRC_TRY(trc_metadata_merge_hyperparameters(&self->head, of_run->hyperparameters.root));
    self->head.environment.root = cJSON_Duplicate(of_run->environment.root, true);
    self->head.values_left_out = !self->order.has_data;
    for (size_t kind = 0; kind < of_run->unshown.count; kind++)
        for (size_t i = 0; i < of_run->unshown.items[kind].texts.count; i++)
            TRC_TRY(trc_metadata_note_unshown(&self->head, of_run->unshown_kinds.texts.items[kind],
                                              of_run->unshown.items[kind].texts.items[i]));
    return TRC_OK;
}

trc_status trc_excerpt_write(trc_excerpt_order order, trc_bytes *out, trc_losses *losses) {
    const trc_trial *trial = order.run->trial;
    TRC_SCOPED(writer) self = {.order = order, .losses = losses};
    TRC_TRY(begin_head(&self, &trial->metadata));
    TRC_TRY(trc_curves_visit(order.run, order.named, add_curve, &self));
    const bool is_trial = trial->traits->has_common_steps;
    if (self.records.count == 0 && (order.claim->curves.count > 0 || is_trial)) {
        *losses = (trc_losses){.emptied = 1};
        return TRC_OK;
    }
    losses->excerpted_trials = is_trial;
    losses->without_ops = trial->traits->traces_ops;
    losses->without_attempts = trc_trial_attempt_count(trial) > 1 && !is_trial;
    TRC_TRY(trc_excerpt_add_head(&trial->crc, &self.head, out));
    return trc_bytes_append(out, self.records.items, self.records.count);
}
