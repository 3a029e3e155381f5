/* A rank that has left a barrier tells its peers. None of them may hear that before entering. */
static MPI_Comm notes;
static MPI_Request *noted;
static int note_count;
static void tell_left(int peer, int barrier) {
    noted = realloc(noted, (note_count += 2) * sizeof *noted);
    MPI_Isend(NULL, 0, MPI_BYTE, peer, barrier, notes, &noted[note_count - 2]);
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, barrier, notes, &noted[note_count - 1]);
}
static void enter(int barrier) {
    MPI_Status note;
    int heard;
    MPI_Iprobe(MPI_ANY_SOURCE, barrier, notes, &heard, &note);
    if (heard && errors++ < 10)
        printf("rank %d left the barrier before rank %d entered\n", note.MPI_SOURCE, rank);
}
