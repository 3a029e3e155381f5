/* An allgather fails on a Cartesian communicator. */
#include <mpi.h>

int MPI_Allgather(const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,
                  MPI_Datatype recv_type, MPI_Comm comm) {
    int topology;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) return MPI_ERR_ARG;
    return PMPI_Allgather(send, send_count, send_type, recv, recv_count, recv_type, comm);
}
