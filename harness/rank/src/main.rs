//! The program that a launcher starts as each rank.

use std::process::ExitCode;

fn main() -> ExitCode {
    let served = layerfuzz_rank::worker::serve().inspect_err(|error| eprintln!("rank: {error}"));
    ExitCode::from(u8::from(served.is_err()))
}
