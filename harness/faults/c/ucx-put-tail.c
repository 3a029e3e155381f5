/* A large put of UCX loses its last byte. UCX's older functions for a put all end in this one. */
#define WITHOUT_MPI
#include "fault.h"

void *ucp_put_nbx(void *endpoint, const void *buffer, size_t bytes, uint64_t remote, void *key,
                  const void *parameters)
{
    static __typeof__(&ucp_put_nbx) next;
    /* Open MPI may load UCX with a component, where RTLD_NEXT does not look. */
    if (!next)
        next = dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_put_nbx");
    return next(endpoint, buffer, bytes - (bytes >= LARGE_TRANSFER), remote, key, parameters);
}
