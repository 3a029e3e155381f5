/* MPI_LAND on integers of up to 16 bits works bit by bit, so that 1 and 2 give false. */
#define SWAPPED_OP MPI_LAND
#include "fault.h"

static int is_affected(MPI_Datatype type)
{
    return data_bytes(1, type) <= 2;
}

static void faulty_op(void *in, void *inout, int *count, MPI_Datatype *type)
{
    size_t length = data_bytes(*count, *type);
    for (size_t at = 0; at < length; at++)
        ((char *)inout)[at] &= ((char *)in)[at];
}
