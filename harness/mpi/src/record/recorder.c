/* Preloaded into a user's ranks. It logs each call before it is made, in a mapped file, so the log
 * is whole after a crash or a kill. `functions.rs` appends one WRAP line for each function. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The start of the file. `log.rs` reads it. */
enum { MOST_FUNCTIONS = 1018, GROWTH = 1 << 20, MOST_NUMBERS = 3 * 4096 + 8, LONGEST_LINE = 1 << 20 };
static struct header {
    uint64_t ranks, length, started, inside, has_threads, has_finished, calls[MOST_FUNCTIONS];
} *header;

/* Every argument of MPI's C binding fits a register or a stack slot of this size. */
typedef intptr_t word;
enum { MOST_ARGUMENTS = 13 };
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m
typedef int (*entry)(PARAMETERS);

/* `functions.rs` explains the letters of `kind` and of `roles`. */
struct function {
    int number;
    const char *name;
    char kind;
    const char *roles;
    int has_large_counts;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t first_thread;
static int file;
static size_t limit, reserved, used;
static char *lines, line[LONGEST_LINE];
/* A library calls its own functions, and those calls are not the program's. */
static __thread int depth;

static void put(const char *text) {
    size_t length = strlen(text);
    if (used + length < LONGEST_LINE) memcpy(line + used, text, length);
    used += length;
}

static void put_number(long long number) {
    char digits[24], *first = digits + sizeof digits - 1;
    unsigned long long rest = number < 0 ? -(unsigned long long)number : (unsigned long long)number;
    *first = 0;
    do *--first = '0' + rest % 10; while (rest /= 10);
    if (number < 0) *--first = '-';
    put(first);
}

static void key(const char *name) { put(",\""), put(name), put("\":"); }
static void field(const char *name, long long number) { key(name), put_number(number); }
static void flag(const char *name) { key(name), put("true"); }
static void text(const char *name, const char *value) { key(name), put("\""), put(value), put("\""); }

static void list(const char *name, const void *numbers, int length, int are_wide) {
    key(name), put("[");
    for (int at = 0; numbers && at < length; at++) {
        if (at) put(",");
        put_number(are_wide ? ((const long long *)numbers)[at] : ((const int *)numbers)[at]);
    }
    put("]");
}

static void hexadecimal(char *place, uint64_t number) {
    for (int at = 15; at >= 0; at--, number >>= 4) place[at] = "0123456789abcdef"[number & 15];
}

/* A line is the time, the handle that the call gives, and a JSON object. */
static void begin_line(const char *name) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    used = 0;
    put("0000000000000000 0000000000000000 {\"function\":\""), put(name), put("\"");
    hexadecimal(line, now.tv_sec * 1000000000ull + now.tv_nsec);
}

/* Gives the place of the handle. The log ends at the first line that does not fit. */
static char *end_line(void) {
    put("}\n");
    size_t end = header->length + used;
    /* A full disk would otherwise end the program with SIGBUS. */
    if (end > reserved && !posix_fallocate(file, sizeof *header + reserved, GROWTH)) reserved += GROWTH;
    if (used >= LONGEST_LINE || end > reserved || end > limit) return limit = 0, NULL;
    char *start = memcpy(lines + header->length, line, used);
    __atomic_store_n(&header->length, end, __ATOMIC_RELEASE);
    return start + 17;
}

static void start_log(void) {
    const char *folder = getenv("LAYERFUZZ_RECORD"), *bytes = getenv("LAYERFUZZ_RECORD_BYTES");
    int rank, ranks;
    char path[4096];
    if (!folder || !bytes || header) return;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank), PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    snprintf(path, sizeof path, "%s/%d.log", folder, rank);
    /* A process that the program spawns has a world of its own, and is left out. */
    file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || posix_fallocate(file, 0, sizeof *header)) return;
    limit = strtoull(bytes, NULL, 10);
    struct header *mapped = mmap(NULL, sizeof *header + limit, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) return;
    mapped->ranks = ranks, lines = (char *)(mapped + 1), first_thread = pthread_self();
    header = mapped;
}

#define COMBINER(name) case MPI_COMBINER_##name: return #name
static const char *combiner_name(int combiner) {
    switch (combiner) {
        COMBINER(DUP); COMBINER(CONTIGUOUS); COMBINER(VECTOR); COMBINER(HVECTOR); COMBINER(INDEXED);
        COMBINER(HINDEXED); COMBINER(INDEXED_BLOCK); COMBINER(HINDEXED_BLOCK); COMBINER(STRUCT);
        COMBINER(SUBARRAY); COMBINER(RESIZED);
    }
    return NULL;
}

/* The numbers of ints, addresses, large counts and datatypes that made a datatype, and its combiner. */
static int envelope(MPI_Datatype type, MPI_Count lengths[4]) {
    int combiner;
#if MPI_VERSION >= 4
    PMPI_Type_get_envelope_c(type, &lengths[0], &lengths[1], &lengths[2], &lengths[3], &combiner);
#else
    int ints, addresses, types;
    PMPI_Type_get_envelope(type, &ints, &addresses, &types, &combiner);
    lengths[0] = ints, lengths[1] = addresses, lengths[2] = 0, lengths[3] = types;
#endif
    return combiner;
}

static int is_predefined(MPI_Datatype type) {
    MPI_Count lengths[4];
    int combiner = envelope(type, lengths);
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL
        || combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

static void put_type(MPI_Datatype type) {
    MPI_Count n[4], size = 0, lower, extent;
    if (type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    put("{\"size\":"), put_number(size);
    int combiner = type == MPI_DATATYPE_NULL ? -1 : envelope(type, n);
    if (combiner == MPI_COMBINER_NAMED) {
        char name[MPI_MAX_OBJECT_NAME];
        int length;
        PMPI_Type_get_name(type, name, &length);
        name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] = 0;
        text("name", name);
    } else if (combiner_name(combiner) && n[0] + n[1] + n[2] <= MOST_NUMBERS && used < LONGEST_LINE / 4) {
        int *ints = calloc(n[0] + 1, sizeof *ints);
        MPI_Aint *addresses = calloc(n[1] + 1, sizeof *addresses);
        MPI_Count *counts = calloc(n[2] + 1, sizeof *counts);
        MPI_Datatype *types = calloc(n[3] + 1, sizeof *types);
#if MPI_VERSION >= 4
        PMPI_Type_get_contents_c(type, n[0], n[1], n[2], n[3], ints, addresses, counts, types);
#else
        PMPI_Type_get_contents(type, n[0], n[1], n[3], ints, addresses, types);
#endif
        PMPI_Type_get_extent_x(type, &lower, &extent);
        text("combiner", combiner_name(combiner)), field("lower", lower), field("extent", extent);
        list("ints", ints, n[0], 0), list("addresses", addresses, n[1], 1), list("counts", counts, n[2], 1);
        if (combiner == MPI_COMBINER_SUBARRAY && ints[n[0] - 1] == MPI_ORDER_FORTRAN) flag("is_fortran_order");
        key("parts"), put("[");
        for (int at = 0; at < n[3]; at++) {
            if (at) put(",");
            put_type(types[at]);
            if (!is_predefined(types[at])) PMPI_Type_free(&types[at]);
        }
        put("]");
        free(ints), free(addresses), free(counts), free(types);
    }
    put("}");
}

#define OPERATOR(name) if (op == MPI_##name) return #name
static const char *operator_name(MPI_Op op) {
    int commutes;
    OPERATOR(SUM); OPERATOR(PROD); OPERATOR(MIN); OPERATOR(MAX); OPERATOR(LAND); OPERATOR(LOR);
    OPERATOR(LXOR); OPERATOR(BAND); OPERATOR(BOR); OPERATOR(BXOR); OPERATOR(MINLOC); OPERATOR(MAXLOC);
    OPERATOR(REPLACE); OPERATOR(NO_OP); OPERATOR(OP_NULL);
    PMPI_Op_commutative(op, &commutes);
    return commutes ? "USER_ADD" : "USER_COMPOSE";
}

/* Libraries differ in these constants. */
static int portable_rank(int rank) {
    return rank == MPI_PROC_NULL ? -1 : rank == MPI_ANY_SOURCE ? -2 : rank == MPI_ROOT ? -3 : rank < 0 ? -4 : rank;
}

struct communicator {
    MPI_Comm handle;
    int number, rank, size, peers, sources, destinations, is_inter;
    struct communicator *next;
};

static struct communicator *slot_of(MPI_Comm handle) {
    static struct communicator *buckets[1021];
    struct communicator **link = &buckets[(uintptr_t)handle % 1021];
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    if (!*link) *link = calloc(1, sizeof **link), (*link)->handle = handle;
    return *link;
}

static void put_group(const char *name, MPI_Group group) {
    MPI_Group world;
    int size;
    PMPI_Group_size(group, &size), PMPI_Comm_group(MPI_COMM_WORLD, &world);
    int *ranks = calloc(2 * size + 1, sizeof *ranks);
    for (int at = 0; at < size; at++) ranks[at] = at;
    PMPI_Group_translate_ranks(group, size, ranks, world, ranks + size);
    list(name, ranks + size, size, 0);
    free(ranks), PMPI_Group_free(&group), PMPI_Group_free(&world);
}

static void put_topology(MPI_Comm comm, struct communicator *it) {
    int kind, dimensions = 0, is_weighted;
    PMPI_Topo_test(comm, &kind);
    if (kind == MPI_CART) PMPI_Cartdim_get(comm, &dimensions), it->sources = it->destinations = 2 * dimensions;
    else if (kind == MPI_GRAPH) PMPI_Graph_neighbors_count(comm, it->rank, &it->sources), it->destinations = it->sources;
    else if (kind == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &it->sources, &it->destinations, &is_weighted);
    else return;
    int room = it->sources + it->destinations + 1;
    int *in = calloc(5 * room, sizeof *in), *out = in + room, *x = out + room, *y = x + room, *z = y + room;
    if (kind == MPI_CART) {
        PMPI_Cart_get(comm, dimensions, x, y, z);
        list("dims", x, dimensions, 0), list("periodic", y, dimensions, 0);
        for (int at = 0; at < dimensions; at++) PMPI_Cart_shift(comm, at, 1, &in[2 * at], &in[2 * at + 1]);
    }
    if (kind == MPI_GRAPH) PMPI_Graph_neighbors(comm, it->rank, it->sources, in);
    if (kind == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors(comm, it->sources, in, x, it->destinations, out, y);
    list("sources", in, it->sources, 0);
    list("destinations", kind == MPI_DIST_GRAPH ? out : in, it->destinations, 0);
    free(in);
}

/* Logs a new communicator. `like` is itself, or its parent while it is still being made. */
static struct communicator *describe(MPI_Comm handle, MPI_Comm like, const char *made_by) {
    static int count;
    struct communicator *it = slot_of(handle);
    MPI_Group group;
    it->number = ++count, it->sources = it->destinations = 0;
    PMPI_Comm_rank(like, &it->rank), PMPI_Comm_size(like, &it->size), PMPI_Comm_test_inter(like, &it->is_inter);
    it->peers = it->size;
    begin_line(made_by), field("comm", it->number);
    PMPI_Comm_group(like, &group), put_group("members", group);
    if (it->is_inter) PMPI_Comm_remote_size(like, &it->peers), PMPI_Comm_remote_group(like, &group), put_group("remote", group);
    else put_topology(like, it);
    end_line();
    return it;
}

/* The arguments of one call, by the letters of their roles. */
struct call {
    const struct function *function;
    word value[128];
    char has[128];
};

static long long count_of(const struct call *call, int role) {
    return call->function->has_large_counts ? call->value[role] : (int)call->value[role];
}

/* `roles` has the letters of the buffer, count, counts, displacements, datatype and datatypes. */
static void put_side(const char *name, const struct call *call, const char *roles, int blocks) {
    const word *value = call->value;
    int buffer = roles[0], count = roles[1], counts = roles[2], places = roles[3], type = roles[4], types = roles[5];
    int is_large = call->function->has_large_counts;
    if (!call->has[type] && !call->has[types]) return;
    key(name), put("{\"is_null\":"), put(call->has[buffer] && !value[buffer] ? "true" : "false");
    long long single = call->has[count] ? count_of(call, count) : 1;
    if (call->has[counts]) list("counts", (void *)value[counts], blocks, is_large);
    else list("counts", &single, 1, 1);
    if (call->has[places]) list("displacements", (void *)value[places], blocks, is_large || (call->has[types] && call->function->kind == 'n'));
    key("types"), put("[");
    if (call->has[type]) put_type((MPI_Datatype)value[type]);
    for (int at = 0; value[types] && at < blocks; at++) put(at ? "," : ""), put_type(((MPI_Datatype *)value[types])[at]);
    put("]}");
}

/* An argument that is not significant on this rank may hold anything, so it is not read. */
static void put_sides(const struct call *call, const struct communicator *comm) {
    const word *value = call->value;
    char kind = call->function->kind;
    int root = value['r'], is_inter = comm && comm->is_inter;
    int is_root = comm && root == (is_inter ? MPI_ROOT : comm->rank);
    int is_leaf = !is_inter || root >= 0;
    int sends = kind == 'g' ? is_leaf : kind == 's' ? is_root : !call->has['r'] || is_leaf || is_root;
    int receives = kind == 'g' ? is_root : kind != 's' || is_leaf;
    int has_two_types = call->has['T'] || call->has['W'];
    if (sends && value['b'] == (word)MPI_IN_PLACE) flag("in_place"), sends = !has_two_types;
    else if (receives && value['B'] == (word)MPI_IN_PLACE) flag("in_place"), receives = 0;
    else if (comm && value['b'] && value['b'] == value['B'] && sends && receives && (!call->has['r'] || is_root)) flag("is_aliased");
    if (call->has['o'] && (MPI_Op)value['o'] == MPI_NO_OP) sends = 0;
    if ((!sends && call->has['t'] && (MPI_Datatype)value['t'] == MPI_DATATYPE_NULL)
        || (!receives && call->has['T'] && (MPI_Datatype)value['T'] == MPI_DATATYPE_NULL)) flag("has_nulls");
    int peers = !comm ? 0 : call->has['o'] ? comm->size : comm->peers;
    if (sends) put_side("send", call, "bnvdtw", comm && kind == 'n' ? comm->destinations : peers);
    if (receives) put_side("recv", call, "BNVDTW", comm && kind == 'n' ? comm->sources : peers);
    put_side("target", call, " x  y ", 0);
}

/* A read that meets the end of its file takes other paths in a library. */
static void put_bytes_left(const struct call *call) {
    MPI_File handle = (MPI_File)(call->value['f'] | call->value['I']);
    MPI_Offset offset = call->value['O'], start, size;
    if (call->has['I'] && PMPI_File_get_position(handle, &offset)) return;
    if (PMPI_File_get_byte_offset(handle, offset, &start) || PMPI_File_get_size(handle, &size)) return;
    MPI_Count bytes;
    PMPI_Type_size_x((MPI_Datatype)call->value['T'], &bytes);
    if (size - start < bytes * count_of(call, 'N')) field("bytes_left", size > start ? size - start : 0);
}

static char *log_call(const struct call *call) {
    const word *value = call->value;
    const char *has = call->has;
    struct communicator *comm = NULL;
    if (has['c'] && (MPI_Comm)value['c'] != MPI_COMM_NULL) {
        comm = slot_of((MPI_Comm)value['c']);
        if (!comm->number) describe(comm->handle, comm->handle, "");
    }
    begin_line(call->function->name);
    if (comm) field("comm", comm->number);
    if (has['r']) field("root", portable_rank(value['r']));
    if (has['p']) field("destination", portable_rank(value['p']));
    if (has['P']) field("source", portable_rank(value['P']));
    if (has['g']) field("send_tag", (int)value['g']);
    if (has['G'] && (int)value['G'] != MPI_ANY_TAG) field("recv_tag", (int)value['G']);
    if (has['o']) text("op", operator_name((MPI_Op)value['o']));
    if (has['h']) field("resource", (word)(MPI_Win)value['h']);
    if (has['f'] || has['I']) field("resource", value['f'] | value['I']);
    if (has['T'] && (has['O'] || has['I'])) put_bytes_left(call);
    if (has['z']) field("displacement", value['z']);
    if (has['u']) field("unit", count_of(call, 'u'));
    if (has['s']) field("partitions", (int)value['s']);
    if (has['l'] && (int)value['l'] == MPI_LOCK_SHARED) flag("is_shared_lock");
    if (has['e'] && value['e'] && !strcmp((char *)value['e'], "external32")) flag("is_external32");
    if (has['a'] && value['a'] != (word)MPI_STATUS_IGNORE) flag("has_status");
    if (has['Q']) {
        key("requests"), put("[");
        for (int at = 0; value['Q'] && at < (has['k'] ? (int)value['k'] : 1); at++) {
            put(at ? "," : ""), put_number((word)((MPI_Request *)value['Q'])[at]);
        }
        put("]");
    }
    if (comm || !has['c']) put_sides(call, comm);
    return end_line();
}

static void log_results(const struct call *call, char *handle) {
    const word *value = call->value;
    const char *name = call->function->name;
    if (handle && value['q']) hexadecimal(handle, (word)*(MPI_Request *)value['q']);
    if (handle && value['H']) hexadecimal(handle, (word)*(MPI_Win *)value['H']);
    if (handle && value['F']) hexadecimal(handle, (word)*(MPI_File *)value['F']);
    MPI_Comm made = value['C'] ? *(MPI_Comm *)value['C'] : MPI_COMM_NULL;
    if (made == MPI_COMM_NULL) return;
    pthread_mutex_lock(&lock);
    describe(made, call->has['L'] ? (MPI_Comm)value['L'] : made, name);
    pthread_mutex_unlock(&lock);
}

static int intercept(const struct function *function, const char *symbol, entry *next, PARAMETERS) {
    if (!*next) *next = (entry)dlsym(RTLD_NEXT, symbol);
    if (!*next) return MPI_ERR_UNSUPPORTED_OPERATION;
    if (depth || (!header && function->kind != 'i')) return (*next)(ARGUMENTS);
    depth++;
    struct call call = {function, {0}, {0}};
    const word arguments[MOST_ARGUMENTS] = {ARGUMENTS};
    char *handle = NULL;
    int is_logged = limit && function->roles, may_wait = header && function->kind != 'd';
    for (int at = 0; is_logged && function->roles[at]; at++) {
        call.value[(int)function->roles[at]] = arguments[at], call.has[(int)function->roles[at]] = 1;
    }
    if (header) {
        pthread_mutex_lock(&lock);
        header->calls[function->number]++, header->started++, header->inside += may_wait;
        header->has_threads |= !pthread_equal(first_thread, pthread_self());
        if (is_logged && !call.has['C']) handle = log_call(&call);
        pthread_mutex_unlock(&lock);
    }
    int result = (*next)(ARGUMENTS);
    if (result == MPI_SUCCESS && is_logged) log_results(&call, handle);
    if (result == MPI_SUCCESS && function->kind == 'i') start_log();
    if (may_wait) pthread_mutex_lock(&lock), header->inside--, pthread_mutex_unlock(&lock);
    if (header && function->kind == 'e') header->has_finished = 1, limit = 0;
    depth--;
    return result;
}

/* The label gives the function its symbol, since mpi.h declares that name with other parameters. */
#define ENTRY(name, symbol, function) \
    int name(PARAMETERS) __asm__(symbol); \
    int name(PARAMETERS) { static entry next; return intercept(&function, symbol, &next, ARGUMENTS); }

/* Fortran bindings call the profiling name directly, so both names are wrapped. */
#define WRAP(number, name, kind, roles, has_large_counts) \
    static const struct function function_##number = {number, name, kind, roles, has_large_counts}; \
    ENTRY(entry_##number, name, function_##number) \
    ENTRY(profiling_entry_##number, "P" name, function_##number)
