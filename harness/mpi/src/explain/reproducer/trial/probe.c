/* Notes how far each rank got, in `started` beside the program. It leaves the heap alone. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int __real_main(int argc, char **argv);

static const char *program;
static int log_file = -1;

static void note(const char *line) { (void)!write(log_file, line, strlen(line)); }

static void note_exit(void) { note("exited\n"); }

static int note_start(int status) {
    static char text[1 << 20];
    snprintf(text, sizeof text, "%.*s/started", (int)(strrchr(program, '/') - program), program);
    log_file = open(text, O_WRONLY | O_APPEND);
    /* The map names the files in /dev/shm that a crash leaves behind. */
    int maps = open("/proc/self/maps", O_RDONLY);
    long length = 0, more;
    while ((more = read(maps, text + length, sizeof text - length)) > 0) length += more;
    close(maps);
    (void)!write(log_file, text, length);
    /* Among Valgrind's reports, this line marks the end of those from start-up. */
    (void)!write(2, text, sprintf(text, "==%d== started\n", (int)getpid()));
    note("started\n");
    atexit(note_exit);
    return status;
}

#ifdef FIRST_CALL
/* A sibling of MPI names two functions, which take at most two words and may return an int. */
#define PASTE(prefix, name) prefix##name
#define NAMED(prefix, name) PASTE(prefix, name)
int NAMED(__real_, FIRST_CALL)(long one, long other);
int NAMED(__real_, LAST_CALL)(void);

int NAMED(__wrap_, FIRST_CALL)(long one, long other) {
    int result = NAMED(__real_, FIRST_CALL)(one, other);
    return log_file < 0 ? note_start(result) : result;
}

int NAMED(__wrap_, LAST_CALL)(void) {
    note("finalizing\n");
    return NAMED(__real_, LAST_CALL)();
}
#else
int __real_MPI_Init(int *argc, char ***argv);
int __real_MPI_Init_thread(int *argc, char ***argv, int required, int *provided);
int __real_MPI_Finalize(void);

int __wrap_MPI_Init(int *argc, char ***argv) {
    return note_start(__real_MPI_Init(argc, argv));
}

int __wrap_MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    return note_start(__real_MPI_Init_thread(argc, argv, required, provided));
}

int __wrap_MPI_Finalize(void) {
    note("finalizing\n");
    return __real_MPI_Finalize();
}
#endif

int __wrap_main(int argc, char **argv) {
    program = argv[0];
    int status = __real_main(argc, argv);
    if (status) note("failed\n");
    return status;
}
