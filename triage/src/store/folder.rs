//! The store: an output folder that one process at a time adds to.
//!
//! Every file is replaced in one step, and a finding's files are written before the report that
//! names them. So the folder opens after a kill at any moment, with all that was announced.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use layerfuzz_core::{Case, digest};

use crate::diagnose::confirm::Failing;
use crate::files::{Durability, write_atomically, write_file};
use crate::render;
use crate::report::comparison::{Comparison, ON_BOTH, OnBoth};
use crate::report::finding::Finding;
use crate::report::schema::{FILE_NAME, RECORDED, Report, SetAside};

pub struct Store {
    pub report: Report,
    pub(crate) folder: PathBuf,
    _lock: File,
}

impl Store {
    /// Opens a folder, or creates it. A new one gets no report yet, because an empty report would
    /// look like a run with no findings.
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
        let exists = folder.join(FILE_NAME).exists();
        let report = if exists { Report::read(folder)? } else { Report::default() };
        Ok(Self { report, folder: folder.to_owned(), _lock: lock })
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        self.report.refresh();
        let json = serde_json::to_string_pretty(&self.report)? + "\n";
        write_atomically(&self.folder.join(FILE_NAME), &json)
    }

    /// Saves the report, and all that is made from it.
    pub fn publish(&mut self) -> Result<()> {
        self.save()?;
        let notices = render::write_all(&self.folder, &self.report)?;
        self.report.notices.extend(notices);
        Ok(())
    }

    /// Adds a finding, or replaces the one with its id. The caller saves the report.
    pub(crate) fn put(&mut self, mut finding: Finding) -> Result<()> {
        if let Some(old) = self.report.finding(&finding.id) {
            finding.inherit_from(old);
        }
        self.write_files(&finding, Durability::Machine)?;
        let id = finding.id.clone();
        self.report.findings.retain(|old| old.id != id);
        self.report.findings.push(finding);
        self.report.refresh();
        let notice = render::write_issue(&self.folder, &self.report, &id)?;
        self.report.notices.extend(notice);
        Ok(())
    }

    pub(crate) fn write_files(&self, finding: &Finding, durability: Durability) -> Result<()> {
        let mut files = finding.files();
        files.try_for_each(|(path, text)| write_file(&self.folder.join(path), text, durability))
    }

    /// Records that the user's file `input` led to this finding. The caller saves the report.
    pub(crate) fn add_input(&mut self, id: &str, input: &str) {
        if let Some(finding) = self.report.finding_mut(id)
            && !finding.inputs.iter().any(|old| old == input)
        {
            finding.inputs.push(input.to_owned());
        }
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

    /// Counts a failure that both versions of a comparison have, and keeps the first of each kind.
    pub(crate) fn add_on_both<C: Case>(
        &mut self,
        Failing { case, failure }: &Failing<C>,
    ) -> Result<()> {
        let Some(Comparison { on_both, .. }) = &mut self.report.comparison else { return Ok(()) };
        let (place, symptom) = (case.bucket(failure), failure.symptom);
        if let Some(old) =
            on_both.iter_mut().find(|old| (&old.place, old.symptom) == (&place, symptom))
        {
            old.failures += 1;
            return Ok(());
        }
        let path = aside_path(ON_BOTH, "", case);
        write_file(&self.folder.join(&path), &case.to_string(), Durability::Process)?;
        on_both.push(OnBoth { place, symptom, failures: 1, case: path });
        Ok(())
    }

    /// Writes a recorded case, and gives its path in the folder.
    pub(crate) fn add_recorded<C: Case>(&self, case: &C) -> Result<String> {
        let path = aside_path(RECORDED, "", case);
        write_file(&self.folder.join(&path), &case.to_string(), Durability::Process).map(|()| path)
    }

    /// Removes a case from the list of untriaged ones. Its file stays, since it may be an operand
    /// of the running command.
    pub(crate) fn remove_untriaged<C: Case>(&mut self, target: &str, case: &C) {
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
