#include "disk_model.h"

#include "../core/support.h"
#include "system/file_reading.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_NODES = 800 };

typedef struct node node;

typedef struct {
    char name[80];
    node *target;
} entry;

typedef TRC_ARRAY(entry) entries;

struct node {
    int descriptor; /* which keeps the content, and the inode's number, after the file is removed */
    struct stat facts;
    size_t synced_size;
    entries synced_entries;
};

static node nodes[MOST_NODES]; /* the first is the root */
static size_t node_count;

static node *node_at(int base, const char *path) {
    struct stat facts;
    assert_ok(path != NULL ? fstatat(base, path, &facts, 0) : fstat(base, &facts));
    for (size_t i = 0; i < node_count; i++)
        if (nodes[i].facts.st_ino == facts.st_ino && nodes[i].facts.st_dev == facts.st_dev)
            return &nodes[i];
    char own_path[64]; /* the writer's descriptor may be only for writing */
    snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", base);
    assert_true(node_count < MOST_NODES);
    nodes[node_count] =
        (node){.descriptor = openat(base, path != NULL ? path : own_path, O_RDONLY), .facts = facts};
    assert_true(nodes[node_count].descriptor >= 0);
    return &nodes[node_count++];
}

static size_t latest_size(const node *file) {
    return (size_t)lseek(file->descriptor, 0, SEEK_END);
}

/* The caller frees the items. A folder that has been removed has none. */
static entries latest_entries(const node *folder) {
    trc_bytes listing = {0};
    entries found = {0};
    (void)trc_list_folder(folder->descriptor, ".", &listing);
    for (size_t at = 0; at < listing.count; at += strlen((const char *)listing.items + at) + 1) {
        entry named = {.target = node_at(folder->descriptor, (const char *)listing.items + at)};
        snprintf(named.name, sizeof named.name, "%s", (const char *)listing.items + at);
        assert_ok(TRC_ARRAY_ADD(&found, named));
    }
    free(listing.items);
    return found;
}

static void sync_node(node *synced) {
    if (S_ISDIR(synced->facts.st_mode)) {
        free(synced->synced_entries.items);
        synced->synced_entries = latest_entries(synced);
    } else {
        synced->synced_size = latest_size(synced);
    }
}

void disk_model_start(const char *root) {
    node_at(AT_FDCWD, root);
    for (size_t i = 0; i < node_count; i++)
        sync_node(&nodes[i]);
}

void disk_model_stop(void) {
    for (; node_count > 0; node_count--) {
        close(nodes[node_count - 1].descriptor);
        free(nodes[node_count - 1].synced_entries.items);
    }
}

/* The folders above the root are synced too, and are none of the model's. */
static bool is_above_root(int descriptor) {
    struct stat facts;
    assert_ok(fstat(descriptor, &facts));
    char path[256] = "..";
    for (size_t size = strlen(path); size + sizeof "/.." < sizeof path / 4; size += strlen("/..")) {
        struct stat above;
        assert_ok(fstatat(nodes[0].descriptor, path, &above, 0));
        if (above.st_ino == facts.st_ino && above.st_dev == facts.st_dev)
            return true;
        memcpy(path + size, "/..", sizeof "/..");
    }
    return false;
}

void disk_model_sync(int descriptor) {
    if (!is_above_root(descriptor))
        sync_node(node_at(descriptor, NULL));
}

static void copy_file(const node *file, const char *folder, const char *name, uint64_t *luck) {
    const size_t unsynced = latest_size(file) - file->synced_size;
    const uint64_t halves = luck != NULL ? next_random(luck) % 3 : 0;
    const size_t size = file->synced_size + unsynced * halves / 2;
    uint8_t *bytes = malloc(size + 1);
    assert_int_equal(pread(file->descriptor, bytes, size, 0), size);
    write_file(folder, name, bytes, size);
    free(bytes);
}

/* A rename between folders happens whole or not at all, so a file cannot leave one folder's names without
 * being in the other's. Here it stays until its first folder is synced. */
static void keep_moved_files(const node *folder, entries *latest) {
    for (size_t i = 0; i < folder->synced_entries.count; i++) {
        const entry old = folder->synced_entries.items[i];
        struct stat facts;
        assert_ok(fstat(old.target->descriptor, &facts));
        bool has_moved = S_ISREG(facts.st_mode) && facts.st_nlink > 0;
        for (size_t at = 0; at < latest->count; at++)
            has_moved &= latest->items[at].target != old.target;
        if (has_moved)
            assert_ok(TRC_ARRAY_ADD(latest, old));
    }
}

static void copy_folder(const node *folder, const char *path, uint64_t *luck) {
    assert_ok(mkdir(path, 0777));
    const bool has_latest = luck != NULL && next_random(luck) % 2 == 0;
    entries kept = has_latest ? latest_entries(folder) : folder->synced_entries;
    if (has_latest)
        keep_moved_files(folder, &kept);
    for (size_t i = 0; i < kept.count; i++) {
        const entry *each = &kept.items[i];
        if (S_ISDIR(each->target->facts.st_mode))
            copy_folder(each->target, path_in(path, each->name).text, luck);
        else
            copy_file(each->target, path, each->name, luck);
    }
    if (has_latest)
        free(kept.items);
}

void disk_model_copy(const char *path, uint64_t *luck) {
    copy_folder(&nodes[0], path, luck);
}
