/* A PE that has left a barrier tells its peers. None may hear of more exits than it has made. */
static int told[32768], *heard;
static void tell_left(int peer, int barrier) {
    told[barrier]++;
    shmem_int_atomic_fetch_inc(&heard[barrier], peer);
}
static void enter(int barrier) {
    if (shmem_int_atomic_fetch(&heard[barrier], rank) > told[barrier] && errors++ < 10)
        printf("a PE left the barrier before rank %d entered\n", rank);
}
#define be_late(milliseconds) usleep(1000 * (milliseconds))
