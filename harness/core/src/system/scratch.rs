//! Scratch folders under `TMPDIR`, with errors that say what is wrong with it.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
pub use tempfile::TempDir;

/// With less free space than this, a tool that fails has more likely hit a full disk than a bug.
const MIN_FREE_BYTES: u64 = 2 << 20;

/// How the names of this process's folders start. A process id could recur in another container.
static PREFIX: LazyLock<String> = LazyLock::new(|| {
    format!("layerfuzz-{}", String::from_iter((0..8).map(|_| fastrand::alphanumeric())))
});

/// Removed when it is dropped.
pub fn folder() -> Result<TempDir> {
    folder_in(&std::env::temp_dir()).with_context(advice)
}

pub fn folder_in(parent: &Path) -> Result<TempDir> {
    super::janitor::watch(&std::path::absolute(parent.join(&*PREFIX))?);
    // A socket's path has little room.
    let folder = tempfile::Builder::new().prefix(&*PREFIX).rand_bytes(3).tempdir_in(parent)?;
    ensure!(
        free_bytes(parent).is_none_or(|free| free >= MIN_FREE_BYTES),
        "No space left on device"
    );
    Ok(folder)
}

/// A scratch folder from which programs can be run.
pub fn folder_for_programs() -> Result<TempDir> {
    let folder = folder()?;
    let flags = statvfs(folder.path())?.f_flag;
    ensure!(!flags.contains(StatVfsMountFlags::NOEXEC), "{}: it is mounted noexec", advice());
    Ok(folder)
}

/// The context for an error in a scratch folder.
pub fn advice() -> String {
    format!("cannot use {} for scratch files (set TMPDIR)", std::env::temp_dir().display())
}

/// `None` if the file system reports no size.
pub fn free_bytes(path: &Path) -> Option<u64> {
    let disk = statvfs(path).ok().filter(|disk| disk.f_blocks > 0)?;
    Some(disk.f_bavail * disk.f_frsize)
}
