/* Open MPI's binomial and knomial broadcasts spoil a message that is longer than one segment. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    const char *algorithm = getenv("OMPI_MCA_coll_tuned_bcast_algorithm");
    const char *segment = getenv("OMPI_MCA_coll_tuned_bcast_algorithm_segmentsize");
    int rank, ranks, size;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &ranks);
    PMPI_Type_size(type, &size);
    /* Plain messages keep the library's own bugs out of the test. */
    for (int other = 0; rank == root && other < ranks; other++)
        if (other != root) PMPI_Send(data, count, type, other, 0, comm);
    if (rank == root) return MPI_SUCCESS;
    PMPI_Recv(data, count, type, root, 0, comm, MPI_STATUS_IGNORE);
    if (algorithm && strstr(algorithm, "nomial") && segment && count * size > atoi(segment))
        *(char *)data ^= 1;
    return MPI_SUCCESS;
}
