/* What is kept of a TensorBoard log between loads, beside the tracks in its catalog. */
#ifndef TRC_TENSORBOARD_STATE_H
#define TRC_TENSORBOARD_STATE_H

#include "load/log/log.h"
#include "load/tensorboard/folders.h"
#include "load/tensorboard/settings.h"

/* All zeros is a file that has not been read. */
typedef struct {
    bool has_events, has_points, has_marker, has_loss;
    bool is_sequel;                /* its writer had been opened before */
    bool has_ended_session;        /* as add_hparams writes before its final metrics */
    int64_t first_step;            /* its marker's, or else its first point's */
    double opened_from, opened_by; /* its writer began between these times */
    double last_point_time;
    size_t restart; /* 1 more than the index, in its folder, of the last by which it went back; or 0 */
} trc_event_file;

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
    const char *name;       /* of that track's tensor */
    uint32_t file;          /* of its latest point */
    uint32_t successor;     /* the tag that came after it last time, and so is likely to again */
    size_t name_size;
    int64_t highest_step; /* in that file */
    trc_log_start start;
} trc_log_tag;

typedef struct {
    uint32_t attempt;
    double began_from, began_by; /* it happened between these times */
    double idle_from; /* if it showed in a line, whose file is opened late: the end of the one before; or 0 */
    bool goes_back;   /* and does not only go on; if so, the rest is set */
    bool is_from_start;
    int64_t step, highest_step;       /* that training went back to, and from */
    double kept_until, replaced_from; /* when the training points on either side of that step were logged */
} trc_restart;

/* The first of a run's folders. The others follow its restarts. */
enum { TRC_LEADING_FOLDER };

/* A member of the run's layout, or several that hold the same tags. */
typedef struct {
    trc_folder_kind kind;
    trc_mode mode;
    char *path;
    size_t writer_size;
    bool is_apart;
    trc_names names;
    TRC_ARRAY(trc_log_tag) tags; /* by the id of the name */
    uint32_t latest_tag;
    bool has_events;
    bool has_loss;    /* of training */
    uint32_t attempt; /* the latest */
    TRC_ARRAY(trc_restart) restarts;
    size_t restarts_followed; /* of the leading folder's */
    const char *restart_path; /* of the latest file with a restart or a marker; or NULL */
} trc_log_folder;

typedef struct {
    trc_log base;
    TRC_ARRAY(trc_event_file) files;   /* by their ids in the catalog */
    TRC_ARRAY(trc_log_folder) folders; /* by the group of their files */
    trc_names foreign_folders;         /* under the run's, and no part of it */
    trc_log_settings settings;
} trc_tensorboard_log;

#endif
