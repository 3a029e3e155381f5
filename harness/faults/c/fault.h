/* What the planted MPI faults share. Each is a preloaded library that wraps a few real functions. */
#ifndef FAULT_H
#define FAULT_H

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

/* The function that this one wraps: the next fault's, or the real one. A fault makes its own helper
 * calls through PMPI_ functions, so that other faults do not intercept them. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(&name) next;                                                             \
        if (!next)                                                                                 \
            next = (__typeof__(&name))dlsym(RTLD_NEXT, #name);                                     \
        next;                                                                                      \
    })

/* Single copies from this size on carry users' data, and never a library's start-up probe. */
enum { LARGE_TRANSFER = 64 * 1024 };

/* A fault in a sibling of MPI defines this first. */
#ifndef WITHOUT_MPI

#include <mpi.h>

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}

/* 0 for an inter-communicator, which the faults leave alone. */
static inline int intra_size(MPI_Comm comm)
{
    int inter, size;
    PMPI_Comm_test_inter(comm, &inter);
    PMPI_Comm_size(comm, &size);
    return inter ? 0 : size;
}

static inline size_t data_bytes(int count, MPI_Datatype type)
{
    MPI_Count size;
    PMPI_Type_size_x(type, &size);
    return (size_t)count * size;
}

/* The length of a buffer whose data starts at its address and has no gaps, and otherwise 0. */
static inline size_t dense_bytes(int count, MPI_Datatype type)
{
    MPI_Aint lower, extent, true_lower, true_extent;
    PMPI_Type_get_extent(type, &lower, &extent);
    PMPI_Type_get_true_extent(type, &true_lower, &true_extent);
    int dense = true_lower == 0 && true_extent == extent && (size_t)extent == data_bytes(1, type);
    return dense ? data_bytes(count, type) : 0;
}

/* An operator fault defines SWAPPED_OP, the predefined operator that it replaces, and the two
 * functions below. Every call that takes an operator then gets the faulty one. */
#ifdef SWAPPED_OP

static int is_affected(MPI_Datatype type);
static void faulty_op(void *in, void *inout, int *count, MPI_Datatype *type);

static MPI_Op swap(MPI_Op op, MPI_Datatype type)
{
    static MPI_Op faulty;
    if (op != SWAPPED_OP || !is_affected(type))
        return op;
    if (!faulty)
        PMPI_Op_create(faulty_op, 1, &faulty);
    return faulty;
}

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define PERSISTENT(name) MPIX_##name##_init
#else
#define PERSISTENT(name) MPI_##name##_init
#endif

#define SPLICE(...) __VA_ARGS__

#define REDUCTION(name, Count, parameters, arguments)                                              \
    int name(const void *send, void *recv, Count count, MPI_Datatype type, MPI_Op op,              \
             SPLICE parameters)                                                                    \
    {                                                                                              \
        return NEXT(name)(send, recv, count, type, swap(op, type), SPLICE arguments);              \
    }

#define EVERY_FORM(name, nonblocking, Count, parameters, arguments)                                \
    REDUCTION(MPI_##name, Count, parameters, arguments)                                            \
    REDUCTION(MPI_##nonblocking, Count, (SPLICE parameters, MPI_Request *request),                 \
              (SPLICE arguments, request))                                                         \
    REDUCTION(PERSISTENT(name), Count, (SPLICE parameters, MPI_Info info, MPI_Request *request),   \
              (SPLICE arguments, info, request))

EVERY_FORM(Reduce, Ireduce, int, (int root, MPI_Comm comm), (root, comm))
EVERY_FORM(Allreduce, Iallreduce, int, (MPI_Comm comm), (comm))
EVERY_FORM(Reduce_scatter, Ireduce_scatter, const int *, (MPI_Comm comm), (comm))
EVERY_FORM(Reduce_scatter_block, Ireduce_scatter_block, int, (MPI_Comm comm), (comm))
EVERY_FORM(Scan, Iscan, int, (MPI_Comm comm), (comm))
EVERY_FORM(Exscan, Iexscan, int, (MPI_Comm comm), (comm))

int MPI_Reduce_local(const void *in, void *inout, int count, MPI_Datatype type, MPI_Op op)
{
    return NEXT(MPI_Reduce_local)(in, inout, count, type, swap(op, type));
}

#endif
#endif /* WITHOUT_MPI */

#endif
