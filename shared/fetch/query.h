/* How the core gets bytes without doing I/O.
 *
 * A query is a pool of tasks, each waiting for one reply. The host calls trc_query_step for a batch of
 * requests, serves them concurrently, supplies every reply in any order, and steps again until the batch
 * is empty. */
#ifndef TRC_QUERY_H
#define TRC_QUERY_H

#include "catalog/trial.h"

typedef enum {
    TRC_REQUEST_READ, /* the reply is the bytes; fewer than were asked for means the file ends there */
    TRC_REQUEST_LIST, /* the reply is the folder's names, each ended by NUL, with '/' after a folder's */
    TRC_REQUEST_SIZE, /* the reply is the file's size, as a little-endian u64 */
} trc_request_kind;

/* The size of a request for a whole file. */
#define TRC_TO_THE_END UINT64_C(0)

typedef struct {
    trc_request_kind kind;
    const char *path; /* inside the trial; a folder's is "" or ends with '/' */
    uint64_t offset, size;
} trc_request;

typedef enum {
    TRC_REPLY_OK,
    TRC_REPLY_MISSING,
    TRC_REPLY_REFUSED,   /* the bytes are the host's reason, as text */
    TRC_REPLY_UNLISTED,  /* the host lists no folders; the bytes say so, and what to do about it */
    TRC_REPLY_TOO_LARGE, /* a whole file was asked for, and is over TRC_MAX_WHOLE_FILE_SIZE */
} trc_reply_outcome;

typedef struct {
    trc_reply_outcome outcome;
    const uint8_t *bytes; /* read only while the reply is being supplied */
    size_t size;
} trc_reply;

typedef struct trc_query trc_query;
typedef struct trc_task trc_task;

typedef trc_status trc_query_phase(trc_query *query);
typedef trc_status trc_task_receiver(trc_task *task, const trc_reply *reply);

/* The first member of each kind of task. */
struct trc_task {
    trc_request request;
    trc_query *query;
    trc_task_receiver *receive;
    void *context;                   /* for the receiver */
    void (*release)(trc_task *task); /* optional; frees what the task owns */
    trc_task *next;
    bool repeats;
};

/* The first member of each kind of query. */
struct trc_query {
    trc_trial *trial;
    trc_query_phase *next_phase;       /* runs once no task is left, and may name its successor */
    void (*release)(trc_query *query); /* optional; frees what the query owns */
    trc_query *successor;              /* optional, and owned; it takes this one's place once this is done */
    trc_error error;
    trc_task *first_waiting, *last_waiting;
    TRC_ARRAY(trc_task *) batch; /* a task that has had its reply is NULL here */
    uint64_t requests_made, requests_served, requests_refused;
    /* It met a part of the digest that is gone, damaged or stale. Its answer or failure stands, but the same
     * query may do better after a load of the kind TRC_LOAD_FOR_RETRY. */
    bool wants_reload;
};

/* For hosts. After any failure, read query->error and free the query. */

/* Fills query->batch. An empty batch means that the query has its answer. */
trc_status trc_query_step(trc_query *query);

trc_status trc_query_supply(trc_query *query, size_t batch_index, const trc_reply *reply);

void trc_query_free(trc_query *query); /* accepts NULL, and a query that has not finished */

/* For queries. Both constructors give `size` zeroed bytes, or NULL when out of memory. */

/* `trial` must outlive the query. */
void *trc_query_new(trc_trial *trial, size_t size, trc_query_phase *first_phase);

/* The query owns the task, and frees it after its last reply. Copies request.path. */
void *trc_task_new(trc_query *query, size_t size, trc_request request, trc_task_receiver *receive);

/* A task with no state but its context, which may be NULL. */
trc_status trc_query_request(trc_query *query, trc_request_kind kind, const char *path,
                             trc_task_receiver *receive, void *context);

/* Has `query` make the next requests of `inner`, which must outlive them. Sets *is_done if there are none.
 * A failure while they are served is put in *outcome, and from then on `inner` is done. */
trc_status trc_query_forward(trc_query *query, trc_query *inner, trc_status *outcome, bool *is_done);

/* Called by a receiver, to have another range of the same file sent to it. */
void trc_task_read_more(trc_task *task, uint64_t offset, uint64_t size);

/* The bytes of a reply; none if it failed. */
trc_span trc_reply_span(const trc_reply *reply);

/* Walks the names in a listing, from a cursor of 0. NULL at the end. */
const char *trc_reply_next_name(const trc_reply *reply, size_t *cursor);

/* Words a reply that is not TRC_REPLY_OK as a problem's cause, and returns the remedy. */
const char *trc_reply_explain(const trc_reply *reply, trc_error *cause);

/* Makes the trial's first problem the query's failure. TRC_OK if there is none. */
trc_status trc_query_fail_at_first_problem(trc_query *query);

/* Notes such a reply as a problem of the file that `task` asked for. */
trc_status trc_task_note_failure(trc_task *task, const trc_reply *reply);

/* Passes on the status of decoding that file, except that TRC_DAMAGED becomes a problem. */
trc_status trc_task_note_if_damaged(trc_task *task, trc_status status, const trc_error *cause,
                                    const char *remedy);

#endif
