/* A probe for any source always says that the message is from rank 0. */
#include "fault.h"

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    int result = NEXT(MPI_Probe)(source, tag, comm, status);
    if (source == MPI_ANY_SOURCE && status != MPI_STATUS_IGNORE)
        status->MPI_SOURCE = 0;
    return result;
}
