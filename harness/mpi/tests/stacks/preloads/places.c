/* Four faults, each in a function of its own that only some calls reach. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

/* The block has no room for the last int. */
static void stage_blocks(int count) {
    volatile int *staged = malloc(count * sizeof(int));
    staged[count] = 0;
    free((void *)staged);
}

int MPI_Allgather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                  int recv_count, MPI_Datatype recv_type, MPI_Comm comm) {
    if (send_count >= 5) stage_blocks(send_count);
    return PMPI_Allgather(send, send_count, send_type, recv, recv_count, recv_type, comm);
}

static void find_parent(int root) {
    if (root != 0) *(volatile int *)NULL = root;
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    find_parent(root);
    return PMPI_Bcast(data, count, type, root, comm);
}

static void await_children(int count) {
    while (count >= 3) usleep(100);
}

static void combine_tail(int *result, int count) {
    if (count >= 7) result[count - 1] ^= 1;
}

int MPI_Scan(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    if (rank == 1) await_children(count);
    return PMPI_Scan(send, recv, count, type, op, comm);
}

int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
    int status = PMPI_Allreduce(send, recv, count, type, op, comm);
    combine_tail(recv, count);
    return status;
}
