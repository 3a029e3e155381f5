//! A finding: one fault, in one implementation and one layer, as `report.json` holds it.
//!
//! Old reports must keep opening, so a field that is added here needs a default.

use std::collections::BTreeMap;

use layerfuzz_core::{
    CampaignKind, Evidence, Explanation, Failure, Layer, Outcome, StackLayer, Symptom,
};
use serde::{Deserialize, Serialize};

use super::acceptance::Acceptance;
use super::comparison::Change;
use super::signature::Signature;
use crate::diagnose::attribute::Confidence;
use crate::diagnose::confirm::FailureRate;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    /// The id of its cause.
    #[serde(default)]
    pub cause: String,
    pub campaign: CampaignKind,
    /// No other finding of the report has the same.
    pub title: String,
    /// The title as the campaign gave it, if words had to be added to make it distinct.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_title: Option<String>,
    /// The files given to `triage` that led to it, as the user named them.
    #[serde(default)]
    pub inputs: Vec<String>,
    pub symptom: Symptom,
    pub layer: Layer,
    pub component: String,
    pub confidence: Confidence,
    pub fails_on: Vec<String>,
    pub passes_on: Vec<String>,
    pub related: Vec<String>,
    pub operations: Vec<String>,
    pub size: Size,
    pub reproduces: FailureRate,
    pub case: String,
    /// The path of the stand-alone program, if it was run and failed on the target.
    pub reproducer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<usize>,
    pub env: BTreeMap<String, String>,
    pub evidence: Vec<Evidence>,
    pub conclusion: String,
    /// Whose code is at fault.
    pub implementation: String,
    /// The targets of `fails_on` that are known to run the code at fault.
    pub attributed_on: Vec<String>,
    pub no_longer_reproduces_on: Vec<String>,
    pub default_settings: bool,
    pub targets_agree_against_model: bool,
    /// False if time ran out first. A later run in the same folder continues the minimization.
    pub fully_minimized: bool,
    pub accepted: Option<Acceptance>,
    /// In a comparison of two versions, how it differs between them, and a sentence on that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_reason: Option<String>,
    /// How many later failures matched this finding.
    pub repeats: u64,
    pub found: Found,
    pub stack: Vec<StackLayer>,
    pub failure: Failure,
    pub case_text: String,
    pub timeline: Vec<TimelineStep>,
    pub stand_alone: StandAlone,
    /// One for each minimal case that has joined this finding.
    pub signatures: Vec<Signature>,
    #[serde(flatten)]
    pub explanation: Explanation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub original: usize,
    pub minimized: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    /// The id of the invocation that found it.
    pub invocation: String,
    /// From the start of that invocation to the end of this finding's experiments.
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimelineStep {
    pub text: String,
    pub ranks: Vec<usize>,
}

/// The attempt at a program that shows the fault without layerfuzz.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StandAlone {
    /// Written whether or not it failed when it was run.
    pub file: Option<String>,
    /// The file's text as it was written, from which a deleted file is restored.
    pub source: Option<String>,
    pub lines: usize,
    pub commands: Vec<String>,
    pub checked: BTreeMap<String, Outcome>,
    /// The mismatches that it printed, if its data is not that of the case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// Why there is no file.
    pub error: Option<String>,
}

impl Finding {
    /// Whether it is neither accepted nor fixed. In a comparison, it must also have got worse.
    pub fn is_open(&self) -> bool {
        self.accepted.is_none()
            && !self.is_gone()
            && self.change.is_none_or(|it| it == Change::Worse)
    }

    /// Whether it no longer reproduces on any target that it was attributed on.
    pub fn is_gone(&self) -> bool {
        !self.no_longer_reproduces_on.is_empty()
            && self.attributed_on.iter().all(|target| self.no_longer_reproduces_on.contains(target))
    }

    pub(crate) fn plain_title(&self) -> &str {
        self.plain_title.as_ref().unwrap_or(&self.title)
    }

    /// Sets the title, and remembers the plain one.
    pub(crate) fn retitle(&mut self, title: String) {
        self.plain_title = Some(self.plain_title().to_owned()).filter(|plain| *plain != title);
        self.title = title;
    }

    /// The path of one of its files, relative to the output folder.
    pub fn path(&self, file_name: &str) -> String {
        format!("findings/{}/{file_name}", self.id)
    }

    /// The path and text of each file that can be restored from the report.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&String, &String)> {
        let program = self.stand_alone.file.as_ref().zip(self.stand_alone.source.as_ref());
        [(&self.case, &self.case_text)].into_iter().chain(program)
    }

    /// The paths of the files that hold its case and its stand-alone program.
    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [Some(&mut self.case), self.reproducer.as_mut(), self.stand_alone.file.as_mut()]
            .into_iter()
            .flatten()
    }

    /// Sets the id, and updates the paths that contain it.
    pub(crate) fn rename(&mut self, id: String) {
        self.id = id;
        let folder = self.path("");
        for path in self.paths_mut() {
            *path = format!("{folder}{}", file_name(path));
        }
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
