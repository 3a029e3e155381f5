/* MPI_File_write_all does not move the file pointer. */
#include "fault.h"

int MPI_File_write_all(MPI_File file, const void *buffer, int count, MPI_Datatype type,
                       MPI_Status *status)
{
    MPI_Offset position;
    PMPI_File_get_position(file, &position);
    return PMPI_File_write_at_all(file, position, buffer, count, type, status);
}
