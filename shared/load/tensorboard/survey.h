/* The first part of a load: it lists what is under the run's folder, and works out the run's layout. */
#ifndef TRC_TENSORBOARD_SURVEY_H
#define TRC_TENSORBOARD_SURVEY_H

#include "load/tensorboard/state.h"

/* Start from zeros. */
typedef struct {
    trc_log_tree tree; /* whose top is the run's folder */
    trc_log_layout layout;
} trc_log_survey;

/* Takes the listing of the run's folder. */
trc_status trc_log_survey_begin(trc_log_survey *survey, trc_query *query, const trc_reply *listing);

/* Has `query` list the subfolders. */
trc_status trc_log_survey_list(trc_log_survey *survey, trc_query *query);

/* For when the query's tasks are done. Call it again for as long as the layout is waiting. */
trc_status trc_log_survey_find_layout(trc_log_survey *survey, trc_query *query);

/* Notes in the log what the next survey need not list. */
trc_status trc_log_survey_remember(const trc_log_survey *survey, trc_tensorboard_log *log);

void trc_log_survey_release(trc_log_survey *survey);

#endif
