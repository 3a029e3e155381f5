/* Probing lets the notes arrive meanwhile. */
static void be_late(int milliseconds) {
    for (int heard; milliseconds--; usleep(1000))
        MPI_Iprobe(MPI_ANY_SOURCE, 0, notes, &heard, MPI_STATUS_IGNORE);
}
