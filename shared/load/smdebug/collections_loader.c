#include "load/smdebug/collections_loader.h"

#include "fetch/listing.h"

#include <stdlib.h>

#define REMEDY "Copy it from where the job wrote it. Tensors can be read without it, but have no collections."

static trc_status receive_file(trc_task *task, const trc_reply *reply) {
    trc_trial *trial = task->query->trial;
    if (reply->outcome == TRC_REPLY_MISSING)
        return TRC_OK;
    trc_collections_loader *loader = task->context;
    loader->has_found_any = true;
    trc_worker_name worker;
    if (trc_parse_collections_file(strrchr(task->request.path, '/') + 1, &worker) &&
        trc_names_find(&trial->catalog.workers, worker.text) == TRC_NO_ID) {
        trial->catalog.is_settled = false;
        TRC_TRY(trc_names_add(&trial->catalog.workers, worker.text, NULL));
    }
    if (reply->outcome != TRC_REPLY_OK)
        return trc_task_note_failure(task, reply);
    loader->marks.items[trc_names_find(&loader->paths, task->request.path)] =
        trc_crc32c_extend(&trial->crc, 0, reply->bytes, reply->size);
    trc_error cause;
    const trc_status status = trc_collections_read_file(trc_reply_span(reply), &trial->collections, &cause);
    return trc_task_note_if_damaged(task, status, &cause, REMEDY);
}

static trc_status request_file(trc_collections_loader *loader, const char *path) {
    if (trc_names_find(&loader->paths, path) != TRC_NO_ID)
        return TRC_OK;
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&loader->paths, &loader->marks, path, &id));
    return trc_query_request(loader->query, TRC_REQUEST_READ, path, receive_file, loader);
}

trc_status trc_collections_load_worker(trc_collections_loader *loader, const char *worker) {
    return request_file(loader, trc_path_of_collections(worker).text);
}

static trc_status receive_files(trc_task *task, const trc_reply *reply) {
    size_t cursor = 0;
    trc_worker_name worker;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;)
        if (trc_parse_collections_file(name, &worker))
            TRC_TRY(request_file(task->context, trc_task_path_inside(task, name).text));
    return trc_task_check_listing(task, reply);
}

static trc_status receive_folders(trc_task *task, const trc_reply *reply) {
    return trc_task_list_numbered_folders(task, reply, receive_files);
}

trc_status trc_collections_load_listed(trc_collections_loader *loader) {
    return trc_query_request(loader->query, TRC_REQUEST_LIST, TRC_COLLECTIONS_FOLDER, receive_folders,
                             loader);
}

trc_status trc_collections_check_found(const trc_collections_loader *loader) {
    /* An offset of its own, apart from that of a failure to list the folder. */
    return loader->has_found_any ? TRC_OK
                                 : trc_problems_note(&loader->query->trial->problems, TRC_COLLECTIONS_FOLDER,
                                                     0, "no collections file was found", REMEDY);
}

uint32_t trc_collections_mark(const trc_collections_loader *loader, const char *worker) {
    const uint32_t id = trc_names_find(&loader->paths, trc_path_of_collections(worker).text);
    return id != TRC_NO_ID ? loader->marks.items[id] : 0;
}

void trc_collections_loader_release(trc_collections_loader *loader) {
    trc_names_release(&loader->paths);
    free(loader->marks.items);
}
