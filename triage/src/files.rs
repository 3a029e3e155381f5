//! Atomic file writes: a reader sees the old text or the new one, even after a kill.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// What a written file must survive.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// A kill of this process.
    Process,
    /// A power cut too, at the cost of an `fsync`.
    Machine,
}

pub(crate) fn write_atomically(path: &Path, text: &str) -> Result<()> {
    write_file(path, text, Durability::Machine)
}

pub(crate) fn write_file(path: &Path, text: &str, durability: Durability) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let write = || -> std::io::Result<()> {
        let path = resolve_links(path)?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let ordinary = Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(ordinary).tempfile_in(folder)?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        if durability == Durability::Machine {
            file.as_file().sync_all()?;
        }
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Follows symbolic links to the real file, which need not exist yet. Renaming onto a link would
/// replace the link.
fn resolve_links(path: &Path) -> std::io::Result<PathBuf> {
    match (fs::canonicalize(path), fs::read_link(path)) {
        (Err(error), Ok(target)) if error.kind() == ErrorKind::NotFound => {
            resolve_links(&path.with_file_name(target))
        }
        (Err(error), _) if error.kind() == ErrorKind::NotFound => std::path::absolute(path),
        (resolved, _) => resolved,
    }
}
