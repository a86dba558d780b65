/* The method "check": a whole check, with its baselines and its following.
 *
 * It takes several calls, or turns, since only the host can match patterns, open another run and wait.
 * Between turns the core holds nothing, so a host may ask other questions meanwhile, or just stop.
 *
 * Every turn's request has the options of check/engine/checklist.h; "now", in seconds since 1970; and maybe
 * the flags "hasOwnRules" and "running", which judges the run once as "follow" would. An answer may have a
 * "report". Unless the check is over it has a "need" and a "state", and the next request has that "state" and
 * a "reply". By the need's "kind":
 *
 *   matches    Seek its "patterns" in its "names". Reply with a list of {pattern, names} or {pattern, error}.
 *   baseline   Put its "request" to the baseline. Reply with that answer, and its bytes as the payload. If
 * the need has "open", that is the baseline from now on: a location, or true for the caller's own. ownRules
 * Run the caller's own rules. Reply with the list of their results. pause      Wait its "seconds". The next
 * turn refreshes the trial, so no other call may be under way. nextRound  Nothing. The trial has been loaded
 * again, and the next turn begins to check it. */
#ifndef TRC_CHECK_TURNS_H
#define TRC_CHECK_TURNS_H

#include "api/call.h"

trc_status trc_check_turn_start(trc_call *call);
trc_status trc_check_turn_answer(trc_call *call, trc_json *json);

#endif
