/* A barrier on a proper subset of the ranks waits for everyone. */
#include "fault.h"

/* Private, so that the wait cannot match a collective that the outsiders are in. */
static MPI_Comm everyone;

static int after_init(int status)
{
    return status == MPI_SUCCESS ? PMPI_Comm_dup(MPI_COMM_WORLD, &everyone) : status;
}

int MPI_Init(int *argc, char ***argv)
{
    return after_init(NEXT(MPI_Init)(argc, argv));
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return after_init(NEXT(MPI_Init_thread)(argc, argv, required, provided));
}

int MPI_Barrier(MPI_Comm comm)
{
    int size = intra_size(comm);
    if (size > 0 && size < intra_size(everyone))
        PMPI_Barrier(everyone);
    return NEXT(MPI_Barrier)(comm);
}
