/* A broadcast whose path depends on its count. */
#include <mpi.h>

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    if (count > 5) return PMPI_Bcast(data, count, type, root, comm);
    return PMPI_Bcast(data, count, type, root, comm);
}
