#ifndef TRC_THREAD_H
#define TRC_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* With every signal blocked, the program's handlers never run on this thread, and a file size limit gives
 * an error in place of a fatal SIGXFSZ. */
static inline bool trc_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

#endif
