/* A view's displacement is rounded down to a multiple of 4. */
#include "fault.h"

int MPI_File_set_view(MPI_File file, MPI_Offset displacement, MPI_Datatype etype,
                      MPI_Datatype filetype, const char *representation, MPI_Info info)
{
    return NEXT(MPI_File_set_view)(file, displacement / 4 * 4, etype, filetype, representation,
                                   info);
}
