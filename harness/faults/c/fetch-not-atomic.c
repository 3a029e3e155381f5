/* MPI_Fetch_and_op reads and updates in two steps, so two origins can fetch the same value. */
#include "fault.h"

#include <unistd.h>

int MPI_Fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Op op, MPI_Win win)
{
    int status = NEXT(MPI_Fetch_and_op)(origin, result, type, rank, displacement, MPI_NO_OP, win);
    if (status != MPI_SUCCESS || op == MPI_NO_OP)
        return status;
    /* Lets another origin run, even where ranks share a core. */
    usleep(200);
    return PMPI_Accumulate(origin, 1, type, rank, displacement, 1, type, op, win);
}
