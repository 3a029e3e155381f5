/* For 2 ranks. Its argument picks a mistake, or a legal thing that looks like one. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define IS(name) !strcmp(argv[1], name)

int main(int argc, char **argv) {
    int rank, a[4] = {1, 2, 3, 4}, b[4];
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request;
    if (argc < 2) return 3;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(world, &rank);
    if (IS("head-to-head")) {
        MPI_Send(a, 1, MPI_INT, !rank, 0, world);
        MPI_Recv(b, 1, MPI_INT, !rank, 0, world, MPI_STATUS_IGNORE);
    } else if (IS("early-wait") || IS("late-wait")) {
        MPI_Isend(a, 1, MPI_INT, !rank, 0, world, &request);
        if (IS("early-wait")) MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Recv(b, 1, MPI_INT, !rank, 0, world, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (IS("truncation") || IS("types")) {
        if (rank) MPI_Send(a, 4, MPI_INT, 0, 0, world);
        else MPI_Recv(b, 2, IS("types") ? MPI_DOUBLE : MPI_INT, 1, 0, world, MPI_STATUS_IGNORE);
    } else if (IS("roots")) {
        MPI_Bcast(a, 1, MPI_INT, rank, world);
    } else if (IS("counts")) {
        MPI_Bcast(a, 1 + rank, MPI_INT, 0, world);
    } else if (IS("prints")) {
        /* A replay has data of its own, so it needs many values to meet a wrong one. */
        short own[64] = {1 + rank}, all[64];
        MPI_Allreduce(own, all, 64, MPI_SHORT, MPI_LAND, world);
        printf("at %.9f\nall true: %d\n", MPI_Wtime(), !!all[0]);
    }
    return MPI_Finalize();
}
