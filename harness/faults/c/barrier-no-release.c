/* Where the size is no power of two, a barrier reports to rank 0 and awaits no release. */
#include "fault.h"

int MPI_Barrier(MPI_Comm comm)
{
    int size = intra_size(comm), here = 1, arrived;
    if (size & (size - 1))
        return PMPI_Reduce(&here, &arrived, 1, MPI_INT, MPI_SUM, 0, comm);
    return NEXT(MPI_Barrier)(comm);
}
