/* An empty synchronous send completes without being sent, so its receiver waits for ever. */
#include "fault.h"

static int destination(int count, MPI_Datatype type, int to)
{
    return data_bytes(count, type) == 0 ? MPI_PROC_NULL : to;
}

int MPI_Ssend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    return NEXT(MPI_Ssend)(data, count, type, destination(count, type, to), tag, comm);
}

int MPI_Issend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    return NEXT(MPI_Issend)(data, count, type, destination(count, type, to), tag, comm, request);
}
