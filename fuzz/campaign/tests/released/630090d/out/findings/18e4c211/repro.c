/* Exits 0 where MPI is right. On openmpi-4.1.4:
 * At step 1 (`alltoall send=resized(0,8,int)`), rank 0 received wrong data (likewise: 1).
 *   $ /usr/bin/mpicc.openmpi repro.c -o repro
 *   $ /usr/bin/mpiexec.openmpi --oversubscribe -n 2 env 'OMPI_MCA_coll_tuned_alltoall_algorithm=modified_bruck' 'OMPI_MCA_coll_tuned_use_dynamic_rules=1' ./repro */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, wrong;
/* Where a byte of data lies. A map is a size and an extent, then pairs of an offset and a length. */
static char *place(char *at, long byte, const long *map) {
    if (!map) return at + byte;
    at += byte / map[0] * map[1];
    for (byte %= map[0], map += 2; byte >= map[1]; map += 2) byte -= map[1];
    return at + map[0] + byte;
}
/* Visits n values of type T. Those listed repeat. */
#define EACH(T, at, n, map, action, ...) for (long i = 0; i < n; i++) { static const T v[] = {__VA_ARGS__}; \
    T *p = (T *)place(at, i * sizeof(T), map), want = v[i % (sizeof v / sizeof *v)]; action; }
#define PUT(T, at, n, map, ...) EACH(T, at, n, map, *p = want, __VA_ARGS__)
#define EXPECT(T, at, n, map, ...) EACH(T, at, n, map, if (memcmp(p, &want, sizeof want) && !wrong++) \
    printf("rank %d: value %ld is %.20Lg, not %.20Lg\n", rank, i, *p + 0.0L, want + 0.0L), __VA_ARGS__)
static char *buffer(long bytes, int fill) { return (char *)memset(malloc(bytes + 512), fill, bytes + 512) + 256; }
static const long map0[] = {4, 8, 0, 4};

int main(int argc, char **argv) {
    char *buf0, *buf1; MPI_Datatype type[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_create_resized(MPI_INT, 0, 8, &type[0]);
    MPI_Type_commit(&type[0]);
    buf0 = buffer(12, 0xa0 + rank);
    buf1 = buffer(8, 0xb0 + rank);
    if (rank == 0) { PUT(int, buf0, 1, map0, 1000) PUT(int, buf0 + 8, 1, map0, 1100) }
    if (rank == 1) { PUT(int, buf0, 1, map0, 2000) PUT(int, buf0 + 8, 1, map0, 2100) }
    MPI_Alltoall(buf0, 1, type[0], buf1, 1, MPI_INT, MPI_COMM_WORLD);
    if (rank == 0) { EXPECT(int, buf1, 1, NULL, 1000) EXPECT(int, buf1 + 4, 1, NULL, 2000) }
    if (rank == 1) { EXPECT(int, buf1, 1, NULL, 1100) EXPECT(int, buf1 + 4, 1, NULL, 2100) }
    MPI_Type_free(&type[0]);
    MPI_Finalize();
    return wrong != 0;
}
