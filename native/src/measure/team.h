/* The OpenMP threads that a framework in this process already has. */
#ifndef TRC_TEAM_H
#define TRC_TEAM_H

/* Calls `work` on each of up to `thread_count` threads, and waits for them. The caller's is the only one if
 * the process has no OpenMP, or is a fork. A count other than the framework's own would make it rebuild its
 * team. */
void trc_team_run(void (*work)(void *context), void *context, unsigned thread_count);

#endif
