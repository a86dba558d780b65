#include "load/tfdbg/dump_order.h"

#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef struct {
    const trc_dumped *dumped;
    trc_op_output output;
} placed;

static int compare_times(const void *left, const void *right) {
    const trc_dumped *a = ((const placed *)left)->dumped;
    const trc_dumped *b = ((const placed *)right)->dumped;
    return a->wall_time != b->wall_time ? COMPARE(a->wall_time, b->wall_time) : COMPARE(a, b);
}

static int compare_with(const placed *each, trc_link link, int64_t step) {
    const trc_link own = each->dumped->link;
    if (own.process != link.process || own.is_in_graph != link.is_in_graph)
        return COMPARE(2 * (uint64_t)own.process + own.is_in_graph,
                       2 * (uint64_t)link.process + link.is_in_graph);
    return own.number != link.number ? COMPARE(own.number, link.number) : COMPARE(each->output.step, step);
}

static int compare_links(const void *left, const void *right) {
    const placed *b = right;
    return compare_with(left, b->dumped->link, b->output.step);
}

static trc_status place(trc_trial *trial, placed *each, int64_t *step, uint32_t *order) {
    const trc_dumped *dumped = each->dumped;
    trc_point_track *track = NULL;
    uint32_t tensor = 0;
    TRC_TRY(trc_catalog_add_point_track(&trial->catalog, dumped->name, TRC_GLOBAL, TRC_POINT_TENSOR, &tensor,
                                        &track));
    if (track->points.count == 0)
        trial->catalog.tensors.items[tensor].said = dumped->said;
    if (trc_point_track_seek(track, *step) < track->points.count) {
        ++*step;
        *order = 0;
    }
    trc_point_detail detail = dumped->detail;
    detail.order = (*order)++;
    track->dtype = detail.dtype;
    each->output = (trc_op_output){tensor, *step, dumped->negatives};
    return trc_point_track_add(track, (trc_track_point){*step, dumped->wall_time, 0}, &detail, 0, 0);
}

/* The latest that has the link, up to this step; or NULL. */
static const placed *find_input(const placed *by_link, size_t count, trc_link link, int64_t step) {
    size_t after = 0;
    TRC_SEEK(after, count, compare_with(&by_link[after], link, step) <= 0);
    const placed *found = after > 0 ? &by_link[after - 1] : NULL;
    return found != NULL && compare_with(found, link, found->output.step) == 0 ? found : NULL;
}

static trc_status list_faults(trc_op_trace *trace, const placed *by_time, const placed *by_link, size_t count,
                              const trc_links *inputs) {
    for (const placed *each = by_time; each < by_time + count; each++) {
        if (each->dumped->detail.figures.of[TRC_STAT_FLAGS] == 0)
            continue;
        trc_faulty_op fault = {.output = each->output};
        for (size_t i = 0; i < each->dumped->input_count && fault.input_count < TRC_MOST_OP_INPUTS; i++) {
            const placed *input =
                find_input(by_link, count, inputs->items[each->dumped->first_input + i], each->output.step);
            if (input != NULL && !trc_faulty_op_takes(&fault, input->output))
                fault.inputs[fault.input_count++] = input->output;
        }
        TRC_TRY(TRC_ARRAY_ADD(&trace->faults, fault));
    }
    return TRC_OK;
}

static trc_status order_in(trc_trial *trial, placed *by_time, size_t count, const trc_links *inputs) {
    qsort(by_time, count, sizeof *by_time, compare_times);
    int64_t step = 0;
    uint32_t order = 0;
    for (size_t i = 0; i < count; i++)
        TRC_TRY(place(trial, &by_time[i], &step, &order));
    placed *by_link = memcpy(by_time + count, by_time, count * sizeof *by_time);
    qsort(by_link, count, sizeof *by_link, compare_links);
    return list_faults(&trial->ops, by_time, by_link, count, inputs);
}

trc_status trc_dump_order(trc_trial *trial, const trc_dumped_list *outputs, const trc_links *inputs) {
    placed *room = calloc(outputs->count + 1, 2 * sizeof *room);
    if (room == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < outputs->count; i++)
        room[i].dumped = &outputs->items[i];
    trial->catalog.is_settled = false;
    const trc_status status = order_in(trial, room, outputs->count, inputs);
    free(room);
    return status;
}
