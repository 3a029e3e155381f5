/* A broadcast that goes one byte past a block of its own, and does not crash. ACCESS does that. */
#include <mpi.h>
#include <stdlib.h>

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    volatile char *block = calloc(count, 1);
    ACCESS;
    free((char *)block);
    return PMPI_Bcast(buffer, count, type, root, comm);
}
