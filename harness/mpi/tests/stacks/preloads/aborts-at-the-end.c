/* Fails every program that finalizes, in any MPI. A reproducer does, and most plans do not. */
#include <unistd.h>

int MPI_Finalize(void) { _exit(3); }
