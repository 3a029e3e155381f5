/* An in-place gather that crashes on 4 ranks only, and prints as a library under repair would. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

int MPI_Gather(const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,
               MPI_Datatype recv_type, int root, MPI_Comm comm) {
    int size;
    MPI_Comm_size(comm, &size);
    printf("gathering\n");
    if (send == MPI_IN_PLACE && size == 4) raise(SIGSEGV);
    return PMPI_Gather(send, send_count, send_type, recv, recv_count, recv_type, root, comm);
}
