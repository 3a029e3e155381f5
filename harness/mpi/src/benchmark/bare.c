/* A template: the words in capitals on lines of their own are replaced, and so is the lap count. */
#include <mpi.h>
#include <stdio.h>

HANDLES
_Alignas(64) char buffer[256][1 << 18], scratch[1 << 18];

int main(void) {
    int rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int lap = 0; lap < LAPS; lap++) {
        PLANS
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("%f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
