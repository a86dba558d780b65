#include "measure/team.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* GNU's entry, which LLVM's and Intel's libraries have too. */
typedef void parallel_function(void (*work)(void *context), void *context, unsigned thread_count,
                               unsigned flags);

static pid_t first_process;

/* After a fork, libgomp would wait for ever for threads that are gone. */
__attribute__((constructor)) static void note_process(void) {
    first_process = getpid();
}

/* The framework may be loaded after this library, so a failure is not remembered. */
static parallel_function *find_parallel(void) {
    static _Atomic(void *) found;
    void *symbol = atomic_load(&found);
    void *process = symbol == NULL ? dlopen(NULL, RTLD_LAZY) : NULL;
    if (process != NULL) {
        symbol = dlsym(process, "GOMP_parallel");
        atomic_store(&found, symbol);
        (void)dlclose(process);
    }
    parallel_function *parallel = NULL;
    memcpy((void *)&parallel, (const void *)&symbol, sizeof parallel);
    return parallel;
}

void trc_team_run(void (*work)(void *context), void *context, unsigned thread_count) {
    parallel_function *parallel = thread_count > 1 && getpid() == first_process ? find_parallel() : NULL;
    if (parallel != NULL)
        parallel(work, context, thread_count, 0);
    else
        work(context);
}
