/* What the reader keeps of a TensorBoard log or a tfdbg dump, beside the tracks in its catalog. */
#ifndef TRC_HELD_LOG_H
#define TRC_HELD_LOG_H

#include "base/json.h"
#include "catalog/point_track.h"
#include "format/mode.h"

typedef enum { TRC_SMDEBUG, TRC_TENSORBOARD, TRC_TFDBG } trc_format;

const char *trc_format_name(trc_format format);

/* Bytes that a refresh reads again, to see that the file is still the same one. */
typedef struct {
    uint64_t offset;
    uint32_t size, crc;
} trc_log_mark;

/* Of the records in event files. */
typedef struct {
    int64_t sound;
    int64_t unchecked; /* they are well formed, but have no checksum */
    int64_t damaged;
} trc_record_counts;

/* All zeros is a file that has not been read. */
typedef struct {
    uint64_t read_to;  /* the end of its last sound record */
    trc_log_mark tail; /* which ends there */
    TRC_ARRAY(trc_log_mark) damage;
    uint32_t first_crc, last_crc; /* of its records, which hold their times */
    bool ends_in_damage;
    trc_record_counts records;
    bool has_events, has_points, has_marker, has_loss;
    int64_t first_step;            /* its marker's, or else its first point's */
    double opened_from, opened_by; /* its writer began between these times */
    double last_point_time;
    size_t restart; /* 1 more than the index, in its folder, of the last by which it went back; or 0 */
} trc_log_file;

typedef enum {
    TRC_NO_PLUGIN,
    TRC_SCALARS,
    TRC_HISTOGRAMS,
    TRC_IMAGES,
    TRC_TEXT,
    TRC_HPARAMS,
    TRC_OTHER_PLUGIN
} trc_plugin;

/* Where a tag that earlier files had starts in a new one. */
typedef struct {
    bool is_sought, is_found;
    unsigned seen;        /* how many of the next two are steps so far */
    int64_t step, latest; /* the start, or what may prove to be; and the one after it */
    double stride;        /* between the earlier files' steps */
} trc_log_start;

typedef struct {
    trc_plugin plugin;      /* a writer may name it with the first value alone */
    trc_point_track *track; /* the catalog's; NULL until the tag has had a point */
    uint32_t file;          /* of its latest point */
    uint32_t successor;     /* the tag that came after it last time, and so is likely to again */
    size_t name_size;
    int64_t highest_step; /* in that file */
    trc_log_start start;
} trc_log_tag;

typedef struct {
    uint32_t attempt;
    double began_from, began_by; /* it happened between these times */
    bool goes_back;              /* and does not only go on; if so, the rest is set */
    bool is_from_start;
    int64_t step, highest_step;       /* that training went back to, and from */
    double kept_until, replaced_from; /* when the training points on either side of that step were logged */
} trc_restart;

/* A run's train/, its evaluation's folder and its own are read in this order. The last two follow the first's
 * restarts. */
enum { TRC_TRAINING_FOLDER, TRC_EVALUATION_FOLDER, TRC_OWN_FOLDER, TRC_LOG_FOLDERS };

typedef struct {
    trc_names names;
    TRC_ARRAY(trc_log_tag) tags; /* by the id of the name */
    uint32_t latest_tag;
    bool has_loss;    /* of training */
    uint32_t attempt; /* the latest */
    TRC_ARRAY(trc_restart) restarts;
    size_t restarts_followed; /* of the training folder's */
    const char *restart_path; /* of the latest file with a restart or a marker; or NULL */
} trc_log_folder;

/* The points that restarts replaced. */
typedef struct {
    uint64_t count;
    const char *non_finite_tag; /* a loss, one of whose replaced points was not finite; or NULL */
    int64_t non_finite_step;
    uint32_t non_finite_attempt;
} trc_replacements;

/* One output of one run of an op. */
typedef struct {
    uint32_t tensor;
    int64_t step;
    double negatives; /* how many of its elements are; NaN if that is not known */
} trc_op_output;

enum { TRC_MOST_OP_INPUTS = 8 };

typedef struct {
    trc_op_output output, inputs[TRC_MOST_OP_INPUTS]; /* those that were recorded */
    size_t input_count;
} trc_faulty_op;

bool trc_faulty_op_takes(const trc_faulty_op *fault, trc_op_output output);

/* Both are among the dump's `texts`. */
typedef struct {
    const char *type;
    const char *source; /* "file:line: code", or NULL */
} trc_op;

typedef struct {
    trc_names texts;
    TRC_ARRAY(trc_op) ops;           /* by tensor */
    TRC_ARRAY(trc_faulty_op) faults; /* each output that was not finite, in order */
    bool has_health;                 /* or values: so whether some output was finite is known */
    bool may_lack_its_start;
} trc_held_dump;

/* All zeros is a trial that is no log. */
typedef struct {
    TRC_ARRAY(trc_log_file) files; /* by their ids in the catalog */
    trc_log_folder folders[TRC_LOG_FOLDERS];
    trc_json hyperparameters; /* its root is NULL if there are none */
    trc_names hyperparameter_texts;
    trc_names unshown_kinds;
    TRC_ARRAY(trc_names) unshown; /* by kind */
    trc_replacements replacements;
    bool own_is_training; /* as an Estimator's folder is, beside its eval/ */
    double latest_time;
    bool is_filtered; /* see format/event_filter.h */
    bool is_doubted;  /* the files no longer fit what is kept, so the next load starts over */
    trc_held_dump dump;
} trc_held_log;

trc_status trc_held_log_note_unshown(trc_held_log *log, const char *kind, const char *name);

void trc_held_log_release(trc_held_log *log);

#endif
