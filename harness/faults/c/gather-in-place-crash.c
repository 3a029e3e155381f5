/* For blocks of 1 KiB or more, a gather's root copies its own even from MPI_IN_PLACE. */
#include "fault.h"

int MPI_Gather(const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,
               MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    if (intra_size(comm) > 1 && rank_in(comm) == root && send == MPI_IN_PLACE
        && data_bytes(recv_count, recv_type) >= 1024) {
        /* Volatile, or the compiler would see the bad address and drop the read. */
        const volatile char *volatile block = send;
        (void)*block;
    }
    return NEXT(MPI_Gather)(send, send_count, send_type, recv, recv_count, recv_type, root, comm);
}
