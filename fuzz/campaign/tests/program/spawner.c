/* A PVM program of the usual kind: one task spawns three more. Two of them meet at a barrier, and
 * then all sum their instance numbers. */
#include <pvm3.h>
#include <stdio.h>

int main(void) {
    int instance = pvm_joingroup("world"), tids[3];
    if (instance == 0 && pvm_spawn("spawner", NULL, PvmTaskDefault, "", 3, tids) != 3) return 2;
    pvm_barrier("world", 4);
    if (instance < 2) {
        pvm_joingroup("pair");
        pvm_barrier("pair", 2);
    }
    int sum = instance;
    pvm_reduce(PvmSum, &sum, 1, PVM_INT, 1, "world", 0);
    pvm_barrier("world", 4);
    if (instance == 0) printf("the sum is %d\n", sum);
    pvm_exit();
    return instance == 0 && sum != 6;
}
