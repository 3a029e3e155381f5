/* The root of a gather stores whole words, so it clears up to 7 bytes past a dense buffer. */
#include "fault.h"

int MPI_Gather(const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,
               MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    int status =
        NEXT(MPI_Gather)(send, send_count, send_type, recv, recv_count, recv_type, root, comm);
    int size = intra_size(comm);
    if (size > 1 && rank_in(comm) == root) {
        size_t length = size * dense_bytes(recv_count, recv_type);
        char *end = (char *)recv + length;
        if (length % 8)
            memset(end, 0, -(uintptr_t)end % 8);
    }
    return status;
}
