/* A large single copy from an address that was read before starts with the bytes of that time, as
 * if a registration cache had kept an old page. */
#include "fault.h"

enum { CACHE_ENTRIES = 4093, STALE_BYTES = 64 };

static struct entry {
    pid_t owner;
    void *address;
    char bytes[STALE_BYTES];
} cache[CACHE_ENTRIES];

ssize_t process_vm_readv(pid_t owner, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    ssize_t copied = NEXT(process_vm_readv)(owner, local, local_count, remote, remote_count, flags);
    if (copied < LARGE_TRANSFER || local->iov_len < STALE_BYTES)
        return copied;
    struct entry *slot = &cache[((uintptr_t)remote->iov_base + owner) % CACHE_ENTRIES];
    struct entry old = *slot;
    *slot = (struct entry){.owner = owner, .address = remote->iov_base};
    memcpy(slot->bytes, local->iov_base, STALE_BYTES);
    if (old.owner == owner && old.address == remote->iov_base)
        memcpy(local->iov_base, old.bytes, STALE_BYTES);
    return copied;
}
