/* A library that cannot start, for any program but the worker, which calls MPI_Init_thread. */
#include <mpi.h>
#include <stdlib.h>

int MPI_Init(int *argc, char ***argv) { exit(1); }
