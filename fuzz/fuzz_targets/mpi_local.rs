//! Datatypes, operators and one-rank collectives on a real MPI, with no child process.

#![no_main]

use layerfuzz_mpi::LocalMpi;

layerfuzz_fuzz::fuzz_executor!(LocalMpi, layerfuzz_fuzz::setup::mpi_local);

/// An MPI that is never finalized keeps memory, which LeakSanitizer would report at the end.
#[unsafe(no_mangle)]
extern "C" fn __lsan_is_turned_off() -> std::ffi::c_int {
    1
}
