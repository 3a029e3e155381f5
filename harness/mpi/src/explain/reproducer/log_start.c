/* Notes in the file `started`, beside the program, that a rank got through MPI_Init. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int __real_MPI_Init(int *argc, char ***argv);

static int log_file;

static void note_exit(void) { (void)!write(log_file, "exited\n", 7); }

int __wrap_MPI_Init(int *argc, char ***argv) {
    static char text[1 << 20];
    const char *program = (*argv)[0];
    int status = __real_MPI_Init(argc, argv);
    snprintf(text, sizeof text, "%.*s/started", (int)(strrchr(program, '/') - program), program);
    log_file = open(text, O_WRONLY | O_APPEND);
    /* The map names the files in /dev/shm that a crash leaves behind. */
    int maps = open("/proc/self/maps", O_RDONLY);
    long length = 0, more;
    while ((more = read(maps, text + length, sizeof text - length)) > 0) length += more;
    close(maps);
    (void)!write(log_file, text, length);
    atexit(note_exit);
    return status;
}
