/* Bytes travel in blocks that are reused, so that a long run neither allocates nor faults in new pages, and
 * a tensor larger than the queue streams through it. A small file travels in a block of its own size. */
#include "spool.h"

#include "float_mode.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCK_SIZE = 256 << 10, MIN_BLOCK_SIZE = 512, MIN_BLOCK_COUNT = 4 };

/* A file, or else a job. */
typedef struct {
    trc_path path;
    trc_spool_job *job;
    void *context;
} destination;

typedef struct block {
    struct block *next;
    destination to;
    bool starts_file, ends_file;
    size_t size, capacity;
    uint8_t bytes[];
} block;

struct trc_spool {
    const trc_folder *folder;
    const trc_lock *claim;
    size_t block_size;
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
    size_t bytes_left;                 /* to allocate */
    bool stopping;
    trc_status status;
    trc_error error;
};

/* Under the lock. */
static void free_block(trc_spool *spool, block *unused) {
    spool->bytes_left += sizeof(block) + unused->capacity;
    free(unused);
}

static void give_back(trc_spool *spool, block *used) {
    if (used->capacity == spool->block_size) {
        used->next = spool->spare;
        spool->spare = used;
    } else {
        free_block(spool, used);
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

static trc_status deliver(const trc_spool *spool, trc_draft *draft, trc_bytes *gathered, const block *piece,
                          trc_error *error) {
    if (spool->claim != NULL && (piece->starts_file || piece->ends_file))
        TRC_TRY(trc_lock_check(spool->claim, error));
    return piece->to.job != NULL ? gather_for_job(gathered, piece, error)
                                 : write_block(spool->folder, draft, piece, error);
}

static void *write_blocks(void *argument) {
    trc_spool *spool = argument;
    trc_draft draft = {.descriptor = -1};
    trc_bytes gathered = {0};
    trc_status status = TRC_OK;
    trc_error error = {""};
    (void)trc_float_mode_enter(); /* a thread inherits its creator's */
    pthread_mutex_lock(&spool->lock);
    for (;;) {
        while (spool->first_queued == NULL && !spool->stopping)
            pthread_cond_wait(&spool->work_arrived, &spool->lock);
        block *piece = spool->first_queued;
        if (piece == NULL)
            break;
        if (status == TRC_OK) {
            pthread_mutex_unlock(&spool->lock);
            status = deliver(spool, &draft, &gathered, piece, &error);
            pthread_mutex_lock(&spool->lock);
            spool->status = status;
            if (status != TRC_OK)
                spool->error = error;
        }
        spool->first_queued = piece->next;
        give_back(spool, piece);
        pthread_cond_signal(&spool->block_returned);
    }
    pthread_mutex_unlock(&spool->lock);
    trc_draft_discard(&draft);
    free(gathered.items);
    return NULL;
}

/* With every signal blocked, the program's handlers never run on this thread, and a file size limit gives
 * an error in place of a fatal SIGXFSZ. */
static bool start_thread(trc_spool *spool) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const bool started = pthread_create(&spool->thread, NULL, write_blocks, spool) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

/* The producer */

static trc_status unlock_with_status(trc_spool *spool, trc_error *error) {
    const trc_status status = spool->status;
    if (status != TRC_OK)
        *error = spool->error;
    pthread_mutex_unlock(&spool->lock);
    return status;
}

/* Waits until the queue has room. NULL when out of memory. */
static block *obtain_block(trc_spool *spool, size_t capacity) {
    const size_t size = sizeof(block) + capacity;
    block *obtained = NULL;
    pthread_mutex_lock(&spool->lock);
    while (obtained == NULL) {
        block *spare = spool->spare;
        if (spare != NULL && capacity == spool->block_size) {
            spool->spare = spare->next;
            obtained = spare;
        } else if (spool->bytes_left >= size) {
            obtained = malloc(size);
            spool->bytes_left -= obtained != NULL ? size : 0;
            break;
        } else if (spare != NULL) {
            spool->spare = spare->next;
            free_block(spool, spare);
        } else {
            pthread_cond_wait(&spool->block_returned, &spool->lock);
        }
    }
    pthread_mutex_unlock(&spool->lock);
    return obtained;
}

static trc_status start_block(trc_spool *spool) {
    spool->filling = obtain_block(spool, spool->block_size);
    if (spool->filling == NULL)
        return TRC_NO_MEMORY;
    *spool->filling =
        (block){.to = spool->to, .starts_file = spool->at_file_start, .capacity = spool->block_size};
    spool->at_file_start = false;
    return TRC_OK;
}

/* Or a queue of any size would hold only a few hundred small files. */
static void shrink_block(trc_spool *spool) {
    block *roomy = spool->filling;
    block *tight = roomy->size < roomy->capacity / 4 ? obtain_block(spool, roomy->size) : NULL;
    if (tight == NULL)
        return;
    memcpy(tight, roomy, sizeof(block) + roomy->size);
    tight->capacity = roomy->size;
    spool->filling = tight;
    pthread_mutex_lock(&spool->lock);
    give_back(spool, roomy);
    pthread_mutex_unlock(&spool->lock);
}

static trc_status submit_block(trc_spool *spool, trc_error *error) {
    pthread_mutex_lock(&spool->lock);
    if (spool->first_queued == NULL)
        spool->first_queued = spool->filling;
    else
        spool->last_queued->next = spool->filling;
    spool->last_queued = spool->filling;
    spool->filling = NULL;
    pthread_cond_signal(&spool->work_arrived);
    return unlock_with_status(spool, error);
}

void trc_spool_begin(trc_spool *spool, const char *path) {
    snprintf(spool->to.path.text, sizeof spool->to.path.text, "%s", path);
    spool->to.job = NULL;
    spool->at_file_start = true;
}

trc_status trc_spool_append(trc_spool *spool, const void *bytes, size_t size, trc_error *error) {
    for (const uint8_t *rest = bytes; size > 0;) {
        if (spool->filling == NULL)
            TRC_TRY(start_block(spool));
        block *piece = spool->filling;
        const size_t room = spool->block_size - piece->size;
        const size_t copied = size < room ? size : room;
        memcpy(piece->bytes + piece->size, rest, copied);
        piece->size += copied;
        rest += copied;
        size -= copied;
        if (copied == room)
            TRC_TRY(submit_block(spool, error));
    }
    return TRC_OK;
}

trc_status trc_spool_publish(trc_spool *spool, trc_error *error) {
    if (spool->filling == NULL)
        TRC_TRY(start_block(spool));
    spool->filling->ends_file = true;
    shrink_block(spool);
    return submit_block(spool, error);
}

trc_status trc_spool_write_text(trc_spool *spool, const char *path, const char *text, trc_error *error) {
    trc_spool_begin(spool, path);
    TRC_TRY(trc_spool_append(spool, text, strlen(text), error));
    return trc_spool_publish(spool, error);
}

trc_status trc_spool_drain(trc_spool *spool, trc_error *error) {
    pthread_mutex_lock(&spool->lock);
    while (spool->first_queued != NULL)
        pthread_cond_wait(&spool->block_returned, &spool->lock);
    return unlock_with_status(spool, error);
}

trc_status trc_spool_send(trc_spool *spool, trc_spool_job *job, void *context, trc_span bytes,
                          trc_error *error) {
    spool->to.job = job;
    spool->to.context = context;
    spool->at_file_start = true;
    TRC_TRY(trc_spool_append(spool, bytes.bytes, bytes.size, error));
    return trc_spool_publish(spool, error);
}

trc_status trc_spool_run(trc_spool *spool, trc_spool_job *job, void *context, trc_span bytes,
                         trc_error *error) {
    TRC_TRY(trc_spool_send(spool, job, context, bytes, error));
    return trc_spool_drain(spool, error);
}

static void destroy(trc_spool *spool) {
    free(spool->filling);
    while (spool->spare != NULL) {
        block *spare = spool->spare;
        spool->spare = spare->next;
        free(spare);
    }
    pthread_cond_destroy(&spool->work_arrived);
    pthread_cond_destroy(&spool->block_returned);
    pthread_mutex_destroy(&spool->lock);
    free(spool);
}

trc_status trc_spool_new(const trc_folder *folder, const trc_lock *claim, size_t queue_size_bytes,
                         trc_spool **spool, trc_error *error) {
    size_t block_size = queue_size_bytes / MIN_BLOCK_COUNT;
    if (block_size > MAX_BLOCK_SIZE)
        block_size = MAX_BLOCK_SIZE;
    if (block_size < MIN_BLOCK_SIZE)
        block_size = MIN_BLOCK_SIZE;
    const size_t least_bytes = 2 * (sizeof(block) + block_size);

    trc_spool *created = malloc(sizeof *created);
    if (created == NULL)
        return TRC_NO_MEMORY;
    *created = (trc_spool){
        .folder = folder,
        .claim = claim,
        .block_size = block_size,
        .bytes_left = queue_size_bytes > least_bytes ? queue_size_bytes : least_bytes,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_arrived = PTHREAD_COND_INITIALIZER,
        .block_returned = PTHREAD_COND_INITIALIZER,
    };
    if (!start_thread(created)) {
        destroy(created);
        return TRC_FAIL(error, TRC_IO_ERROR,
                        "%s: the writing thread cannot be started. Check the limit on threads.",
                        folder->path);
    }
    *spool = created;
    return TRC_OK;
}

void trc_spool_free(trc_spool *spool) {
    if (spool == NULL)
        return;
    pthread_mutex_lock(&spool->lock);
    spool->stopping = true;
    pthread_cond_signal(&spool->work_arrived);
    pthread_mutex_unlock(&spool->lock);
    pthread_join(spool->thread, NULL);
    destroy(spool);
}
