#include "system/folder_store.h"

static const trc_folder *folder_of(const trc_store *store) {
    return ((const trc_folder_store *)store)->folder;
}

static trc_status read_file(trc_store *store, const char *path, uint64_t offset, size_t size, trc_bytes *out,
                            trc_error *error) {
    return trc_folder_read(folder_of(store), path, offset, size, out, error);
}

static trc_status append_to_file(trc_store *store, const char *path, trc_span bytes, trc_error *error) {
    return trc_folder_append(folder_of(store), path, bytes, error);
}

/* Or a power cut just after a merge would take steps that had long been on the disk. */
static trc_status rename_file(trc_store *store, const char *from, const char *to, trc_error *error) {
    return trc_folder_move_safely(folder_of(store), from, to, error);
}

static void remove_file(trc_store *store, const char *path) {
    trc_error unused;
    (void)trc_folder_remove(folder_of(store), path, &unused);
}

trc_folder_store trc_folder_store_of(const trc_folder *folder) {
    return (trc_folder_store){{read_file, append_to_file, rename_file, remove_file}, folder};
}
