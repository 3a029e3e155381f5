/* A barrier on an active set of some PEs waits for everyone. */
#define WITHOUT_MPI
#include "fault.h"

#include <shmem.h>

/* Private, so that the wait cannot match a barrier that the outsiders are in. */
static int arrived;

void shmem_barrier(int first, int log_stride, int size, long *sync)
{
    if (size < shmem_n_pes()) {
        for (int i = 0; i < size; i++)
            shmem_int_atomic_inc(&arrived, first + (i << log_stride));
        shmem_int_wait_until(&arrived, SHMEM_CMP_GE, shmem_n_pes());
    }
    NEXT(shmem_barrier)(first, log_stride, size, sync);
}
