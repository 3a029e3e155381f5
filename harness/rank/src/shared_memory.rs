//! The files that a library keeps in `/dev/shm`, and leaves behind when its ranks are killed.

use std::path::{Path, PathBuf};

pub const FOLDER: &str = "/dev/shm";

/// `process` is a folder in `/proc`.
pub fn files_of(process: impl std::fmt::Display) -> Vec<PathBuf> {
    files_in(&std::fs::read_to_string(format!("/proc/{process}/maps")).unwrap_or_default())
}

/// Only what is mapped for sharing, since a user may keep programs and libraries there too.
pub fn files_in(maps: &str) -> Vec<PathBuf> {
    let shared = maps.lines().filter(|line| line.contains(" rw-s "));
    let paths = shared.filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    paths.filter(|path| path.parent() == Some(Path::new(FOLDER))).map(Path::to_owned).collect()
}
