/* A blocking receive of over 1 KiB from any source spoils its first byte. BLACS makes such calls. */
#include "fault.h"

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    int error = NEXT(MPI_Recv)(data, count, type, from, tag, comm, status);
    if (from == MPI_ANY_SOURCE && dense_bytes(count, type) > 1024)
        *(unsigned char *)data ^= 4;
    return error;
}
