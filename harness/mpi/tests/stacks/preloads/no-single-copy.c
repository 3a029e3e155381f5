/* A sandbox that forbids process_vm_readv, and a broadcast that cannot do without it. */
#define _GNU_SOURCE
#include <errno.h>
#include <mpi.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t process_vm_readv(pid_t owner, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count, unsigned long flags) {
    errno = EPERM;
    return -1;
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    if (process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0) return MPI_ERR_OTHER;
    return PMPI_Bcast(buffer, count, type, root, comm);
}
