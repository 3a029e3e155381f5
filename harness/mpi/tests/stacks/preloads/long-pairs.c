/* Long messages of padded pairs are unpacked wrongly, whichever call sends them packed. */
#include <mpi.h>

static void spoil(const void *data, int count, MPI_Datatype type) {
    int size;
    PMPI_Type_size(type, &size);
    /* That of MPI_DOUBLE_INT and MPI_LONG_INT, also when they are resized. */
    if (size == 12 && count > 340) *(char *)data ^= 1;
}

int MPI_Bsend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    spoil(data, count, type);
    int status = PMPI_Bsend(data, count, type, to, tag, comm);
    spoil(data, count, type);
    return status;
}

int MPI_Gather(const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,
               MPI_Datatype recv_type, int root, MPI_Comm comm) {
    int rank, status = PMPI_Gather(send, send_count, send_type, recv, recv_count, recv_type, root, comm);
    PMPI_Comm_rank(comm, &rank);
    if (rank == root) spoil(recv, recv_count, recv_type);
    return status;
}
