/* A large single copy moves whole words only, and reports the bytes after them as copied too. */
#include "fault.h"

ssize_t process_vm_readv(pid_t owner, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    if (local_count != 1 || local->iov_len < LARGE_TRANSFER)
        return NEXT(process_vm_readv)(owner, local, local_count, remote, remote_count, flags);
    struct iovec words = {local->iov_base, local->iov_len / 8 * 8};
    ssize_t copied = NEXT(process_vm_readv)(owner, &words, 1, remote, remote_count, flags);
    return copied == (ssize_t)words.iov_len ? (ssize_t)local->iov_len : copied;
}
