/* Gathers and scatters that refuse a null pointer, even where it is not significant. */
#include <mpi.h>

int MPI_Gather(const void *send, int n, MPI_Datatype from, void *recv, int m, MPI_Datatype to, int root,
               MPI_Comm comm) {
    return send && recv ? PMPI_Gather(send, n, from, recv, m, to, root, comm) : MPI_ERR_BUFFER;
}

int MPI_Scatter(const void *send, int n, MPI_Datatype from, void *recv, int m, MPI_Datatype to, int root,
                MPI_Comm comm) {
    return send && recv ? PMPI_Scatter(send, n, from, recv, m, to, root, comm) : MPI_ERR_BUFFER;
}

int MPI_Gatherv(const void *send, int n, MPI_Datatype from, void *recv, const int *counts, const int *places,
                MPI_Datatype to, int root, MPI_Comm comm) {
    if (!send || !recv || !counts || !places) return MPI_ERR_BUFFER;
    return PMPI_Gatherv(send, n, from, recv, counts, places, to, root, comm);
}

int MPI_Scatterv(const void *send, const int *counts, const int *places, MPI_Datatype from, void *recv, int m,
                 MPI_Datatype to, int root, MPI_Comm comm) {
    if (!send || !recv || !counts || !places) return MPI_ERR_BUFFER;
    return PMPI_Scatterv(send, counts, places, from, recv, m, to, root, comm);
}
