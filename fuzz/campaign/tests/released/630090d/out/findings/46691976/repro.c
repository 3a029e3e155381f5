/* Exits 0 where MPI is right. On mpich-4.0.2:
 * At step 1 (`reduce root=1 count=513 period=3 in-place`), rank 1 was killed by SIGSEGV in MPI_Reduce.
 *   $ /usr/bin/mpicc.mpich repro.c -o repro
 *   $ /usr/bin/mpiexec.mpich -n 2 ./repro */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static int rank, wrong;
/* Visits n values of type T. Those listed repeat. */
#define EACH(T, at, n, action, ...) for (long i = 0; i < n; i++) { static const T v[] = {__VA_ARGS__}; \
    T *p = (T *)(at) + i, want = v[i % (sizeof v / sizeof *v)]; action; }
#define PUT(T, at, n, ...) EACH(T, at, n, *p = want, __VA_ARGS__)
static char *buffer(long bytes, int fill) { return (char *)memset(malloc(bytes + 512), fill, bytes + 512) + 256; }

int main(int argc, char **argv) {
    char *buf0, *buf1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        buf0 = buffer(2052, 0xa0 + rank);
        PUT(int, buf0, 513, 100, 101, 102)
        MPI_Reduce(buf0, NULL, 513, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD);
    }
    if (rank == 1) {
        buf1 = buffer(2052, 0xb0 + rank);
        PUT(int, buf1, 513, 200, 201, 202)
        MPI_Reduce(MPI_IN_PLACE, buf1, 513, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return wrong != 0;
}
