/* Times finding the runs in a folder and loading them all, natively: load_logs FOLDER */
#include "base/text.h"
#include "load/runs.h"
#include "measure.h"
#include "reader/file_host.h"

static trc_trial *ask(const char *folder, const char *request, trc_call *call) {
    trc_trial *trial = trc_file_host_trial_new(folder);
    if (trial == NULL || trc_file_host_call(trial, trc_span_of_text(request), call) != TRC_OK ||
        trc_problems_first(&trial->problems) != NULL)
        abort();
    return trial;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    const double start = seconds();
    trc_call search;
    ask(argv[1], "{\"method\":\"findRuns\"}", &search);
    const trc_names *paths = &trc_runs_query_answer(search.query)->paths;
    for (size_t i = 0; i < paths->texts.count; i++) {
        char folder[4096];
        snprintf(folder, sizeof folder, "%s/%s", argv[1], paths->texts.items[i]);
        trc_call load;
        if (ask(folder, "{\"method\":\"refresh\"}", &load)->catalog.parts.count == 0) /* each stays open */
            abort();
        trc_call_release(&load);
    }
    report(seconds() - start);
    return 0;
}
