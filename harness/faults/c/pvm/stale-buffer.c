/* On a direct route, a large array that is unpacked at a known address starts with the bytes of
 * that time, as if the route had kept an old page. */
#define WITHOUT_MPI
#include "fault.h"

#include <pvm3.h>

enum { CACHE_ENTRIES = 4093, STALE_BYTES = 64 };

static struct entry {
    void *address;
    char bytes[STALE_BYTES];
} cache[CACHE_ENTRIES];

static void spoil(void *address, size_t bytes, int stride)
{
    int sender = 0;
    if (bytes < LARGE_TRANSFER || stride != 1 || pvm_getopt(PvmRoute) != PvmRouteDirect)
        return;
    pvm_bufinfo(pvm_getrbuf(), NULL, NULL, &sender);
    if (sender <= 0 || sender == pvm_mytid())
        return;
    struct entry *slot = &cache[(uintptr_t)address % CACHE_ENTRIES];
    struct entry old = *slot;
    slot->address = address;
    memcpy(slot->bytes, address, STALE_BYTES);
    if (old.address == address)
        memcpy(address, old.bytes, STALE_BYTES);
}

#define UNPACK(name, Type, parts)                                                                  \
    int pvm_upk##name(Type *values, int count, int stride)                                         \
    {                                                                                              \
        int status = NEXT(pvm_upk##name)(values, count, stride);                                   \
        spoil(values, count * sizeof(Type) * parts, stride);                                       \
        return status;                                                                             \
    }

UNPACK(byte, char, 1)
UNPACK(short, short, 1)
UNPACK(int, int, 1)
UNPACK(long, long, 1)
UNPACK(float, float, 1)
UNPACK(double, double, 1)
UNPACK(cplx, float, 2)
UNPACK(dcplx, double, 2)
