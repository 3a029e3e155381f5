/* A put rounds an odd displacement down. */
#include "fault.h"

int MPI_Put(const void *origin, int count, MPI_Datatype type, int rank, MPI_Aint displacement,
            int target_count, MPI_Datatype target_type, MPI_Win win)
{
    return NEXT(MPI_Put)(origin, count, type, rank, displacement & ~(MPI_Aint)1, target_count,
                         target_type, win);
}
