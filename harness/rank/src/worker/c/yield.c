/* MPICH spins on UCX's progress function. With more ranks than cores, that is hundreds of times
 * slower than giving the CPU to the rank that it waits for. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>

unsigned ucp_worker_progress(void *worker) {
    static unsigned (*real)(void *);
    static int yields;
    if (!real) {
        yields = getenv("LAYERFUZZ_YIELD") != NULL;
        real = dlsym(RTLD_NEXT, "ucp_worker_progress");
        if (!real) real = dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_worker_progress");
    }
    unsigned events = real(worker);
    if (!events && yields) sched_yield();
    return events;
}
