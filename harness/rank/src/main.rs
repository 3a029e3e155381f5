//! The program that an MPI's launcher starts as each rank.

fn main() -> std::io::Result<()> {
    layerfuzz_rank::worker::serve()
}
