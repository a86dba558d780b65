/* Which steps and tracks a segment has, and where their rows lie: its head. An unsealed journal is held in
 * the same form, with its rows in memory. */
#ifndef TRC_SEGMENT_H
#define TRC_SEGMENT_H

#include "base/names.h"
#include "digest/bin_rows.h"
#include "digest/framing.h"
#include "format/mode.h"
#include "format/paths.h"

/* How much of an event file's start its mark covers. The first record's time is in there. */
enum { TRC_MARKED_SIZE = 32 };

/* A file of a step: see trc_path_of_attachment. The size is 0 if there is none. */
typedef struct {
    uint64_t size, crc;
} trc_attachment;

static inline bool trc_attachments_match(trc_attachment a, trc_attachment b) {
    return a.size == b.size && a.crc == b.crc;
}

/* What an attempt's recording had cost by the time of a step. Zeros where that is not told. */
typedef struct {
    uint64_t spent, elapsed; /* in microseconds */
    uint64_t steps;
} trc_cost;

/* A run's first steps are dearer than the rest, so they are told apart. */
static inline bool trc_cost_is_of_start(trc_cost cost) {
    enum { FIRST_STEPS = 50 };
    return cost.steps <= FIRST_STEPS;
}

/* The members are the step table's columns, in order. */
typedef struct {
    int64_t global, mode, in_mode;
    double wall_time;
    uint64_t attempt;
    uint64_t events_size, events_mark; /* 0 and 0 if nothing was stored */
    uint64_t nan_tensors, inf_tensors;
    uint64_t first_non_finite; /* a track's index plus 1, or 0 */
    int64_t attempt_start;     /* the global step at which its attempt began */
    trc_attachment attached[TRC_ATTACHMENT_KINDS];
    trc_cost cost;
} trc_step_row;

static inline trc_path trc_step_attachment_path(const trc_step_row *row, const char *worker,
                                                trc_attachment_kind kind) {
    return trc_path_of_attachment(kind, row->global, worker, (uint32_t)row->attached[kind].crc);
}

static inline bool trc_step_has_attachments(const trc_step_row *row) {
    for (trc_attachment_kind kind = 0; kind < TRC_ATTACHMENT_KINDS; kind++)
        if (row->attached[kind].size > 0)
            return true;
    return false;
}

static inline trc_step trc_step_of_row(const trc_step_row *row) {
    return (trc_step){row->global, row->in_mode, (trc_mode)row->mode};
}

typedef struct {
    uint64_t offset, size;
} trc_place;

/* What a recorder says of a tensor: see trs_tensor. What it does not say is "". */
typedef struct {
    const char *role, *module, *of, *op, *source;
} trc_description;

#define TRC_NO_DESCRIPTION ((trc_description){"", "", "", "", ""})

bool trc_description_is_utf8(const trc_description *description);

/* Takes over each text that is not empty, as a copy in `texts`. */
trc_status trc_description_update(trc_description *kept, const trc_description *said, trc_names *texts);

/* A path that does not lie within the project may name a home folder, so this gives only its last part. */
const char *trc_source_without_home(const char *source);

typedef struct {
    const char *name;
    trc_description said;
    bool shape_only;
} trc_label;

typedef enum { TRC_NOT_RECORDED = '.', TRC_NOT_STORED = 's', TRC_STORED = 'v' } trc_schedule_letter;

typedef struct {
    trc_rows rows;
    trc_bin_rows bins;
    trc_bytes schedule;
} trc_track_data;

void trc_track_data_release(trc_track_data *data);

/* It has a row for each step that its schedule says was recorded. */
typedef struct {
    trc_label label;
    trc_span schedule; /* may stop before the last step */
    size_t row_count;
    trc_place rows_place, bins_place;
    trc_track_data *data; /* NULL once sealed */
} trc_track;

static inline trc_schedule_letter trc_track_letter(const trc_track *track, size_t step_index) {
    return step_index < track->schedule.size ? track->schedule.bytes[step_index] : TRC_NOT_RECORDED;
}

/* How many steps a cell of a summary stands for: see summary.h. */
typedef enum { TRC_BY_GROUP, TRC_BY_SEGMENT, TRC_GRAINS } trc_grain;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_step_row) steps; /* in order of writing */
    TRC_ARRAY(trc_track) tracks;
    trc_place summaries[TRC_GRAINS][TRC_STATISTICS]; /* of size 0 where there is none */

    /* The owners of its texts */
    Trc__Head *head;
    trc_names track_keys, texts;
} trc_segment;

/* For a segment that is being put together: finds or adds the track. Copies the texts, which replace
 * the track's unless they are empty. */
trc_status trc_segment_track(trc_segment *segment, const trc_label *label, uint32_t *track);

/* True if it is the only record of some tensor or attachment: at any step, or at this one. */
bool trc_segment_has_unstored_rows(const trc_segment *segment);
bool trc_segment_step_has_unstored_rows(const trc_segment *segment, size_t step_index);

bool trc_step_rows_are_sound(const trc_step_row *steps, size_t count, size_t track_count);

/* Borrows the message's texts. */
trc_label trc_label_decode(const Trc__Track *message);
bool trc_label_is_sound(const trc_label *label);
bool trc_label_fits(const trc_label *label, const trc_row *row);

/* Every schedule must be full length, and end with NUL. */
trc_status trc_segment_encode_head(const trc_crc32c *crc, trc_deflater *deflater, const trc_segment *segment,
                                   trc_bytes *out);

/* The caller releases `segment`, after a failure too. */
trc_status trc_segment_decode_head(const trc_crc32c *crc, trc_span record, trc_segment *segment);

/* Decode the record at one of a track's places. */
trc_status trc_track_decode_rows(const trc_crc32c *crc, const trc_track *track, trc_span record,
                                 trc_rows *rows);
trc_status trc_track_decode_bins(const trc_crc32c *crc, const trc_track *track, trc_span record,
                                 trc_bin_rows *bins);

void trc_segment_release(trc_segment *segment);

#endif
