/* A legal program for 4 ranks that uses each area of MPI. */
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv) {
    static int a[4000], b[4000];
    int rank, counts[] = {1, 0, 2, 3}, places[] = {5, 5, 3, 0}, dims = 4, periodic = 1;
    MPI_Comm half, inter, ring;
    MPI_Datatype column;
    MPI_Request requests[2];
    MPI_Win window;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_vector(3, 2, 4, MPI_INT, &column);
    MPI_Type_commit(&column);

    MPI_Bcast(a, rank == 1 ? 2 : 12, rank == 1 ? column : MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Gatherv(a, counts[rank], MPI_INT, b, rank ? NULL : counts, rank ? NULL : places, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    for (int round = 0; round < 3; round++) MPI_Allreduce(MPI_IN_PLACE, a, 100, MPI_INT, MPI_MAX, half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 3 - rank % 2, 9, &inter);
    MPI_Allgather(a, 5, MPI_INT, b, 5, MPI_INT, inter);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &dims, &periodic, 0, &ring);
    MPI_Neighbor_alltoall(a, 7, MPI_INT, b, 7, MPI_INT, ring);

    MPI_Irecv(b, 9, MPI_INT, MPI_ANY_SOURCE, 1, ring, &requests[0]);
    MPI_Issend(a, 1, column, rank ^ 1, 1, ring, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    if (rank == 2) MPI_Send(a, 3000, MPI_INT, 3, 0, MPI_COMM_WORLD);
    if (rank == 3) MPI_Probe(2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 3) MPI_Recv(b, 3000, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    MPI_Win_create(b, sizeof b, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(a, 6, MPI_INT, 2, 10, 1, column, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 400 * rank, MPI_INT, column, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, a, 12, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    MPI_Gather(rank ? a : MPI_IN_PLACE, 256, MPI_INT, b, 256, MPI_INT, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
