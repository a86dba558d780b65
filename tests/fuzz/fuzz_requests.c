/* A request, such as one with a check's config and rule arguments, of the bundle that $FUZZ_TRIAL names. */
#include "host.h"

static fuzz_folder load_folder(void) {
    static uint8_t bundle[1 << 20];
    const char *path = getenv("FUZZ_TRIAL");
    FILE *file = path != NULL ? fopen(path, "rb") : NULL;
    REQUIRE(file != NULL);
    const size_t size = fread(bundle, 1, sizeof bundle, file);
    fclose(file);
    return fuzz_folder_of((trc_span){bundle, size});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static fuzz_folder folder;
    if (folder.files.count == 0)
        folder = load_folder();
    cJSON *request = cJSON_ParseWithLength((const char *)data, size);
    if (request == NULL)
        return 0; /* the target for JSON has these, and need not open a trial for each */

    fuzz_host host;
    REQUIRE(fuzz_open(&host, &folder));
    fuzz_call(&host, (trc_span){data, size});
    fuzz_finish_check(&host, request);
    cJSON_Delete(request);
    fuzz_close(&host);
    return 0;
}
