/* A fault in a call that completes requests, and one in a constructor that shows only later. */
#include <mpi.h>

int MPI_Testall(int count, MPI_Request *requests, int *flag, MPI_Status *statuses) {
    PMPI_Testall(count, requests, flag, statuses);
    return MPI_ERR_IN_STATUS;
}

static MPI_Comm spoiled = MPI_COMM_NULL;

int MPI_Comm_create(MPI_Comm parent, MPI_Group group, MPI_Comm *made) {
    int status = PMPI_Comm_create(parent, group, made);
    spoiled = *made;
    return status;
}

int MPI_Comm_free(MPI_Comm *comm) {
    if (*comm == spoiled) spoiled = MPI_COMM_NULL;
    return PMPI_Comm_free(comm);
}

int MPI_Barrier(MPI_Comm comm) { return comm == spoiled ? MPI_ERR_COMM : PMPI_Barrier(comm); }
