/* Fetches what some parts saved of one tensor, from the digest where it can, and otherwise from entries or
 * points. Queries get their data through this, and so need not know which. */
#ifndef TRC_SAMPLE_READER_H
#define TRC_SAMPLE_READER_H

#include "fetch/record_task.h"

/* A value or its statistics, a shape, or one reduction. */
typedef struct {
    size_t index; /* of its part, in the reader's list */
    uint32_t order;
    trc_record_place record; /* of size 0 if there is none; the kind is always set */

    /* One of these four is set. */
    const trc_entry *entry;
    const trc_row *row;
    const trc_loaded_segment *lost_in; /* it is damaged, and nothing stands in for it */
    trc_point_ref ref;

    /* With a row */
    const trc_rows *rows;
    const trc_histogram *histogram; /* NULL unless it was asked for and can be read */
} trc_fetched_sample;

typedef struct trc_sample_reader trc_sample_reader;

/* The caller fills it in, and keeps it where it is until the query's tasks are done. */
struct trc_sample_reader {
    trc_query *query;
    uint32_t tensor;
    trc_ids parts;  /* ascending, unless they hold points */
    uint32_t kinds; /* that are wanted */
    bool with_histograms;
    /* Called for each sample, in any order, at once or from a task. The sample dies when it returns. */
    trc_status (*visit)(trc_sample_reader *reader, const trc_fetched_sample *fetched);
};

trc_status trc_samples_read(trc_sample_reader *reader);

/* For a sample with a row, or an entry that is a shape. */
void trc_fetched_sample_shape(const trc_catalog *catalog, const trc_fetched_sample *fetched,
                              trc_shape *shape);

/* Makes a lost sample the query's failure. */
trc_status trc_fetched_sample_fail_as_lost(trc_query *query, const trc_fetched_sample *fetched);

#endif
