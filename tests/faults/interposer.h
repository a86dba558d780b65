/* Stands between the library and the system, by the linker's --wrap, and makes a chosen call go wrong. */
#ifndef TESTS_INTERPOSER_H
#define TESTS_INTERPOSER_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    FAULT_NONE,
    FAULT_NO_MEMORY,    /* of an allocation; the rest are of system calls */
    FAULT_NO_SPACE,     /* a write gets half done, and then all that needs room fails */
    FAULT_IO_ERROR,     /* once */
    FAULT_SHORT,        /* a read or a write does only half */
    FAULT_INTERRUPTION, /* EINTR, once */
    FAULT_KILL,         /* before a call that changes a file, or halfway through a write */
} fault_kind;

/* Each thread's calls come in much the same order every time, but the two interleave as they like. */
typedef enum { IN_CALLER, IN_BACKGROUND, IN_EITHER } fault_place;

typedef struct {
    fault_kind kind;
    fault_place place;
    long call; /* how many that could have this fault come before it */
} fault;

/* Starts counting, with this thread as the caller. */
void fault_arm(fault planned);

/* True if the fault happened. */
bool fault_disarm(void);

/* From now on, `before_change` is called before any call that changes a file, and `on_sync` in place of
 * fsync. Their own calls are not interposed. NULL for both ends that. */
void watch_changes(void (*before_change)(void), void (*on_sync)(int descriptor));

/* What the process holds. */
typedef struct {
    size_t bytes, descriptors;
} holdings;

holdings count_holdings(void);

#endif
