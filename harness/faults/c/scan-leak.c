/* Each scan leaks one of 300 slots, and fails when the process has none left. */
#include "fault.h"

int MPI_Scan(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    static int free_slots = 300;
    if (free_slots == 0) {
        PMPI_Comm_call_errhandler(comm, MPI_ERR_INTERN);
        return MPI_ERR_INTERN;
    }
    free_slots--;
    return NEXT(MPI_Scan)(send, recv, count, type, op, comm);
}
