/* From 4 KiB on, a send goes out in two equal halves, and so loses the last of an odd count. */
#include "fault.h"

static int sent(int count, MPI_Datatype type)
{
    return count > 1 && data_bytes(count, type) >= 4096 ? count / 2 * 2 : count;
}

#define MODE(blocking, nonblocking)                                                                \
    int blocking(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)   \
    {                                                                                              \
        return NEXT(blocking)(data, sent(count, type), type, to, tag, comm);                       \
    }                                                                                              \
    int nonblocking(const void *data, int count, MPI_Datatype type, int to, int tag,               \
                    MPI_Comm comm, MPI_Request *request)                                           \
    {                                                                                              \
        return NEXT(nonblocking)(data, sent(count, type), type, to, tag, comm, request);           \
    }

MODE(MPI_Send, MPI_Isend)
MODE(MPI_Ssend, MPI_Issend)
MODE(MPI_Bsend, MPI_Ibsend)
MODE(MPI_Rsend, MPI_Irsend)
