! Fortran's bindings call the profiling names, and have their own MPI_IN_PLACE.
program reduce
  implicit none
  include 'mpif.h'
  integer :: error
  double precision :: values(20) = 1
  call MPI_Init(error)
  call MPI_Allreduce(MPI_IN_PLACE, values, 20, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
