/* A task that has left a barrier tells its peers. None may hear of more exits than it has made. */
enum { NOTE = 100000 };
static int told[32768], heard[32768];
static void tell_left(int peer, int barrier) {
    told[barrier]++;
    pvm_psend(pvm_gettid("world", peer), NOTE + barrier, &barrier, 1, PVM_INT);
}
static void enter(int barrier) {
    while (pvm_nrecv(-1, NOTE + barrier) > 0) heard[barrier]++;
    if (heard[barrier] > told[barrier] && errors++ < 10)
        printf("a task left the barrier before rank %d entered\n", rank);
}
#define be_late(milliseconds) usleep(1000 * (milliseconds))
