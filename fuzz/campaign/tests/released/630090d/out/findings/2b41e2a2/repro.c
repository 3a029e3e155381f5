/* Exits 0 where MPI is right. On openmpi-4.1.4:
 * At step 1 (`reduce_local op=max type=offset seed=2`), rank 0 received wrong data.
 *   $ /usr/bin/mpicc.openmpi repro.c -o repro
 *   $ /usr/bin/mpiexec.openmpi --oversubscribe -n 1 ./repro */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, wrong;
/* Visits n values of type T. Those listed repeat. */
#define EACH(T, at, n, action, ...) for (long i = 0; i < n; i++) { static const T v[] = {__VA_ARGS__}; \
    T *p = (T *)(at) + i, want = v[i % (sizeof v / sizeof *v)]; action; }
#define PUT(T, at, n, ...) EACH(T, at, n, *p = want, __VA_ARGS__)
#define EXPECT(T, at, n, ...) EACH(T, at, n, if (memcmp(p, &want, sizeof want) && !wrong++) \
    printf("rank %d: value %ld is %.20Lg, not %.20Lg\n", rank, i, *p + 0.0L, want + 0.0L), __VA_ARGS__)
static char *buffer(long bytes, int fill) { return (char *)memset(malloc(bytes + 512), fill, bytes + 512) + 256; }

int main(int argc, char **argv) {
    char *buf0, *buf1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    buf0 = buffer(8, 0xa0 + rank);
    buf1 = buffer(8, 0xb0 + rank);
    PUT(long, buf0, 1, -1328786297654413100)
    PUT(long, buf1, 1, 64)
    MPI_Reduce_local(buf0, buf1, 1, MPI_OFFSET, MPI_MAX);
    EXPECT(long, buf1, 1, 64)
    MPI_Finalize();
    return wrong != 0;
}
