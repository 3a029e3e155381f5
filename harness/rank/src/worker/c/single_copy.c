/* A sandbox may forbid reading another process's memory. MPICH 5 then fails large messages with an
 * error that does not say why, so the refusal is printed for the driver to see. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/uio.h>

ssize_t process_vm_readv(pid_t owner, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count, unsigned long flags) {
    static __typeof__(process_vm_readv) *real;
    if (!real) real = dlsym(RTLD_NEXT, "process_vm_readv");
    ssize_t copied = real(owner, local, local_count, remote, remote_count, flags);
    int error = errno;
    if (copied < 0 && (error == EPERM || error == EACCES || error == ENOSYS))
        fputs("this machine forbids process_vm_readv\n", stderr);
    errno = error;
    return copied;
}
