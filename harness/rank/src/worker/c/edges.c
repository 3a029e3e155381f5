/* Collects the edge counters of an instrumented MPI. Its libraries announce them before main. */
#include <stddef.h>
#include <string.h>

enum { MOST_LIBRARIES = 512, BLOCK = 64 };
static struct { char *start, *end; } libraries[MOST_LIBRARIES];
static size_t library_count;

void __sanitizer_cov_8bit_counters_init(char *start, char *end) {
    for (size_t i = 0; i < library_count; i++)
        if (libraries[i].start == start) return;
    if (library_count == MOST_LIBRARIES) return;
    libraries[library_count].start = start;
    libraries[library_count++].end = end;
}

/* Marks the edges taken since the last call in a map that other ranks write too. Counts are
 * dropped, since polling makes them a matter of timing. Gives the number of edges that exist. */
size_t layerfuzz_take_edges(char *map, size_t map_bytes) {
    static const char idle[BLOCK];
    size_t edge = 0;
    for (size_t i = 0; i < library_count; i++) {
        char *counters = libraries[i].start;
        size_t length = libraries[i].end - counters;
        for (size_t at = 0; at < length; at++) {
            if (at % BLOCK == 0 && at + BLOCK <= length && !memcmp(counters + at, idle, BLOCK)) {
                at += BLOCK - 1;
            } else if (counters[at]) {
                counters[at] = 0;
                if (map) __atomic_store_n(&map[(edge + at) % map_bytes], 1, __ATOMIC_RELAXED);
            }
        }
        edge += length;
    }
    return edge;
}
