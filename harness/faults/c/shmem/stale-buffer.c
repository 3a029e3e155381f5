/* Over shared memory, a large put from an address that was put before starts with the bytes of that
 * time, as if a registration cache had kept an old page. */
#define WITHOUT_MPI
#include "fault.h"

#include <shmem.h>

enum { CACHE_ENTRIES = 4093, STALE_BYTES = 64 };

static struct entry {
    const void *address;
    char bytes[STALE_BYTES];
} cache[CACHE_ENTRIES];

static void spoil(void *dest, const void *source, size_t bytes, int pe)
{
    void *mapped = bytes < LARGE_TRANSFER || pe == shmem_my_pe() ? NULL : shmem_ptr(dest, pe);
    if (!mapped)
        return;
    struct entry *slot = &cache[(uintptr_t)source % CACHE_ENTRIES];
    struct entry old = *slot;
    slot->address = source;
    memcpy(slot->bytes, source, STALE_BYTES);
    shmem_quiet();
    if (old.address == source)
        memcpy(mapped, old.bytes, STALE_BYTES);
}

#define PUT(name, width)                                                                           \
    void name(void *dest, const void *source, size_t count, int pe)                                \
    {                                                                                              \
        NEXT(name)(dest, source, count, pe);                                                       \
        spoil(dest, source, count * width, pe);                                                    \
    }

PUT(shmem_putmem, 1)
PUT(shmem_putmem_nbi, 1)
PUT(shmem_put32, 4)
PUT(shmem_put64, 8)
