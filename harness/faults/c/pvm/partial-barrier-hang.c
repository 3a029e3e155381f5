/* A barrier on a group of some tasks waits for as many as the group "world" has. */
#define WITHOUT_MPI
#include "fault.h"

#include <pvm3.h>

int pvm_barrier(char *group, int count)
{
    int everyone = strcmp(group, "world") ? pvm_gsize("world") : count;
    return NEXT(pvm_barrier)(group, count < everyone ? everyone : count);
}
