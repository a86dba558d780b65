/* Only the step tables tell of attempts, so rows, bins and summaries keep their bytes and their places. */
#include "digest/graft.h"

#include <stdlib.h>

static uint64_t first_free_journal(const trc_manifest *base) {
    return base->segments.count > 0 ? base->segments.items[base->segments.count - 1].last_journal + 1 : 0;
}

/* The caller frees table->bytes. */
static trc_status move_to_latest_attempt(const trc_manifest *base, const ProtobufCBinaryData *columns,
                                         size_t column_count, size_t step_count, trc_table *table) {
    if (step_count > TRC_MAX_SEGMENT_STEPS)
        return TRC_DAMAGED;
    trc_step_row *steps = calloc(step_count + 1, sizeof *steps);
    if (steps == NULL)
        return TRC_NO_MEMORY;
    const bool is_sound = trc_table_decode(columns, column_count, steps, sizeof *steps, step_count);
    const uint32_t attempt = (uint32_t)base->restarts.count;
    for (size_t i = 0; i < step_count; i++) {
        steps[i].attempt = attempt;
        steps[i].attempt_start = trc_manifest_attempt_start(base, attempt);
    }
    const trc_status status =
        is_sound ? trc_table_encode(steps, sizeof *steps, step_count, table) : TRC_DAMAGED;
    free(steps);
    return status;
}

static trc_status graft_head(const trc_crc32c *crc, const trc_manifest *base, Trc__Head head,
                             trc_bytes *out) {
    trc_table table = {0};
    TRC_TRY(move_to_latest_attempt(base, head.steps, head.n_steps, head.step_count, &table));
    head.steps = table.columns;
    head.n_steps = table.column_count;
    trc_deflater *deflater = trc_deflater_new();
    const trc_status status =
        deflater != NULL ? trc_frame_append_deflated(crc, deflater, TRC_DEFLATE_TEXT, &head.base, out)
                         : TRC_NO_MEMORY;
    trc_deflater_free(deflater);
    free(table.bytes);
    return status;
}

trc_status trc_graft_segment(const trc_crc32c *crc, const trc_manifest *base, trc_span segment,
                             trc_segment_name *name, trc_bytes *head) {
    if (name->head.offset + name->head.size > segment.size)
        return TRC_DAMAGED;
    void *message = NULL;
    TRC_TRY(trc_frame_inflate(crc, (trc_span){segment.bytes + name->head.offset, (size_t)name->head.size},
                              &trc__head__descriptor, &message));
    const size_t start = head->count;
    const trc_status status = graft_head(crc, base, *(Trc__Head *)message, head);
    trc_message_free(message);
    name->first_journal += first_free_journal(base);
    name->last_journal += first_free_journal(base);
    name->head.size = head->count - start;
    return status;
}

static trc_status graft_step(const trc_crc32c *crc, const trc_manifest *base, trc_span record,
                             trc_bytes *out) {
    void *message = NULL;
    TRC_TRY(trc_frame_decode(crc, record, &trc__step__descriptor, &message));
    Trc__Step step = *(Trc__Step *)message;
    trc_table table = {0};
    trc_status status = move_to_latest_attempt(base, step.step, step.n_step, 1, &table);
    step.step = table.columns;
    step.n_step = table.column_count;
    if (status == TRC_OK)
        status = trc_record_append(crc, &step.base, out);
    free(table.bytes);
    trc_message_free(message);
    return status;
}

static trc_status add_segment(trc_segment_name name, uint64_t shift, const trc_segment_names *grafted,
                              trc_manifest *joined) {
    name.first_journal += shift;
    name.last_journal += shift;
    for (const trc_segment_name *each = grafted->items; each < grafted->items + grafted->count; each++) {
        if (each->first_journal == name.first_journal && each->last_journal == name.last_journal) {
            name.head = each->head;
            return TRC_ARRAY_ADD(&joined->segments, name);
        }
    }
    return TRC_DAMAGED;
}

static trc_status join_manifests(const trc_manifest *base, const trc_manifest *own,
                                 const trc_segment_names *grafted, trc_manifest *joined) {
    if (own->version != TRC_DIGEST_VERSION || own->restarts.count > 0)
        return TRC_DAMAGED;
    TRC_TRY(trc_manifest_copy(base, joined));
    joined->closed = own->closed;
    joined->closing_mark = 0; /* the blind digest's is of its own collections alone */
    if (joined->spent_max_bytes == 0) {
        joined->spent_max_bytes = own->spent_max_bytes;
        joined->spent_at = own->spent_at;
    }
    for (size_t i = 0; i < own->spot_check_count; i++)
        trc_manifest_add_spot_check(joined, own->spot_checks[i]);
    for (size_t i = 0; i < own->segments.count; i++)
        TRC_TRY(add_segment(own->segments.items[i], first_free_journal(base), grafted, joined));
    return TRC_OK;
}

trc_status trc_graft_journal(const trc_crc32c *crc, const trc_manifest *base, trc_span journal,
                             const trc_segment_names *grafted, trc_bytes *out) {
    trc_manifest own;
    trc_manifest joined = {0};
    size_t at = 0;
    trc_status status = trc_manifest_decode(crc, journal, &own, &at);
    if (status == TRC_OK)
        status = join_manifests(base, &own, grafted, &joined);
    if (status == TRC_OK)
        status = trc_manifest_encode(crc, &joined, out);
    trc_manifest_release(&own);
    trc_manifest_release(&joined);
    while (status == TRC_OK && journal.size - at >= TRC_RECORD_HEADER_SIZE) {
        uint64_t size = 1;
        const bool has_header = trc_record_decode_header(crc, journal.bytes + at, &size);
        if (size > journal.size - at)
            break; /* it is still being written */
        const trc_span record = {journal.bytes + at, (size_t)size};
        status = has_header ? graft_step(crc, base, record, out) : TRC_DAMAGED;
        if (status == TRC_DAMAGED) /* it is passed on, for readers to report */
            status = trc_bytes_append(out, record.bytes, record.size);
        at += record.size;
    }
    return status;
}
