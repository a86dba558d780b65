#include "command/pack/notice.h"

#include "command/framework/numbers.h"
#include "command/pack/page.h"

void trc_packed_release(trc_packed *packed) {
    trc_prose_release(&packed->notice);
}

static trc_prose *next_part(trc_prose *text, const char *separator) {
    trc_prose_add(text, "%s", text->bytes.count > 0 ? separator : "");
    return text;
}

/* What it holds */

void trc_holdings_add(trc_holdings *holdings, const trc_run_copy *copy) {
    holdings->runs++;
    holdings->damaged += copy->outcome.problems > 0;
    holdings->problems += copy->outcome.problems;
    holdings->has_data = copy->has_data;
    holdings->has_command_line |= copy->has_command_line;
    holdings->has_source_lines |= copy->outcome.has_source_lines;
    size_t at = 0;
    while (at + 1 < TRC_MOST_FORMATS && holdings->loaders[at] != NULL &&
           holdings->loaders[at] != copy->loader)
        at++;
    holdings->loaders[at] = copy->loader;
}

trc_status trc_holdings_require_run(const trc_holdings *holdings, const trc_picked *picked) {
    return holdings->runs > 0 ? TRC_OK
                              : TRC_FAIL(&picked->command->error, TRC_DAMAGED,
                                         "None of the %s can be read, so nothing was written.",
                                         trc_number_counted(picked->runs.count, "run").text);
}

static void add_what_is_private(trc_prose *notice, const trc_holdings *holdings, bool is_of_one) {
    if (holdings->has_data) {
        const char *whose = is_of_one ? "the run's" : "their";
        trc_prose_add(notice, "%s holds %s stored values%s, which may include training data.",
                      is_of_one ? "This file" : "It", holdings->is_trimmed ? "any" : whose,
                      holdings->is_trimmed ? " that there was room for" : "");
        return;
    }
    for (size_t i = 0; i < TRC_MOST_FORMATS && holdings->loaders[i] != NULL; i++)
        if (holdings->loaders[1] == NULL)
            trc_prose_add(notice, "%s holds %s. ", is_of_one ? "This file" : "It",
                          holdings->loaders[i]->copy_holds);
        else
            trc_prose_add(notice, "Of a %s it holds %s. ", holdings->loaders[i]->traits->noun,
                          holdings->loaders[i]->copy_holds);
    trc_prose_add(notice, "To add those, pack the run%s with --with-data.", is_of_one ? "" : "s");
}

void trc_notice_add_holdings(trc_prose *notice, const trc_holdings *holdings) {
    const bool is_of_one = holdings->runs + holdings->unreadable == 1;
    if (!is_of_one)
        trc_prose_add(notice, "This file has %s%s%s%s. ", trc_number_counted(holdings->runs, "run").text,
                      holdings->unreadable > 0 ? ", and no data of " : "",
                      holdings->unreadable > 0 ? trc_number_counted(holdings->unreadable, NULL).text : "",
                      holdings->unreadable > 0 ? " more that could not be read" : "");
    add_what_is_private(notice, holdings, is_of_one);
    if (holdings->has_source_lines)
        trc_prose_add(notice, " It also holds lines of source code, from the steps that were traced.");
    if (holdings->has_command_line)
        trc_prose_add(notice, " It has the settings and the command line, with what looked secret masked.");
    if (holdings->problems > 0 && is_of_one)
        trc_prose_add(notice, " The run's files had %s, so some of it may be missing.",
                      trc_number_counted(holdings->problems, "problem").text);
    else if (holdings->problems > 0)
        trc_prose_add(notice, " The files of %s had problems, so some of their data may be missing.",
                      trc_number_counted(holdings->damaged, "run").text);
}

/* What did not fit */

void trc_losses_add(trc_losses *all, const trc_losses *more) {
    for (size_t form = 0; form < TRC_COUNT_OF(all->tracks); form++) {
        trc_track_tally *tally = &all->tracks[form];
        tally->dropped += more->tracks[form].dropped;
        tally->thinned += more->tracks[form].thinned;
        tally->points += more->tracks[form].points;
        tally->lost_points += more->tracks[form].lost_points;
    }
    all->loses_non_finite |= more->loses_non_finite;
    all->emptied += more->emptied;
    all->without_attempts += more->without_attempts;
    all->without_ops += more->without_ops;
    all->excerpted_trials += more->excerpted_trials;
    all->partial_files += more->partial_files;
    all->brief_reports += more->brief_reports;
}

static void list_tracks(trc_prose *list, const trc_track_tally *tally, const char *noun, const char *unit) {
    if (tally->thinned > 0)
        trc_prose_add(
            next_part(list, "; "), "%s of the %s of %s", trc_number_counted(tally->lost_points, NULL).text,
            trc_number_counted(tally->points, unit).text, trc_number_counted(tally->thinned, noun).text);
    if (tally->dropped > 0)
        trc_prose_add(next_part(list, "; "), "%s %s%s%s", trc_number_counted(tally->dropped, NULL).text,
                      tally->thinned > 0 ? "other " : "", noun, tally->dropped > 1 ? "s" : "");
}

static void list_runs(trc_prose *list, const char *what, uint64_t count, const char *noun, size_t runs) {
    if (count > 0)
        trc_prose_add(next_part(list, "; "), "%s%s%s", what, runs > 1 ? ", in " : "",
                      runs > 1 ? trc_number_counted(count, noun).text : "");
}

void trc_losses_list(const trc_losses *losses, size_t runs, trc_prose *list) {
    list_runs(list, "the rules that did not apply, and any finding after a rule's third",
              losses->brief_reports, "run", runs);
    list_runs(list, "all the data", losses->emptied, "run", runs);
    list_tracks(list, &losses->tracks[TRC_POINT_NUMBER], "curve", "point");
    list_tracks(list, &losses->tracks[TRC_POINT_HISTOGRAM], "histogram", "step");
    list_tracks(list, &losses->tracks[TRC_POINT_IMAGES], "image tag", "step");
    list_tracks(list, &losses->tracks[TRC_TEXT_TALLY], "text tag", "step");
    list_tracks(list, &losses->tracks[TRC_POINT_TENSOR], "tensor", "step");
    list_runs(list, "everything except one worker's latest curves and the series that findings name",
              losses->excerpted_trials, "trial", runs);
    list_runs(list, "the ops and any values", losses->without_ops, "dump", runs);
    list_runs(list, "the earlier attempts", losses->without_attempts, "run", runs);
    if (runs > 1)
        list_runs(list, "some statistics or stored values", losses->partial_files, "trial", runs);
}

void trc_notice_add_losses(trc_prose *notice, const trc_prose *list, const trc_losses *losses,
                           double max_size) {
    notice->failed |= list->failed;
    if (list->bytes.count > 0)
        trc_prose_add(next_part(notice, " "), "Left out to keep this report within %s: %s.",
                      trc_megabytes(max_size).text, trc_prose_text(list));
    if (losses->tracks[TRC_POINT_NUMBER].thinned > 0)
        trc_prose_add(
            notice, " A thinned curve keeps its ends, its extremes, the steps that findings name, and %s.",
            losses->loses_non_finite ? "the first point that is not finite" : "any point that is not finite");
}
