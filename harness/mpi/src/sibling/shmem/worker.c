/* OpenSHMEM as the worker's runtime. Every collective of every plan uses the same work arrays. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <shmem.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT(macro) #macro
#define VERSION(major, minor, release) TEXT(major) "." TEXT(minor) "." TEXT(release)

static long *psync, *lock;
static void *pwrk;

const char *layerfuzz_version(void) {
    return "OpenSHMEM " VERSION(OSHMEM_MAJOR_VERSION, OSHMEM_MINOR_VERSION, OSHMEM_RELEASE_VERSION);
}

/* No call returns an error. The library aborts. */
const char *layerfuzz_error(int code, bool *is_refusal) {
    (void)code, (void)is_refusal;
    return NULL;
}

void *layerfuzz_start(int *rank, int *size, size_t symmetric_bytes) {
    shmem_init();
    *rank = shmem_my_pe();
    *size = shmem_n_pes();
    psync = shmem_malloc(SHMEM_SYNC_SIZE * sizeof *psync);
    lock = shmem_calloc(1, sizeof *lock);
    /* A reduction needs half of one buffer, and one value more. */
    pwrk = shmem_malloc(symmetric_bytes / 4);
    void *buffers = shmem_malloc(symmetric_bytes);
    if (!pwrk || !buffers) {
        fputs("The symmetric heap is too small.\n", stderr);
        shmem_global_exit(1);
    }
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++) psync[i] = SHMEM_SYNC_VALUE;
    shmem_barrier_all();
    return buffers;
}

/* A peer's access may wait for this PE's answer, and no call of OpenSHMEM only makes progress. */
void layerfuzz_progress(void) {
    static int (*progress)(void);
    if (!progress) progress = dlsym(RTLD_DEFAULT, "opal_progress");
    progress();
}

/* Some algorithms wait by reading a peer's word again and again. With more PEs than cores, that is
 * a hundred times slower than giving the CPU to the peer. */
void *ucp_get_nbx(void *peer, void *buffer, size_t bytes, uint64_t address, void *key, void *how) {
    static void *(*real)(void *, void *, size_t, uint64_t, void *, void *);
    static uint64_t last_address;
    static bool yields;
    if (!real) {
        yields = getenv("LAYERFUZZ_YIELD") != NULL;
        real = dlsym(RTLD_NEXT, "ucp_get_nbx");
        if (!real) real = dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_get_nbx");
    }
    if (yields && address == last_address) sched_yield();
    last_address = address;
    return real(peer, buffer, bytes, address, key, how);
}

#define CONSTANT(macro) if (!strcmp(name, #macro)) { *value = (intptr_t)(macro); return 1; }

int layerfuzz_constant(const char *name, intptr_t *value) {
    CONSTANT(psync) CONSTANT(pwrk) CONSTANT(lock)
    return 0;
}
