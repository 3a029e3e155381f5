/* MPI_Pready_list leaves out the last of three or more partitions. */
#include "fault.h"

#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
/* Libraries differ on whether the list is const, so the function is defined under another name. */
int faulty_list(int length, int partitions[], MPI_Request request) __asm__("MPI_Pready_list");

int faulty_list(int length, int partitions[], MPI_Request request)
{
    return PMPI_Pready_list(length > 2 ? length - 1 : length, partitions, request);
}
#endif
