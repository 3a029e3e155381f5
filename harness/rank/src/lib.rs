//! The worker that runs as each rank, and what it shares with the driver.
//!
//! The worker knows nothing of plans. It runs [`script::Script`]s: calls, and the bytes to put
//! into buffers and to expect there. The `worker` feature builds it, and `mpi` links it against MPI.
//!
//! This crate is internal to layerfuzz and offers no stable Rust API.

pub mod board;
pub mod mirror;
pub mod protocol;
pub mod script;
pub mod shared_memory;
pub mod trace;
#[cfg(feature = "worker")]
pub mod worker;

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

/// A library that makes ranks give up the CPU when idle, for programs other than the worker.
pub const YIELD_SOURCE: &str = include_str!("worker/c/yield.c");

/// Where a build without MPI takes its library's C file from. See `worker/runtime/sibling.rs`.
pub const SIBLING_SOURCE_PATH: &str = "src/worker/c/sibling.c";

/// The files of a package that builds the worker, by their paths in it.
pub fn worker_source() -> Vec<(PathBuf, &'static [u8])> {
    static SOURCE: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/src");
    let mut files: Vec<(PathBuf, &[u8])> = vec![
        ("Cargo.toml".into(), include_bytes!("../worker.toml")),
        ("Cargo.lock".into(), include_bytes!("../worker.lock")),
        ("worker.toml".into(), b""),
        ("worker.lock".into(), b""),
        ("build.rs".into(), include_bytes!("../build.rs")),
    ];
    let mut folders = vec![&SOURCE];
    while let Some(folder) = folders.pop() {
        let sources = folder.files();
        files.extend(sources.map(|file| (Path::new("src").join(file.path()), file.contents())));
        folders.extend(folder.dirs());
    }
    files
}
