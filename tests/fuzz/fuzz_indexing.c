/* What `trialscope index` does to a folder: it reads events, and seals and merges whatever digest is there.
 */
#include "host.h"

#include <math.h>
#include <string.h>

static bool add_step(fuzz_host *host, const char *worker, double step, double attempt, double start) {
    if (fuzz_ask(host, "indexStep", "\"workerName\":%s,\"step\":%.0f,\"attempt\":%.0f,\"attemptStart\":%.0f",
                 worker, step, attempt, start) == NULL ||
        host->bytes.count == 0)
        return false;
    cJSON *arguments = cJSON_CreateObject();
    const bool is_added = fuzz_ask_with(host, "indexAdd", arguments, trc_span_of(&host->bytes)) != NULL;
    cJSON_Delete(arguments);
    return is_added;
}

static void index_worker(fuzz_host *host, const char *worker) {
    if (fuzz_ask(host, "indexPlan", "\"worker\":%s", worker) == NULL)
        return;
    const fuzz_host plan = {.bytes = host->bytes};
    host->bytes = (trc_bytes){0};
    const size_t rows = plan.bytes.count / sizeof(double) / 3;
    if (fuzz_ask(host, "indexBegin", "\"worker\":%s,\"now\":1", worker) != NULL) {
        bool is_whole = true;
        for (size_t row = 0; row < rows; row++)
            is_whole &= add_step(host, worker, fuzz_cell(&plan, row), fuzz_cell(&plan, rows + row),
                                 fuzz_cell(&plan, 2 * rows + row));
        fuzz_ask(host, "indexEnd", "\"complete\":true,\"whole\":%s", is_whole ? "true" : "false");
    }
    free(plan.bytes.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_folder folder = fuzz_folder_of((trc_span){data, size});
    fuzz_host host;
    if (fuzz_open(&host, &folder)) {
        fuzz_ask(&host, "verify", "\"digestOnly\":true");
        fuzz_ask(&host, "info", " ");
        cJSON *info = fuzz_take_answer(&host);
        for (const cJSON *worker = trc_json_first(info, "workers"); worker != NULL; worker = worker->next) {
            char *quoted = cJSON_PrintUnformatted(worker);
            index_worker(&host, quoted);
            cJSON_free(quoted);
        }
        cJSON_Delete(info);
        fuzz_ask(&host, "refresh", " ");
        fuzz_ask(&host, "verify", " ");
    }
    fuzz_close(&host);
    fuzz_folder_release(&folder);
    return 0;
}
