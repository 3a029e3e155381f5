/* A barrier on an active set of some PEs waits for everyone. */
#define WITHOUT_MPI
#include "fault.h"

#include <shmem.h>

void shmem_barrier(int first, int log_stride, int size, long *sync)
{
    if (size < shmem_n_pes()) {
        for (int i = 0; i < size; i++)
            shmem_long_atomic_inc(sync, first + (i << log_stride));
        shmem_long_wait_until(sync, SHMEM_CMP_GE, SHMEM_SYNC_VALUE + shmem_n_pes());
    }
    NEXT(shmem_barrier)(first, log_stride, size, sync);
}
