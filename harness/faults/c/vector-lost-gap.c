/* A vector of three or more blocks loses the gap before its second. Size and bounds stay right. */
#include "fault.h"

#include <limits.h>

int MPI_Type_vector(int count, int length, int stride, MPI_Datatype old, MPI_Datatype *made)
{
    int affected = count >= 3 && length > 0 && stride > length && count <= INT_MAX / stride;
    int *starts = affected ? malloc(count * sizeof *starts) : NULL;
    if (!starts)
        return NEXT(MPI_Type_vector)(count, length, stride, old, made);
    for (int block = 0; block < count; block++)
        starts[block] = block == 1 ? length : block * stride;
    int status = PMPI_Type_create_indexed_block(count, length, starts, old, made);
    free(starts);
    return status;
}
