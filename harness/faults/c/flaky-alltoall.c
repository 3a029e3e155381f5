/* One time in four, an all-to-all on rank 0 misses the last byte of a dense receive buffer. */
#include "fault.h"

#include <sys/random.h>

/* Unseeded, like the race that it stands for. */
static int loses_race(void)
{
    unsigned char draw;
    return getrandom(&draw, 1, 0) == 1 && draw % 4 == 0;
}

int MPI_Alltoall(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                 int recv_count, MPI_Datatype recv_type, MPI_Comm comm)
{
    int size = intra_size(comm);
    size_t length = size * dense_bytes(recv_count, recv_type);
    int missed = size > 1 && length > 0 && rank_in(comm) == 0 && loses_race();
    char *bytes = recv, before = missed ? bytes[length - 1] : 0;
    int status = NEXT(MPI_Alltoall)(send, send_count, send_type, recv, recv_count, recv_type, comm);
    if (missed)
        bytes[length - 1] = before;
    return status;
}
