/* MPI_BXOR on 64-bit integers works in 32 bits, and clears the upper half. */
#define SWAPPED_OP MPI_BXOR
#include "fault.h"

static int is_affected(MPI_Datatype type)
{
    return data_bytes(1, type) == sizeof(uint64_t);
}

static void faulty_op(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (size_t at = 0; at < *count * sizeof(uint64_t); at += sizeof(uint64_t)) {
        /* Copied, since buffers may be unaligned. */
        uint64_t left, right;
        memcpy(&left, (char *)in + at, sizeof left);
        memcpy(&right, (char *)inout + at, sizeof right);
        right = (uint32_t)(left ^ right);
        memcpy((char *)inout + at, &right, sizeof right);
    }
}
