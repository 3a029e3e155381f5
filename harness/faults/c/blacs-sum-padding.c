/* BLACS's sum ignores the leading dimension, and takes the columns to lie end to end. */
#include "fault.h"

#define SUM(name)                                                                                  \
    void name(int grid, char *scope, char *topology, int rows, int columns, void *matrix,          \
              int leading, int to_row, int to_column)                                              \
    {                                                                                              \
        (void)leading;                                                                             \
        NEXT(name)(grid, scope, topology, rows, columns, matrix, rows, to_row, to_column);         \
    }

SUM(Cigsum2d)
SUM(Csgsum2d)
SUM(Cdgsum2d)
SUM(Ccgsum2d)
SUM(Czgsum2d)
