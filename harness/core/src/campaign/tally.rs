//! The statistics of one target, as `report.json` stores them.

use serde::{Deserialize, Serialize};

use crate::verdict::Verdict;

/// Counts for one target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub cases: u64,
    /// MPI calls on one rank, or float operations.
    pub calls: u64,
    /// Time spent running cases.
    pub seconds: f64,
    /// Cases with no verdict, refusals included.
    pub inconclusive: u64,
    /// The reason given for the first inconclusive case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inconclusive_reason: Option<String>,
    /// Steps or expressions generated, and how many of them were left out for a known trigger.
    pub steps: u64,
    pub steps_avoided: u64,
    /// Distinct edges of an instrumented target.
    pub edges: u64,
    /// Starts of MPI ranks, how many of them failed, and why the first did.
    pub launches: u64,
    pub failed_launches: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_launch_reason: Option<String>,
}

impl Tally {
    pub fn count(&mut self, verdict: &Verdict) {
        self.cases += 1;
        if let Verdict::Inconclusive(reason) = verdict {
            self.inconclusive += 1;
            self.inconclusive_reason.get_or_insert_with(|| reason.clone());
        }
    }
}

impl std::ops::AddAssign<&Self> for Tally {
    fn add_assign(&mut self, other: &Self) {
        self.cases += other.cases;
        self.calls += other.calls;
        self.seconds += other.seconds;
        self.inconclusive += other.inconclusive;
        if self.inconclusive_reason.is_none() {
            self.inconclusive_reason.clone_from(&other.inconclusive_reason);
        }
        self.steps += other.steps;
        self.steps_avoided += other.steps_avoided;
        self.edges += other.edges;
        self.launches += other.launches;
        self.failed_launches += other.failed_launches;
        if self.failed_launch_reason.is_none() {
            self.failed_launch_reason.clone_from(&other.failed_launch_reason);
        }
    }
}
