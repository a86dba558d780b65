/* A large tensor is split into tasks of whole chunks. Each chunk's sums are kept and merged in order
 * afterwards, and histograms merge exactly, so it does not matter how the work was split. */
#include "measure/measure_all.h"

#include "measure/team.h"
#include "system/float_mode.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Less work than this takes no longer than waking the threads. */
enum { LEAST_SHARED = 4 * TRC_STATS_CHUNK };

enum { TASKS_PER_THREAD = 8, MOST_TASK_CHUNKS = 16 };

static size_t parts_of(size_t count, size_t part_size) {
    return (count + part_size - 1) / part_size;
}

static bool divides(const trc_measure_job *job) {
    return job->divisor != 0 && (job->divisor != 1 || job->measurement->dtype != TRC_FLOAT32);
}

static void divide(const trc_measure_job *job, size_t first, size_t count, float *quotients) {
    const trc_dtype dtype = job->measurement->dtype;
    const float divisor = job->divisor;
    const float inverse = 1 / divisor;
    const bool is_inverse_exact = (double)inverse * (double)divisor == 1;
    for (size_t done = 0, size = 0; done < count; done += size) {
        size = count - done < TRC_STATS_BLOCK ? count - done : TRC_STATS_BLOCK;
        float *block = quotients + done;
        trc_dtype_to_floats(dtype, job->elements + (first + done) * trc_dtype_size(dtype), size, block);
        for (size_t i = 0; i < size; i++)
            block[i] = is_inverse_exact ? block[i] * inverse : block[i] / divisor;
    }
}

/* `room` is NULL at first, and then has a chunk of quotients. It is the thread's to free. */
static trc_status measure_chunk(const trc_measure_job *job, size_t first, trc_stats_state *chunk,
                                trc_histogram *histogram, float **room) {
    const size_t count = trc_at_most(job->count - first, TRC_STATS_CHUNK);
    const trc_dtype dtype = job->measurement->dtype;
    if (!divides(job))
        return trc_stats_of_chunk(trc_kernel_best(), first, chunk, histogram, dtype,
                                  job->elements + first * trc_dtype_size(dtype), count);
    *room = *room != NULL ? *room : malloc(TRC_STATS_CHUNK * sizeof **room);
    if (*room == NULL)
        return TRC_NO_MEMORY;
    divide(job, first, count, *room);
    return trc_stats_of_chunk(trc_kernel_best(), first, chunk, histogram, TRC_FLOAT32, (const uint8_t *)*room,
                              count);
}

static trc_status finish(const trc_measure_job *job, trc_stats_state state) {
    trc_measurement *measurement = job->measurement;
    if (job->count == 1 && divides(job)) {
        float quotient = 0;
        divide(job, 0, 1, &quotient);
        memcpy(measurement->element, &quotient, sizeof quotient);
    } else if (job->count == 1) {
        memcpy(measurement->element, job->elements, trc_dtype_size(measurement->dtype));
    }
    measurement->dtype = divides(job) ? TRC_FLOAT32 : measurement->dtype;
    return trc_measurement_finish(measurement, state, job->count);
}

static trc_status measure_whole(const trc_measure_job *job, float **room) {
    trc_stats_state state = {0};
    for (size_t first = 0; first < job->count; first += TRC_STATS_CHUNK) {
        trc_stats_state chunk;
        TRC_TRY(measure_chunk(job, first, &chunk, &job->measurement->histogram, room));
        trc_stats_merge(&state, &chunk);
    }
    return finish(job, state);
}

typedef struct {
    const trc_measure_job *job;
    size_t first, end;
    trc_stats_state *chunks; /* NULL if the task is the whole job */
    trc_histogram histogram;
    trc_status status;
} task;

typedef struct {
    task *tasks;
    size_t count;
    atomic_size_t next;
} task_list;

static trc_status measure_task(task *each, float **room) {
    if (each->chunks == NULL)
        return measure_whole(each->job, room);
    trc_stats_state *chunk = each->chunks;
    for (size_t first = each->first; first < each->end; first += TRC_STATS_CHUNK)
        TRC_TRY(measure_chunk(each->job, first, chunk++, &each->histogram, room));
    return TRC_OK;
}

static void work(void *context) {
    task_list *list = context;
    const trc_float_mode threads_mode = trc_float_mode_enter();
    float *room = NULL;
    for (size_t i = atomic_fetch_add(&list->next, 1); i < list->count; i = atomic_fetch_add(&list->next, 1))
        list->tasks[i].status = measure_task(&list->tasks[i], &room);
    free(room);
    trc_float_mode_leave(threads_mode);
}

static void add_tasks(task_list *list, const trc_measure_job *job, size_t task_size,
                      trc_stats_state *chunks) {
    if (job->count <= task_size)
        list->tasks[list->count++] = (task){.job = job};
    for (size_t first = 0; job->count > task_size && first < job->count; first += task_size)
        list->tasks[list->count++] = (task){.job = job,
                                            .first = first,
                                            .end = trc_at_most(first + task_size, job->count),
                                            .chunks = chunks + first / TRC_STATS_CHUNK};
}

static trc_status join_tasks(const task_list *list) {
    trc_stats_state state = {0};
    for (const task *each = list->tasks; each < list->tasks + list->count; each++) {
        TRC_TRY(each->status);
        if (each->chunks == NULL)
            continue;
        TRC_TRY(trc_histogram_merge(&each->job->measurement->histogram, &each->histogram));
        for (size_t i = 0; i < parts_of(each->end - each->first, TRC_STATS_CHUNK); i++)
            trc_stats_merge(&state, &each->chunks[i]);
        if (each->end == each->job->count) {
            TRC_TRY(finish(each->job, state));
            state = (trc_stats_state){0};
        }
    }
    return TRC_OK;
}

static trc_status measure_in_team(const trc_measure_job *jobs, size_t count, size_t element_count,
                                  unsigned thread_count) {
    const size_t share = parts_of(element_count / thread_count / TASKS_PER_THREAD + 1, TRC_STATS_CHUNK);
    const size_t task_size = trc_at_most(share, MOST_TASK_CHUNKS) * TRC_STATS_CHUNK;
    task_list list = {.tasks = calloc(count + element_count / task_size, sizeof(task))};
    trc_stats_state *chunks = calloc(count + element_count / TRC_STATS_CHUNK, sizeof *chunks);
    trc_status status = TRC_NO_MEMORY;
    if (list.tasks != NULL && chunks != NULL) {
        for (size_t i = 0, used = 0; i < count; used += parts_of(jobs[i++].count, TRC_STATS_CHUNK))
            add_tasks(&list, &jobs[i], task_size, chunks + used);
        trc_team_run(work, &list, thread_count);
        status = join_tasks(&list);
    }
    for (size_t i = 0; i < list.count; i++)
        free(list.tasks[i].histogram.bins.items);
    free(list.tasks);
    free(chunks);
    return status;
}

static trc_status measure_alone(const trc_measure_job *jobs, size_t count) {
    float *room = NULL;
    trc_status status = TRC_OK;
    for (size_t i = 0; status == TRC_OK && i < count; i++)
        status = measure_whole(&jobs[i], &room);
    free(room);
    return status;
}

trc_status trc_measure_all(const trc_measure_job *jobs, size_t count, unsigned thread_count) {
    size_t element_count = 0;
    for (size_t i = 0; i < count; i++) {
        jobs[i].measurement->histogram.zeros = jobs[i].measurement->histogram.bins.count = 0;
        element_count += jobs[i].count;
    }
    const trc_float_mode callers_mode = trc_float_mode_enter();
    const trc_status status = thread_count > 1 && element_count >= LEAST_SHARED
                                  ? measure_in_team(jobs, count, element_count, thread_count)
                                  : measure_alone(jobs, count);
    trc_float_mode_leave(callers_mode);
    return status;
}
