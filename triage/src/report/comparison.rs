//! The result of comparing two versions of a tool.

use layerfuzz_core::Symptom;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::finding::Finding;
use super::schema::Report;

/// The folder for the cases of [`OnBoth`].
pub(crate) const ON_BOTH: &str = "on-both";

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Change {
    Worse,
    Fixed,
    Same,
    /// A version gave no verdict, the failure was too rare to tell, or time ran out.
    Unjudged,
    /// It comes from an earlier run, and both versions pass.
    Neither,
}

/// Each list has the ids of findings, the gravest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub old: String,
    pub new: String,
    pub worse: Vec<String>,
    pub fixed: Vec<String>,
    pub same: Vec<String>,
    pub unjudged: Vec<String>,
    pub on_both: Vec<OnBoth>,
}

/// Failures of one kind that both versions have. They are not triaged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnBoth {
    /// Such as a function and its algorithm.
    pub place: String,
    pub symptom: Symptom,
    pub failures: u64,
    /// The path of the first.
    pub case: String,
}

impl Comparison {
    pub(super) fn list(&mut self, findings: &[Finding]) {
        let ids = |change| {
            findings.iter().filter(|it| it.change == Some(change)).map(|it| it.id.clone()).collect()
        };
        [self.worse, self.fixed, self.same, self.unjudged] =
            [Change::Worse, Change::Fixed, Change::Same, Change::Unjudged].map(ids);
    }
}

impl Report {
    /// Every finding that is already here has yet to be judged.
    pub fn begin_comparison(&mut self, [old, new]: [String; 2]) {
        self.comparison = Some(Comparison { old, new, ..Comparison::default() });
        self.set_changes(Some(Change::Unjudged), Some("There was no time to run it."));
    }

    pub fn end_comparison(&mut self) {
        if self.comparison.take().is_some() {
            self.set_changes(None, None);
        }
    }

    fn set_changes(&mut self, change: Option<Change>, reason: Option<&str>) {
        for finding in &mut self.findings {
            (finding.change, finding.change_reason) = (change, reason.map(str::to_owned));
        }
        self.refresh();
    }
}
