//! A campaign: the targets of one kind of case, and all that can be done with them.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{Case, CoverageKey, Failure, Investigation, Outcome, Trigger, Verdict};

/// An index into [`Campaign::targets`].
pub type TargetId = usize;

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Starts with the tool and its version: `openmpi-5.0.11`, `gcc-12.2.0 -O2`.
    pub name: String,
    /// The user named this target, so a run with no conclusive verdict from it is an error.
    pub requested: bool,
}

/// Whether a case may run in processes that earlier cases have used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Fresh,
    /// Quicker, for the candidates of a search whose result is then confirmed afresh.
    Warm,
}

/// An `Err` from any method is a broken set-up. What a target does to a case is a [`Verdict`].
pub trait Campaign {
    type Case: Case;

    fn targets(&self) -> &[Target];

    /// The layers that every case runs through on this target, named as [`Self::investigate`] names
    /// them. It spares triage a second investigation on targets that share the layer at fault.
    fn stack(&self, _target: TargetId) -> Vec<crate::StackLayer> {
        Vec::new()
    }

    /// What is not being tested and why, a sentence each.
    fn left_out(&self) -> Vec<String>;

    /// What looks mistyped in a valid case, now that the targets are known.
    fn typo_in(&self, _case: &Self::Case) -> Option<String> {
        None
    }

    /// Generates and runs cases until the round is over or some fail. One seed gives one sequence.
    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Self::Case>>;

    /// Takes up the corpus that earlier runs left, before any exploring.
    fn resume(&mut self, _corpus: Vec<Self::Case>) {}

    /// All that each case reaches, inside the targets too if they tell.
    fn measure(&mut self, cases: &[Self::Case]) -> Result<Vec<Vec<CoverageKey>>> {
        Ok(cases.iter().map(Case::coverage_keys).collect())
    }

    /// What the latest [`Self::run`] reached inside an instrumented target.
    fn take_edges(&mut self) -> Vec<CoverageKey> {
        Vec::new()
    }

    fn run(&mut self, target: TargetId, case: &Self::Case, start: Start) -> Result<Verdict>;

    /// The first of `candidates` that fails like `failure`. A campaign may try many at once.
    fn first_failing(
        &mut self,
        target: TargetId,
        candidates: &[Self::Case],
        failure: &Failure,
        start: Start,
    ) -> Result<Option<(usize, Failure)>> {
        for (index, candidate) in candidates.iter().enumerate() {
            if let Verdict::Fail(found) = self.run(target, candidate, start)?
                && failure.is_like(&found)
            {
                return Ok(Some((index, *found)));
            }
        }
        Ok(None)
    }

    /// How many candidates [`Self::first_failing`] tries for about the price of one.
    fn batch_size(&self, _target: TargetId) -> usize {
        1
    }

    /// Changes one layer at a time under a minimal failing case. An experiment passes only if it
    /// passes `repeats` times. Past `deadline`, it skips the experiments that are left.
    fn investigate(
        &mut self,
        target: TargetId,
        case: &Self::Case,
        failure: &Failure,
        repeats: usize,
        deadline: Instant,
    ) -> Result<Investigation>;

    /// Writes a stand-alone reproducer for the layer at fault, then builds and runs it.
    fn reproducer(
        &mut self,
        target: TargetId,
        case: &Self::Case,
        failure: &Failure,
        culprit: crate::Layer,
        passes_on: &[String],
    ) -> Result<Reproducer>;

    /// Says which fault a suspect turned out to be, by its triggers. They may not cover the suspect
    /// itself, and the campaign can then steer around that way in as well.
    fn note_triggers(&mut self, _suspect: &Suspect<Self::Case>, _triggers: &[Trigger]) {}

    /// What [`Self::explore`] has exercised so far.
    fn coverage(&self) -> Vec<CoverageTable>;

    /// Lets go of the cores and of all processes, while another campaign runs or at the end.
    /// Shutting down can itself fail a case.
    fn suspend(&mut self) -> Result<Vec<Suspect<Self::Case>>> {
        Ok(Vec::new())
    }
}

pub struct Round<'a> {
    pub deadline: Instant,
    /// The most cases to generate.
    pub cases: u64,
    pub avoid: &'a [Avoid],
}

/// A triaged trigger to steer around on one target, apart from a recheck now and then.
#[derive(Clone, Debug)]
pub struct Avoid {
    pub target: TargetId,
    pub trigger: Trigger,
}

pub struct Exploration<C> {
    /// How many cases were generated, which counts against [`Round::cases`].
    pub generated: u64,
    /// One for each target.
    pub tallies: Vec<Tally>,
    pub suspects: Vec<Suspect<C>>,
    /// Cases that reached something new, for the corpus.
    pub interesting: Vec<C>,
}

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
    /// Why the first of them had none.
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

/// A failure that has not been triaged.
pub struct Suspect<C> {
    pub target: TargetId,
    pub case: C,
    pub failure: Failure,
    /// The cases that the same processes ran before, oldest first.
    pub history: Vec<C>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reproducer {
    /// Such as `repro.c`.
    pub file_name: String,
    pub source: String,
    /// Shell commands that build and run it, in the folder that holds it.
    pub commands: Vec<String>,
    pub ranks: Option<usize>,
    /// What the commands set in the environment.
    pub env: BTreeMap<String, String>,
    /// What happened when it ran, by target name. It is proven if it failed on the finding's.
    pub checked: Vec<(String, Outcome)>,
}

/// Counts of what ran. Tables with one target and title add up across runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CoverageTable {
    /// A target's name, or empty where the table holds for the whole campaign.
    pub target: String,
    pub title: String,
    /// By row and then by column. A row with no counts names something that was never reached.
    pub rows: BTreeMap<String, BTreeMap<String, u64>>,
}
