/* Puts red zones around the heap blocks that the library allocates during a call. An overrun then
 * shows at once and on every run, and does not wreck the heap for later plans. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { ZONE = 1024, MOST_FRAMES = 12, BUCKETS = 1 << 12, FILLER = 0xfb };

struct overrun {
    size_t block_bytes;
    intptr_t offset;
    void *frames[MOST_FRAMES];
};

struct block {
    struct block *next;
    size_t bytes;
    void *frames[MOST_FRAMES];
    unsigned char front[ZONE];
    /* The second zone follows the data. */
    _Alignas(16) unsigned char data[];
};

static struct block *buckets[BUCKETS];
static bool is_locked, has_overrun;
static struct overrun first_overrun;
static _Thread_local int frames_to_keep;

static void *(*next_malloc)(size_t), *(*next_calloc)(size_t, size_t);
static void *(*next_realloc)(void *, size_t);
static size_t (*next_usable_size)(void *);
static void (*next_free)(void *);

/* False while the look-up is under way, since dlsym may allocate. It copes with a failure. */
static bool has_allocator(void) {
    static bool has_started;
    if (!has_started) {
        has_started = true;
        next_malloc = dlsym(RTLD_NEXT, "malloc");
        next_calloc = dlsym(RTLD_NEXT, "calloc");
        next_realloc = dlsym(RTLD_NEXT, "realloc");
        next_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
        next_free = dlsym(RTLD_NEXT, "free");
    }
    return next_free;
}

static void lock(void) {
    while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock(void) { __atomic_clear(&is_locked, __ATOMIC_RELEASE); }

static struct block **bucket_of(const void *data) {
    return &buckets[((uintptr_t)data >> 10) % BUCKETS];
}

/* Null if the pointer has no red zones. */
static struct block *find(void *data, bool removes) {
    if (!__atomic_load_n(bucket_of(data), __ATOMIC_RELAXED)) return NULL;
    lock();
    struct block **link = bucket_of(data);
    while (*link && (*link)->data != data) link = &(*link)->next;
    struct block *block = *link;
    if (block && removes) *link = block->next;
    unlock();
    return block;
}

static void *allocate(size_t bytes, void *caller) {
    int depth = frames_to_keep;
    struct block *block = next_malloc(sizeof *block + bytes + ZONE);
    if (!block) return NULL;
    *block = (struct block){.bytes = bytes, .frames = {caller}};
    memset(block->front, FILLER, ZONE);
    memset(block->data + bytes, FILLER, ZONE);
    if (depth > 1) {
        /* Unwinding may allocate. */
        frames_to_keep = 0;
        backtrace(block->frames, depth < MOST_FRAMES ? depth : MOST_FRAMES);
        frames_to_keep = depth;
    }
    lock();
    block->next = *bucket_of(block->data);
    *bucket_of(block->data) = block;
    unlock();
    return block->data;
}

/* Keeps the first damage that is found. */
static bool is_intact(struct block *block) {
    unsigned char *zones[] = {block->data + block->bytes, block->front};
    for (int side = 0; side < 2; side++) {
        unsigned char *at = zones[side];
        /* All bytes are equal if each equals the next. */
        if (*at == FILLER && !memcmp(at, at + 1, ZONE - 1)) continue;
        while (*at == FILLER) at++;
        if (!has_overrun) {
            first_overrun = (struct overrun){block->bytes, at - block->data, {0}};
            memcpy(first_overrun.frames, block->frames, sizeof block->frames);
            has_overrun = true;
        }
        return false;
    }
    return true;
}

static bool guards(size_t bytes) { return frames_to_keep && bytes < PTRDIFF_MAX; }

void *malloc(size_t bytes) {
    if (!has_allocator()) return NULL;
    return guards(bytes) ? allocate(bytes, __builtin_return_address(0)) : next_malloc(bytes);
}

void *calloc(size_t count, size_t each) {
    size_t bytes;
    if (!has_allocator()) return NULL;
    if (__builtin_mul_overflow(count, each, &bytes) || !guards(bytes))
        return next_calloc(count, each);
    void *data = allocate(bytes, __builtin_return_address(0));
    return data ? memset(data, 0, bytes) : NULL;
}

void free(void *data) {
    if (!data || !has_allocator()) return;
    struct block *block = find(data, true);
    if (!block) {
        next_free(data);
    } else if (is_intact(block)) {
        /* The C library overwrites these bytes too, which is how a use after free shows. */
        memset(data, FILLER, 2 * sizeof(void *));
        next_free(block);
    }
}

void *realloc(void *old, size_t bytes) {
    if (!has_allocator()) return NULL;
    struct block *block = old ? find(old, false) : NULL;
    if (!block && (old || !guards(bytes))) return next_realloc(old, bytes);
    void *data = guards(bytes) ? allocate(bytes, __builtin_return_address(0)) : next_malloc(bytes);
    if (data && block) {
        memcpy(data, old, bytes < block->bytes ? bytes : block->bytes);
        free(old);
    }
    return data;
}

size_t malloc_usable_size(void *data) {
    struct block *block = find(data, false);
    return block ? block->bytes : has_allocator() ? next_usable_size(data) : 0;
}

void layerfuzz_guard(int frames) { frames_to_keep = frames; }

/* Live blocks are checked after a crash, and so without the lock, which the crash may hold. */
bool layerfuzz_take_overrun(struct overrun *overrun, bool checks_live_blocks) {
    for (int bucket = 0; checks_live_blocks && bucket < BUCKETS; bucket++)
        for (struct block *block = buckets[bucket]; block && !has_overrun; block = block->next)
            is_intact(block);
    if (!has_overrun) return false;
    *overrun = first_overrun;
    has_overrun = false;
    return true;
}
