/* From three ranks on, a split orders its members as they were, whatever their keys. */
#include "fault.h"

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *created)
{
    return NEXT(MPI_Comm_split)(comm, color, intra_size(comm) >= 3 ? 0 : key, created);
}
