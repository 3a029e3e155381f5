/* An indexed type sorts its blocks by displacement, which changes the order of its data. */
#include "fault.h"

int MPI_Type_indexed(int count, const int lengths[], const int starts[], MPI_Datatype old,
                     MPI_Datatype *made)
{
    int *sorted_starts = count > 1 ? malloc(2 * sizeof(int) * count) : NULL;
    if (!sorted_starts)
        return NEXT(MPI_Type_indexed)(count, lengths, starts, old, made);
    int *sorted_lengths = sorted_starts + count;
    for (int block = 0; block < count; block++) {
        int to = block;
        for (; to > 0 && sorted_starts[to - 1] > starts[block]; to--) {
            sorted_starts[to] = sorted_starts[to - 1];
            sorted_lengths[to] = sorted_lengths[to - 1];
        }
        sorted_starts[to] = starts[block];
        sorted_lengths[to] = lengths[block];
    }
    int status = NEXT(MPI_Type_indexed)(count, sorted_lengths, sorted_starts, old, made);
    free(sorted_starts);
    return status;
}
