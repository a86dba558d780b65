/* What several subcommands ask of a trial, and which takes more than one call or the host's patterns. */
#ifndef TRC_SURVEY_H
#define TRC_SURVEY_H

#include "command/framework/reader.h"

/* The answer of "info", with the problems of collections' patterns too, and a "message" in each. */
trc_status trc_survey_info(trc_reader *reader, bool checks_files, trc_answer *info);

/* Gives each problem of such an answer its "message". */
trc_status trc_survey_word_problems(trc_answer *info);

/* Adds to `sizes` how many of these tensors each collection has. */
trc_status trc_survey_collection_sizes(trc_reader *reader, const trc_names *tensors, trc_json *json,
                                       cJSON *sizes);

/* Warns of the problems met so far. Give `run`, its name, where there are several. */
trc_status trc_survey_warn_of_problems(trc_reader *reader, const char *run);

/* Adds the tensors that --step, --mode, --collection and --regex leave, in order. `worker` may be NULL. */
trc_status trc_survey_tensor_names(trc_reader *reader, const char *worker, trc_names *names);

#endif
