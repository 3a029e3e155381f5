//! The store: an output folder that one process at a time adds to.
//!
//! Every file is replaced in one step, and a finding's files are written before the report that
//! names them. So the folder opens after a kill at any moment, with all that was announced.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use layerfuzz_core::{Case, digest};

use crate::report::{self, SetAside};
use crate::{Failing, Finding, Report, render};

pub struct Store {
    pub report: Report,
    pub(crate) folder: PathBuf,
    _lock: File,
}

impl Store {
    /// Opens a folder, or makes it. A new one gets no report yet, since an empty one reads as a pass.
    pub fn open(folder: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::create(folder.join(".lock")))
            .with_context(|| format!("cannot write to the output folder {}", folder.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another layerfuzz is using {}; give each its own --out, and merge them afterwards",
                folder.display()
            ),
            // Some cluster file systems have no locks, and that should not stop a run.
            Err(TryLockError::Error(_)) | Ok(()) => {}
        }
        let exists = folder.join(report::FILE_NAME).exists();
        let report = if exists { Report::read(folder)? } else { Report::default() };
        Ok(Self { report, folder: folder.to_owned(), _lock: lock })
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        self.report.sort();
        let json = serde_json::to_string_pretty(&self.report)? + "\n";
        write_atomically(&self.folder.join(report::FILE_NAME), &json)
    }

    /// Saves the report, and all that is made from it.
    pub fn publish(&mut self) -> Result<()> {
        self.save()?;
        let notices = render::write_all(&self.folder, &self.report)?;
        self.report.notices.extend(notices);
        Ok(())
    }

    /// Takes in a finding, or the better account of the one with its id. The report is not yet saved.
    pub(crate) fn put(&mut self, mut finding: Finding) -> Result<()> {
        if let Some(old) = self.report.finding(&finding.id) {
            finding.succeed(old);
        }
        self.write_files(&finding, Durability::Machine)?;
        let notice = render::write_issue(&self.folder, &self.report, &finding)?;
        self.report.notices.extend(notice);
        self.report.findings.retain(|old| old.id != finding.id);
        self.report.findings.push(finding);
        self.report.mark_accepted();
        Ok(())
    }

    pub(crate) fn write_files(&self, finding: &Finding, durability: Durability) -> Result<()> {
        let mut files = finding.files();
        files.try_for_each(|(path, text)| write_file(&self.folder.join(path), text, durability))
    }

    pub(crate) fn count_repeat(&mut self, id: &str) {
        if let Some(finding) = self.report.finding_mut(id) {
            finding.repeats += 1;
        }
        let known = self.report.known.iter_mut().filter(|known| known.entry.id == id);
        known.for_each(|known| known.repeats += 1);
    }

    pub(crate) fn add_unreproduced<C: Case>(&mut self, on: &str, it: &Failing<C>) -> Result<()> {
        let entry = self.set_aside("unreproduced", on, it)?;
        self.report.unreproduced.retain(|old| old.case != entry.case);
        self.report.unreproduced.push(entry);
        Ok(())
    }

    /// Keeps the first of each kind, so that the list does not grow with every run.
    pub(crate) fn add_untriaged<C: Case>(&mut self, on: &str, it: &Failing<C>) -> Result<()> {
        let alike = |old: &SetAside| old.target == on && old.failure.is_like(&it.failure);
        if !self.report.untriaged.iter().any(alike) {
            let entry = self.set_aside("untriaged", on, it)?;
            self.report.untriaged.push(entry);
        }
        Ok(())
    }

    /// Strikes a case from the untriaged ones. Its file stays, since the user may have named it.
    pub(crate) fn take_up<C: Case>(&mut self, target: &str, case: &C) {
        let path = aside_path("untriaged", target, case);
        self.report.untriaged.retain(|entry| entry.case != path);
    }

    fn set_aside<C: Case>(&self, folder: &str, target: &str, it: &Failing<C>) -> Result<SetAside> {
        let case = aside_path(folder, target, &it.case);
        write_atomically(&self.folder.join(&case), &it.case.to_string())?;
        let failure = it.failure.clone();
        Ok(SetAside { campaign: C::CAMPAIGN, target: target.to_owned(), case, failure })
    }
}

fn aside_path<C: Case>(folder: &str, target: &str, case: &C) -> String {
    format!("{folder}/{}.{}", digest(format!("{target}\n{case}")), C::EXTENSION)
}

/// What a file must outlive.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    Process,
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
        let path = behind_links(path)?;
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

/// The file that a path leads to, which need not exist yet. Renaming onto a link would replace it.
fn behind_links(path: &Path) -> std::io::Result<PathBuf> {
    match (fs::canonicalize(path), fs::read_link(path)) {
        (Err(error), Ok(target)) if error.kind() == ErrorKind::NotFound => {
            behind_links(&path.with_file_name(target))
        }
        (Err(error), _) if error.kind() == ErrorKind::NotFound => std::path::absolute(path),
        (resolved, _) => resolved,
    }
}
