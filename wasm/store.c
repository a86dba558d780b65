#include "store.h"

#ifdef __EMSCRIPTEN__
#define IMPORT(name) __attribute__((import_module("store"), import_name(#name)))
#else
#define IMPORT(name) /* for the linter, which runs on the host */
#endif

/* Each gives a negative number after writing its message into `error`. */
IMPORT(size) double store_size(const char *path, trc_error *error);
IMPORT(read)
double store_read(const char *path, double offset, uint8_t *bytes, size_t size, trc_error *error);
IMPORT(append) double store_append(const char *path, const uint8_t *bytes, size_t size, trc_error *error);
IMPORT(rename) double store_rename(const char *from, const char *to, trc_error *error);
IMPORT(remove) double store_remove(const char *path, trc_error *error);

static trc_status status_of(double result) {
    return result < 0 ? TRC_IO_ERROR : TRC_OK;
}

static trc_status read_file(trc_store *store, const char *path, uint64_t offset, size_t size, trc_bytes *out,
                            trc_error *error) {
    (void)store;
    out->count = 0;
    const double file_size = store_size(path, error);
    const double left = file_size - (double)offset;
    if (left <= 0)
        return status_of(file_size);
    if (TRC_ARRAY_OPEN(out, 0, left < (double)size ? (size_t)left : size) == NULL)
        return TRC_NO_MEMORY;
    const double got = store_read(path, (double)offset, out->items, out->count, error);
    out->count = got > 0 ? (size_t)got : 0;
    return status_of(got);
}

static trc_status append_to_file(trc_store *store, const char *path, trc_span bytes, trc_error *error) {
    (void)store;
    return status_of(store_append(path, bytes.bytes, bytes.size, error));
}

static trc_status rename_file(trc_store *store, const char *from, const char *to, trc_error *error) {
    (void)store;
    return status_of(store_rename(from, to, error));
}

static void remove_file(trc_store *store, const char *path) {
    (void)store;
    trc_error unused;
    store_remove(path, &unused);
}

trc_store *imported_store(void) {
    static trc_store store = {read_file, append_to_file, rename_file, remove_file};
    return &store;
}
