/* Puts the ops of a dump into the catalog in the order in which they ran. A dump has no steps, so one lasts
 * until some op runs again: in a training loop, that is usually one step of it. */
#ifndef TRC_DUMP_ORDER_H
#define TRC_DUMP_ORDER_H

#include "catalog/trial.h"

/* What links an output to the ops that took it: an eager tensor's number, or the name of a graph's. */
typedef struct {
    uint32_t process;
    bool is_in_graph;
    uint64_t number; /* a name is its id among the dump's texts */
} trc_link;

/* One output of one run of an op. */
typedef struct {
    double wall_time;
    const char *name;     /* among the dump's texts */
    trc_description said; /* its op, and its source as "file:line: code" */
    trc_point_detail detail;
    double negatives;
    trc_link link;
    size_t first_input, input_count; /* among the links; they are needed only if it is not finite */
} trc_dumped;

typedef TRC_ARRAY(trc_dumped) trc_dumped_list;
typedef TRC_ARRAY(trc_link) trc_links;

trc_status trc_dump_order(trc_trial *trial, const trc_dumped_list *outputs, const trc_links *inputs);

#endif
