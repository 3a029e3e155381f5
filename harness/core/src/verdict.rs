//! What running one case on one target showed.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::StackTrace;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Fail(Box<Failure>),
    /// A refusal, an exhausted resource or a missing tool, with the reason. Never a finding.
    Inconclusive(String),
}

impl Verdict {
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Fail(failure) => Some(failure),
            Self::Pass | Self::Inconclusive(_) => None,
        }
    }

    /// The failure's summary, or the reason for having no verdict.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Pass => None,
            Self::Fail(failure) => Some(&failure.summary),
            Self::Inconclusive(reason) => Some(reason),
        }
    }
}

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Self {
        Self::Fail(Box::new(failure))
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Symptom {
    WrongResult,
    Overwrite,
    EarlyBarrier,
    Hang,
    Crash,
    Error,
    InvalidOutput,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub symptom: Symptom,
    /// Distinguishes this failure from others with the same symptom, and stays the same under
    /// shrinking: the MPI call, or a compiler's error without its names and numbers.
    pub site: String,
    /// One sentence for people, which names the step and the ranks where there are any.
    pub summary: String,
    /// The failing step of a plan or observation of a program, counted from 0.
    pub step: Option<usize>,
    pub mismatches: Vec<Mismatch>,
    /// The state of each rank at the failure. Empty outside the MPI campaign.
    pub ranks: Vec<RankState>,
    /// What the target printed, such as a diagnostic or a backtrace.
    pub output: String,
    /// A digest of the stack that crashed, or that allocated an overrun block. Failures that have
    /// the same one are the same fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack_digest: Option<String>,
    /// A finding stores them in its explanation.
    #[serde(skip)]
    pub stack_traces: Vec<StackTrace>,
}

impl Failure {
    pub fn new(symptom: Symptom, site: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            symptom,
            site: site.into(),
            summary: summary.into(),
            step: None,
            mismatches: Vec::new(),
            ranks: Vec::new(),
            output: String::new(),
            stack_digest: None,
            stack_traces: Vec::new(),
        }
    }

    /// Whether `other` counts as the same failure. Shrinking requires this, so that it does not end
    /// at a different bug.
    pub fn is_like(&self, other: &Self) -> bool {
        self.symptom == other.symptom && self.site == other.site
    }
}

/// Expected against actual, at one place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// Such as `rank 1, receive buffer, bytes 4096..8192` or `value 3`.
    pub place: String,
    pub expected: String,
    pub actual: String,
    /// Such as the distance in ULPs. May be empty.
    pub remark: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankState {
    pub rank: usize,
    /// The step that the rank was in. `None` once it had finished the plan.
    pub step: Option<usize>,
    /// Such as `inside MPI_Barrier`, `killed by SIGSEGV` or `finished`.
    pub state: String,
}
