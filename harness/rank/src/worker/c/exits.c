/* The ways, besides exit(), in which a library ends its process. Without a record of them, that
 * could not be told from a kill from outside. */
#include <stddef.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

void (*layerfuzz_before_exit)(void);

void _exit(int status) {
    if (layerfuzz_before_exit) layerfuzz_before_exit();
    for (;;) syscall(SYS_exit_group, status);
}

/* The real one has the launcher kill every rank. */
int PMIx_Abort(int status, const char *message, void *processes, size_t count) {
    (void)processes, (void)count;
    fprintf(stderr, "The library aborts with status %d. %s\n", status, message ? message : "");
    _exit(status ? status : 1);
}
