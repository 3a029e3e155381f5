//! The layout of `report.json`, from which every other report is made.
//!
//! Old reports must keep opening, so a field that is added here needs a default.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use layerfuzz_core::{CampaignKind, CoverageTable, Failure, Recording, Tally};
use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::comparison::{Comparison, ON_BOTH};
use super::finding::{Finding, file_name};
use super::known::Known;

pub(crate) const RECORDED: &str = "recorded";
pub(crate) const FILE_NAME: &str = "report.json";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    format: Format,
    pub runs: Vec<TargetStats>,
    /// In order of priority. Derived from the findings, also when a report is read.
    #[serde(skip_deserializing)]
    pub causes: Vec<Cause>,
    pub findings: Vec<Finding>,
    /// Present while the latest run in the folder is a comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// The latest of each program on each target.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recordings: Vec<Recording>,
    /// The entries of the latest `--known`.
    pub known: Vec<Known>,
    /// Failures that did not recur in fresh processes.
    pub unreproduced: Vec<SetAside>,
    /// Failures for which no time was left, one of each kind.
    pub untriaged: Vec<SetAside>,
    pub invocations: Vec<Invocation>,
    pub coverage: Vec<CoverageTable>,
    /// Messages for the user about files that this command moved or could not restore.
    #[serde(skip)]
    pub notices: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Format(u32);

impl Default for Format {
    fn default() -> Self {
        Self(FORMAT)
    }
}

/// What one invocation ran on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetStats {
    pub campaign: CampaignKind,
    pub target: String,
    #[serde(flatten)]
    pub tally: Tally,
    pub invocation: String,
}

/// One start of the program that added to the folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invocation {
    pub id: String,
    pub version: String,
    pub command: String,
    /// The system and the processor.
    pub machine: String,
    pub seed: u64,
    pub started: String,
    pub seconds: f64,
    pub exploring_seconds: f64,
    pub triage_seconds: f64,
    pub interrupted: bool,
    pub left_out: Vec<String>,
}

/// A failure that did not become a finding. Its case is saved for a later `layerfuzz triage`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetAside {
    pub campaign: CampaignKind,
    pub target: String,
    pub case: String,
    pub failure: Failure,
}

impl Report {
    /// Reads a report, given its file or its folder.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { &path.join(FILE_NAME) } else { path };
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&bytes).with_context(|| format!("{} is not a usable report", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Header { format } = serde_json::from_slice(bytes)?;
        ensure!(format == FORMAT, "it has format {format}, and this layerfuzz reads {FORMAT}");
        let mut report: Self = serde_json::from_slice(bytes)?;
        report.check()?;
        report.derive_causes();
        Ok(report)
    }

    /// Refuses paths outside the output folder, since a report can come from another machine.
    fn check(&mut self) -> Result<()> {
        if let Some(id) = self.findings.iter().map(|finding| &finding.id).duplicates().next() {
            bail!("two findings have the id `{id}`");
        }
        for finding in &mut self.findings {
            let id = &finding.id;
            ensure!(!id.is_empty() && id.chars().all(char::is_alphanumeric), "`{id}` is no id");
            let folder = finding.path("");
            for path in finding.paths_mut() {
                ensure!(*path == folder.clone() + file_name(path), "{path} is not in {folder}");
            }
        }
        for (folder, list) in [("unreproduced", &self.unreproduced), ("untriaged", &self.untriaged)]
        {
            for SetAside { case, .. } in list {
                let inside = *case == format!("{folder}/{}", file_name(case));
                ensure!(inside, "{case} is not in {folder}/");
            }
        }
        let on_both =
            self.comparison.iter().flat_map(|it| &it.on_both).map(|it| (ON_BOTH, &it.case));
        let recorded = self.recordings.iter().flat_map(|it| &it.cases).map(|case| (RECORDED, case));
        for (folder, case) in on_both.chain(recorded) {
            ensure!(*case == format!("{folder}/{}", file_name(case)), "{case} is not in {folder}/");
        }
        let accepted = self.findings.iter().filter_map(|finding| finding.accepted.as_ref());
        let known = self.known.iter().map(|known| &known.entry.acceptance);
        accepted.chain(known).try_for_each(|acceptance| acceptance.check())
    }

    pub fn finding(&self, id: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == id)
    }

    pub(crate) fn finding_mut(&mut self, id: &str) -> Option<&mut Finding> {
        self.findings.iter_mut().find(|finding| finding.id == id)
    }

    pub fn open_findings(&self) -> usize {
        self.findings.iter().filter(|finding| finding.is_open()).count()
    }

    /// The statistics of each target, summed over all invocations or over the one with this id.
    pub fn totals(&self, invocation: Option<&str>) -> Vec<TargetStats> {
        let mut totals = Vec::<TargetStats>::new();
        for run in self.runs.iter().filter(|run| invocation.is_none_or(|id| id == run.invocation)) {
            match totals.iter_mut().find(|total| total.target == run.target) {
                Some(total) => total.tally += &run.tally,
                None => totals.push(run.clone()),
            }
        }
        totals
    }

    pub(crate) fn add_coverage(&mut self, tables: Vec<CoverageTable>, add: fn(u64, u64) -> u64) {
        for table in tables {
            let same = |ours: &&mut CoverageTable| {
                (&ours.target, &ours.title) == (&table.target, &table.title)
            };
            let Some(ours) = self.coverage.iter_mut().find(same) else {
                self.coverage.push(table);
                continue;
            };
            for (name, columns) in table.rows {
                let row = ours.rows.entry(name).or_default();
                for (column, count) in columns {
                    let total = row.entry(column).or_default();
                    *total = add(*total, count);
                }
            }
        }
    }

    /// It replaces an earlier one of the same command on the same target.
    pub(crate) fn add_recording(&mut self, new: Recording) {
        self.recordings.retain(|old| (&old.command, &old.target) != (&new.command, &new.target));
        self.recordings.push(new);
    }

    /// What the invocations left out, each once.
    pub(crate) fn left_out(&self) -> Vec<&String> {
        self.invocations.iter().flat_map(|invocation| &invocation.left_out).unique().collect()
    }
}
