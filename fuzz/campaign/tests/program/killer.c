/* In each allreduce, another process sends rank 1 the signal in $SIGNAL, as a memory killer would. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    if (rank == 1) {
        if (fork() == 0) {
            kill(getppid(), atoi(getenv("SIGNAL")));
            _exit(0);
        }
        wait(NULL);
    }
    return PMPI_Allreduce(send, recv, count, type, op, comm);
}
