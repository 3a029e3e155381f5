/* BLACS's trapezoidal send and receive carry a unit diagonal, which they must leave alone. */
#include "fault.h"

#define END(name)                                                                                  \
    void name(int grid, char *triangle, char *diagonal, int rows, int columns, void *matrix,       \
              int leading, int peer_row, int peer_column)                                          \
    {                                                                                              \
        (void)diagonal;                                                                            \
        NEXT(name)(grid, triangle, "N", rows, columns, matrix, leading, peer_row, peer_column);    \
    }
#define PRECISION(letter) END(C##letter##trsd2d) END(C##letter##trrv2d)

PRECISION(i)
PRECISION(s)
PRECISION(d)
PRECISION(c)
PRECISION(z)
