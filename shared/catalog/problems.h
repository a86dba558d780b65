/* What could not be read. Readers note a problem and carry on, so one bad file does not hide a run. */
#ifndef TRC_PROBLEMS_H
#define TRC_PROBLEMS_H

#include "base/names.h"

/* The offset of a problem that concerns no single record. */
#define TRC_WHOLE_FILE UINT64_MAX

/* A remedy is a string constant. */
#define TRC_REMEDY_COPY_AGAIN "Copy the file again from where the job wrote it."
#define TRC_REMEDY_INDEX                                                                                     \
    "The step is read from its event file instead. Copy the index file again, or delete it."
#define TRC_REMEDY_REFUSED "Check its permissions, or try again."

typedef struct {
    char *file;
    char *cause; /* NULL once the problem has gone away */
    const char *remedy;
} trc_problem;

/* All zeros is the empty list. */
typedef struct {
    trc_names places;
    TRC_ARRAY(trc_problem) list; /* by the id of the place, so in order of discovery */
} trc_problems;

/* A place has at most one problem, the latest. Copies `file` and `cause`. */
trc_status trc_problems_note(trc_problems *problems, const char *file, uint64_t offset, const char *cause,
                             const char *remedy);

/* Notes that the place is fine now, as happens when a copy that was under way completes. */
void trc_problems_clear(trc_problems *problems, const char *file, uint64_t offset);

void trc_problems_clear_file(trc_problems *problems, const char *file);

/* NULL if there is none. */
const trc_problem *trc_problems_first(const trc_problems *problems);

void trc_problems_release(trc_problems *problems);

#endif
