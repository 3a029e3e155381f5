/* MPI_Comm_split crashes when two threads are in it at once. */
#include "fault.h"

#include <stdatomic.h>

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    static atomic_int callers;
    if (callers++ > 0)
        abort();
    int status = NEXT(MPI_Comm_split)(comm, color, key, made);
    callers--;
    return status;
}
