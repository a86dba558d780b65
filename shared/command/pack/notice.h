/* What a packed file holds and lacks, in words, for its sender and its reader alike. */
#ifndef TRC_PACK_NOTICE_H
#define TRC_PACK_NOTICE_H

#include "base/prose.h"
#include "command/pack/copy.h"

typedef struct {
    const char *output;
    const char *name; /* of the run, or of the folder */
    uint64_t size;
    trc_prose notice;
} trc_packed;

void trc_packed_release(trc_packed *packed);

enum { TRC_MOST_FORMATS = 4 };

/* Of the runs that were copied. Start from zeros. */
typedef struct {
    size_t runs, unreadable, damaged, problems;
    const trc_loader *loaders[TRC_MOST_FORMATS];
    bool has_data, has_source_lines, has_command_line;
    bool is_trimmed;
} trc_holdings;

void trc_holdings_add(trc_holdings *holdings, const trc_run_copy *copy);

/* Fails if no run could be read. */
trc_status trc_holdings_require_run(const trc_holdings *holdings, const trc_picked *picked);

void trc_notice_add_holdings(trc_prose *notice, const trc_holdings *holdings);

/* Beside the forms of points. */
enum { TRC_TEXT_TALLY = TRC_POINT_IMAGES + 1, TRC_TALLIES };

typedef struct {
    uint64_t dropped, thinned;
    uint64_t points, lost_points; /* of those that were thinned */
} trc_track_tally;

/* What did not fit, of one run or of all. Start from zeros. */
typedef struct {
    trc_track_tally tracks[TRC_TALLIES]; /* by form, in excerpts */
    bool loses_non_finite;
    /* These count runs. */
    uint64_t emptied, without_attempts, without_ops, excerpted_trials, partial_files;
    uint64_t brief_reports;
} trc_losses;

void trc_losses_add(trc_losses *all, const trc_losses *more);

/* Adds a list such as "3 of 20 curves; the earlier attempts", or nothing. `runs` is how many these are of. */
void trc_losses_list(const trc_losses *losses, size_t runs, trc_prose *list);

/* Adds a sentence on such a list, if it is not empty, and one on what thinning keeps. */
void trc_notice_add_losses(trc_prose *notice, const trc_prose *list, const trc_losses *losses,
                           double max_size);

#endif
