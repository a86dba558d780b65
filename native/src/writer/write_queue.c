/* Bytes travel in blocks that are reused, so that a long run neither allocates nor faults in new pages, and
 * a tensor larger than the queue streams through it. A small file travels in a block of its own size. */
#include "writer/write_queue.h"

#include "system/float_mode.h"
#include "system/system_call.h"
#include "system/thread.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCK_SIZE = 256 << 10, MIN_BLOCK_SIZE = 512, MIN_BLOCK_COUNT = 4 };

/* A wake-up costs the producer a system call, so within a file it waits until this much is queued. */
enum { WORTH_WAKING_FOR = 2 << 20 };

/* A file, or else a job. */
typedef struct {
    trc_path path;
    trc_write_queue_job *job;
    void *context;
} destination;

typedef struct block {
    struct block *next;
    destination to;
    bool starts_file, ends_file;
    size_t size, capacity;
    uint8_t bytes[];
} block;

struct trc_write_queue {
    const trc_folder *folder;
    trc_lease *lease;
    size_t size, block_size;
    pthread_t thread;

    /* The producer's own */
    block *filling;
    destination to;
    bool at_file_start;

    /* Under `lock` */
    pthread_mutex_t lock;
    pthread_cond_t work_arrived, block_returned;
    block *first_queued, *last_queued; /* the first stays queued while it is being written */
    block *spare;                      /* all of block_size */
    size_t queued_size, held_size;
    size_t bytes_left; /* to allocate */
    bool stopping;
    trc_status status;
    trc_error error;
};

/* Under the lock. */
static void free_block(trc_write_queue *queue, block *unused) {
    queue->bytes_left += sizeof(block) + unused->capacity;
    free(unused);
}

static void give_back(trc_write_queue *queue, block *used) {
    if (used->capacity == queue->block_size) {
        used->next = queue->spare;
        queue->spare = used;
    } else {
        free_block(queue, used);
    }
}

/* The background thread */

static trc_status gather_for_job(trc_bytes *gathered, const block *piece, trc_error *error) {
    if (piece->starts_file && piece->ends_file)
        return piece->to.job(piece->to.context, (trc_span){piece->bytes, piece->size}, error);
    if (piece->starts_file)
        gathered->count = 0;
    TRC_TRY(trc_bytes_append(gathered, piece->bytes, piece->size));
    return piece->ends_file ? piece->to.job(piece->to.context, trc_span_of(gathered), error) : TRC_OK;
}

static trc_status write_block(const trc_folder *folder, trc_draft *draft, const block *piece,
                              trc_error *error) {
    if (piece->starts_file)
        TRC_TRY(trc_draft_open(draft, folder, piece->to.path.text, error));
    TRC_TRY(trc_draft_append(draft, piece->bytes, piece->size, error));
    return piece->ends_file ? trc_draft_publish(draft, error) : TRC_OK;
}

/* A file of several blocks cannot be begun again, since its first ones are gone. */
static trc_status write_until_fresh(const trc_folder *folder, trc_draft *draft, const block *piece,
                                    trc_error *error) {
    for (int failures = 1;; failures++) {
        const trc_status status = write_block(folder, draft, piece, error);
        if (!draft->is_stale || !piece->starts_file || !trc_may_try_again(failures))
            return status;
    }
}

static trc_status deliver(const trc_write_queue *queue, trc_draft *draft, trc_bytes *gathered,
                          const block *piece, trc_error *error) {
    if (queue->lease != NULL && (piece->starts_file || piece->ends_file))
        TRC_TRY(trc_lease_check(queue->lease, error));
    return piece->to.job != NULL ? gather_for_job(gathered, piece, error)
                                 : write_until_fresh(queue->folder, draft, piece, error);
}

static void *write_blocks(void *argument) {
    trc_write_queue *queue = argument;
    trc_draft draft = {.descriptor = -1};
    trc_bytes gathered = {0};
    trc_status status = TRC_OK;
    trc_error error = {""};
    (void)trc_float_mode_enter(); /* a thread inherits its creator's */
    pthread_mutex_lock(&queue->lock);
    for (;;) {
        while (queue->first_queued == NULL && !queue->stopping)
            pthread_cond_wait(&queue->work_arrived, &queue->lock);
        block *piece = queue->first_queued;
        if (piece == NULL)
            break;
        if (status == TRC_OK) {
            pthread_mutex_unlock(&queue->lock);
            status = deliver(queue, &draft, &gathered, piece, &error);
            pthread_mutex_lock(&queue->lock);
            queue->status = status;
            if (status != TRC_OK)
                queue->error = error;
        }
        queue->first_queued = piece->next;
        queue->queued_size -= sizeof(block) + piece->capacity;
        give_back(queue, piece);
        pthread_cond_signal(&queue->block_returned);
    }
    pthread_mutex_unlock(&queue->lock);
    trc_draft_discard(&draft);
    free(gathered.items);
    return NULL;
}

bool trc_write_queue_may_hold(trc_write_queue *queue, size_t size) {
    pthread_mutex_lock(&queue->lock);
    const block *present = queue->first_queued;
    const bool repeats = present->next != NULL && present->next->to.job == present->to.job;
    pthread_mutex_unlock(&queue->lock);
    return repeats && size <= queue->size / 2;
}

void trc_write_queue_note_held(trc_write_queue *queue, size_t size) {
    pthread_mutex_lock(&queue->lock);
    queue->held_size = size;
    pthread_mutex_unlock(&queue->lock);
}

/* The producer */

static trc_status unlock_with_status(trc_write_queue *queue, trc_error *error) {
    const trc_status status = queue->status;
    if (status != TRC_OK)
        *error = queue->error;
    pthread_mutex_unlock(&queue->lock);
    return status;
}

/* Under the lock. The background thread may not have been woken for what is queued. */
static void wait_for_block(trc_write_queue *queue) {
    pthread_cond_signal(&queue->work_arrived);
    pthread_cond_wait(&queue->block_returned, &queue->lock);
}

/* Waits until the queue has room. NULL when out of memory. */
static block *obtain_block(trc_write_queue *queue, size_t capacity) {
    const size_t size = sizeof(block) + capacity;
    block *obtained = NULL;
    pthread_mutex_lock(&queue->lock);
    while (queue->held_size > 0 && queue->first_queued != NULL &&
           queue->held_size + queue->queued_size + size > queue->size)
        wait_for_block(queue);
    while (obtained == NULL) {
        block *spare = queue->spare;
        if (spare != NULL && capacity == queue->block_size) {
            queue->spare = spare->next;
            obtained = spare;
        } else if (queue->bytes_left >= size) {
            obtained = malloc(size);
            queue->bytes_left -= obtained != NULL ? size : 0;
            break;
        } else if (spare != NULL) {
            queue->spare = spare->next;
            free_block(queue, spare);
        } else {
            wait_for_block(queue);
        }
    }
    pthread_mutex_unlock(&queue->lock);
    return obtained;
}

static trc_status start_block(trc_write_queue *queue, size_t capacity) {
    queue->filling = obtain_block(queue, capacity);
    if (queue->filling == NULL)
        return TRC_NO_MEMORY;
    *queue->filling = (block){.to = queue->to, .starts_file = queue->at_file_start, .capacity = capacity};
    queue->at_file_start = false;
    return TRC_OK;
}

static bool is_small(const trc_write_queue *queue, size_t size) {
    return size < queue->block_size / 4;
}

/* Or a queue of any size would hold only a few hundred small files. */
static void shrink_block(trc_write_queue *queue) {
    block *roomy = queue->filling;
    block *tight = is_small(queue, roomy->size) ? obtain_block(queue, roomy->size) : NULL;
    if (tight == NULL)
        return;
    memcpy(tight, roomy, sizeof(block) + roomy->size);
    tight->capacity = roomy->size;
    queue->filling = tight;
    pthread_mutex_lock(&queue->lock);
    give_back(queue, roomy);
    pthread_mutex_unlock(&queue->lock);
}

static trc_status submit_block(trc_write_queue *queue, trc_error *error) {
    pthread_mutex_lock(&queue->lock);
    if (queue->first_queued == NULL)
        queue->first_queued = queue->filling;
    else
        queue->last_queued->next = queue->filling;
    queue->last_queued = queue->filling;
    queue->queued_size += sizeof(block) + queue->filling->capacity;
    const bool wakes = queue->filling->ends_file || queue->queued_size >= WORTH_WAKING_FOR;
    queue->filling = NULL;
    const trc_status status = unlock_with_status(queue, error);
    if (wakes) /* after unlocking, or the thread would wake only to wait */
        pthread_cond_signal(&queue->work_arrived);
    return status;
}

void trc_write_queue_begin(trc_write_queue *queue, const char *path) {
    snprintf(queue->to.path.text, sizeof queue->to.path.text, "%s", path);
    queue->to.job = NULL;
    queue->at_file_start = true;
}

trc_status trc_write_queue_reserve(trc_write_queue *queue, uint8_t **room, size_t *size) {
    if (queue->filling == NULL)
        TRC_TRY(start_block(queue, queue->block_size));
    block *piece = queue->filling;
    *room = piece->bytes + piece->size;
    *size = *size < piece->capacity - piece->size ? *size : piece->capacity - piece->size;
    return TRC_OK;
}

trc_status trc_write_queue_commit(trc_write_queue *queue, size_t size, trc_error *error) {
    queue->filling->size += size;
    return queue->filling->size == queue->filling->capacity ? submit_block(queue, error) : TRC_OK;
}

trc_status trc_write_queue_append(trc_write_queue *queue, const void *bytes, size_t size, trc_error *error) {
    for (size_t at = 0, copied = 0; at < size; at += copied) {
        uint8_t *room = NULL;
        copied = size - at;
        TRC_TRY(trc_write_queue_reserve(queue, &room, &copied));
        memcpy(room, (const uint8_t *)bytes + at, copied);
        TRC_TRY(trc_write_queue_commit(queue, copied, error));
    }
    return TRC_OK;
}

trc_status trc_write_queue_publish(trc_write_queue *queue, trc_error *error) {
    if (queue->filling == NULL)
        TRC_TRY(start_block(queue, queue->block_size));
    queue->filling->ends_file = true;
    shrink_block(queue);
    return submit_block(queue, error);
}

static trc_status submit_whole(trc_write_queue *queue, trc_span bytes, trc_error *error) {
    if (bytes.size == 0 || !is_small(queue, bytes.size)) {
        TRC_TRY(trc_write_queue_append(queue, bytes.bytes, bytes.size, error));
        return trc_write_queue_publish(queue, error);
    }
    TRC_TRY(start_block(queue, bytes.size));
    memcpy(queue->filling->bytes, bytes.bytes, bytes.size);
    queue->filling->size = bytes.size;
    queue->filling->ends_file = true;
    return submit_block(queue, error);
}

trc_status trc_write_queue_write_text(trc_write_queue *queue, const char *path, const char *text,
                                      trc_error *error) {
    trc_write_queue_begin(queue, path);
    return submit_whole(queue, (trc_span){(const uint8_t *)text, strlen(text)}, error);
}

bool trc_write_queue_is_crowded(trc_write_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    const bool is_crowded = queue->held_size + queue->queued_size > queue->size / 2;
    pthread_mutex_unlock(&queue->lock);
    return is_crowded;
}

trc_status trc_write_queue_drain(trc_write_queue *queue, trc_error *error) {
    pthread_mutex_lock(&queue->lock);
    while (queue->first_queued != NULL)
        wait_for_block(queue);
    return unlock_with_status(queue, error);
}

trc_status trc_write_queue_send(trc_write_queue *queue, trc_write_queue_job *job, void *context,
                                trc_span bytes, trc_error *error) {
    queue->to.job = job;
    queue->to.context = context;
    queue->at_file_start = true;
    return submit_whole(queue, bytes, error);
}

trc_status trc_write_queue_run(trc_write_queue *queue, trc_write_queue_job *job, void *context,
                               trc_span bytes, trc_error *error) {
    TRC_TRY(trc_write_queue_send(queue, job, context, bytes, error));
    return trc_write_queue_drain(queue, error);
}

static void destroy(trc_write_queue *queue) {
    free(queue->filling);
    while (queue->spare != NULL) {
        block *spare = queue->spare;
        queue->spare = spare->next;
        free(spare);
    }
    pthread_cond_destroy(&queue->work_arrived);
    pthread_cond_destroy(&queue->block_returned);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

trc_status trc_write_queue_new(const trc_folder *folder, trc_lease *lease, size_t queue_size_bytes,
                               trc_write_queue **queue, trc_error *error) {
    size_t block_size = queue_size_bytes / MIN_BLOCK_COUNT;
    if (block_size > MAX_BLOCK_SIZE)
        block_size = MAX_BLOCK_SIZE;
    if (block_size < MIN_BLOCK_SIZE)
        block_size = MIN_BLOCK_SIZE;
    const size_t least_bytes = 2 * (sizeof(block) + block_size);

    trc_write_queue *created = malloc(sizeof *created);
    if (created == NULL)
        return TRC_NO_MEMORY;
    *created = (trc_write_queue){
        .folder = folder,
        .lease = lease,
        .size = queue_size_bytes,
        .block_size = block_size,
        .bytes_left = queue_size_bytes > least_bytes ? queue_size_bytes : least_bytes,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_arrived = PTHREAD_COND_INITIALIZER,
        .block_returned = PTHREAD_COND_INITIALIZER,
    };
    if (!trc_start_thread(&created->thread, write_blocks, created)) {
        destroy(created);
        return TRC_FAIL(error, TRC_IO_ERROR,
                        "%s: the writing thread cannot be started. Check the limit on threads.",
                        folder->path);
    }
    *queue = created;
    return TRC_OK;
}

void trc_write_queue_free(trc_write_queue *queue) {
    if (queue == NULL)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    pthread_cond_signal(&queue->work_arrived);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
    destroy(queue);
}
