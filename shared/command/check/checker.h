/* Checks one run for a subcommand, by serving the needs of api/check_turns.h. */
#ifndef TRC_CHECKER_H
#define TRC_CHECKER_H

#include "command/check/options.h"
#include "command/framework/reader.h"

/* Adds the report's members, as copies, to report->root. It sets no exit status, and prints only the warnings
 * that come while it follows. The rule files open the run at `location`, which may be NULL if there are none.
 */
trc_status trc_check_run(trc_reader *reader, const trc_location *location, const trc_check_options *options,
                         trc_json *report);

#endif
