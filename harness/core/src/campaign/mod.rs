//! The `Campaign` trait: generates one kind of case, runs it on targets, and investigates failures.

pub mod evidence;
pub mod explanation;
pub mod layer;
pub mod recording;
pub mod tally;

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::evidence::{Investigation, Outcome, StackLayer};
use self::explanation::Explanation;
use self::layer::Layer;
use self::tally::Tally;
use crate::case::trigger::Trigger;
use crate::case::{Case, CoverageKey};
use crate::verdict::{Failure, Symptom, Verdict};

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
    /// Fresh, and a target that could be merely slow gets many times as long before it has hung.
    Patient,
    /// Reuses running processes, which is quicker. The minimizer runs its candidates so, and checks
    /// only its result in fresh processes.
    Warm,
}

/// An `Err` from any method means that the set-up is broken. A target that fails a case is not an
/// error, but a [`Verdict`].
pub trait Campaign {
    type Case: Case;

    fn targets(&self) -> &[Target];

    /// The layers that every case runs through on this target, named as [`Self::investigate`] names
    /// them. With it, triage need not investigate again on targets that share the faulty layer.
    fn stack(&self, _target: TargetId) -> Vec<StackLayer> {
        Vec::new()
    }

    /// One sentence for each thing that is not being tested, with the reason.
    fn left_out(&self) -> Vec<String>;

    /// Describes a likely typo in a valid case, such as a setting that none of the targets has.
    fn typo_in(&self, _case: &Self::Case) -> Option<String> {
        None
    }

    /// A case that the user gave, with the settings that the command line forces.
    fn with_forced_settings(&self, case: Self::Case) -> Self::Case {
        case
    }

    /// Whether `--only` and `--skip` let the search make a case like this one.
    fn is_selected(&self, _case: &Self::Case) -> bool {
        true
    }

    /// What a target's name says besides the tool that the user named, such as `-O2`. Targets of
    /// two versions are compared if this is the same.
    fn configuration(&self, _target: TargetId) -> String {
        String::new()
    }

    /// In a comparison of two versions, the target of the other one.
    fn counterpart(&self, _target: TargetId) -> Option<Counterpart> {
        None
    }

    /// Makes the search avoid a failure that will not be triaged, and so will get no trigger.
    /// Says whether it can.
    fn steer_around(&mut self, _target: TargetId, _case: &Self::Case, _failure: &Failure) -> bool {
        false
    }

    /// Generates and runs cases until the round is over or some fail. One seed gives one sequence.
    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Self::Case>>;

    /// Loads the corpus and the coverage of earlier runs. Called before any exploring.
    fn resume(&mut self, _corpus: Vec<Self::Case>, _coverage: &[CoverageTable]) {}

    /// The coverage of each case. It includes edges inside the targets if those are instrumented.
    fn measure(&mut self, cases: &[Self::Case]) -> Result<Vec<Vec<CoverageKey>>> {
        Ok(cases.iter().map(Case::coverage_keys).collect())
    }

    /// The edges that the latest [`Self::run`] covered inside an instrumented target.
    fn take_edges(&mut self) -> Vec<CoverageKey> {
        Vec::new()
    }

    fn run(&mut self, target: TargetId, case: &Self::Case, start: Start) -> Result<Verdict>;

    /// What the target printed in the latest [`Self::run`], if that is kept for a pass too.
    fn output(&self) -> Option<String> {
        None
    }

    /// Varies a minimal case within its trigger, and gives a variant that fails in fresh processes.
    fn fuzz_trigger(
        &mut self,
        _target: TargetId,
        _case: &Self::Case,
        _fault: &KnownFault<'_>,
    ) -> Result<Option<(Self::Case, Failure)>> {
        Ok(None)
    }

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

    /// How many candidates [`Self::first_failing`] can try in about the time of one.
    fn batch_size(&self, _target: TargetId) -> usize {
        1
    }

    /// Runs experiments on a minimal failing case, each of which changes one layer. An experiment
    /// counts as passing only after `repeats` passes. Those left at `deadline` are skipped.
    fn investigate(
        &mut self,
        target: TargetId,
        case: &Self::Case,
        failure: &Failure,
        repeats: usize,
        deadline: Instant,
    ) -> Result<Investigation>;

    /// Adds the places in the code of the layer at fault, where [`Self::investigate`] has not. A
    /// flaky case may need `repeats` runs to fail.
    fn locate(
        &mut self,
        _target: TargetId,
        _case: &Self::Case,
        _failure: &Failure,
        _culprit: Layer,
        _repeats: usize,
        _explanation: &mut Explanation,
    ) -> Result<()> {
        Ok(())
    }

    /// Writes a stand-alone reproducer for the layer at fault, then builds and runs it.
    fn reproducer(
        &mut self,
        target: TargetId,
        case: &Self::Case,
        failure: &Failure,
        culprit: Layer,
        passes_on: &[String],
    ) -> Result<Reproducer>;

    /// Tells the campaign the triggers of the finding that a suspect led to. Minimization can end
    /// at triggers that the suspect itself does not match, and the campaign can then avoid cases
    /// like the suspect as well.
    fn note_triggers(&mut self, _suspect: &Suspect<Self::Case>, _triggers: &[Trigger]) {}

    /// What [`Self::explore`] has exercised so far.
    fn coverage(&self) -> Vec<CoverageTable>;

    /// Ends all child processes, before another campaign runs or at the end. Returns the cases that
    /// failed while their processes shut down.
    fn suspend(&mut self) -> Result<Vec<Suspect<Self::Case>>> {
        Ok(Vec::new())
    }
}

/// The same configuration in the other version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counterpart {
    pub target: TargetId,
    pub is_newer: bool,
}

/// What is known of a fault that [`Campaign::fuzz_trigger`] looks for.
pub struct KnownFault<'a> {
    pub trigger: &'a Trigger,
    pub symptom: Symptom,
    /// As [`Failure::site`]. A file of known findings does not hold it.
    pub site: Option<&'a str>,
    /// Leaves out the other functions that the trigger names, which may have bugs of their own.
    pub keeps_to_its_functions: bool,
}

/// The limits of one call to [`Campaign::explore`].
pub struct Round<'a> {
    pub deadline: Instant,
    /// The most cases to generate.
    pub cases: u64,
    pub avoid: &'a [Avoid],
}

/// The trigger of a finding. Generated cases avoid it on this target, except for an occasional
/// recheck.
#[derive(Clone, Debug)]
pub struct Avoid {
    pub target: TargetId,
    pub trigger: Trigger,
}

/// The results of one call to [`Campaign::explore`].
pub struct Exploration<C> {
    /// How many cases were generated, which counts against [`Round::cases`].
    pub generated: u64,
    /// One for each target.
    pub tallies: Vec<Tally>,
    pub suspects: Vec<Suspect<C>>,
    /// Cases that reached something new, for the corpus.
    pub interesting: Vec<C>,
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
    /// The environment variables that the commands set.
    pub env: BTreeMap<String, String>,
    /// The outcome of running it, by target name. It counts as a reproducer only if it failed on
    /// the target of the finding.
    pub checked: Vec<(String, Outcome)>,
    /// The mismatches that it printed, if its data is not that of the case.
    pub output: Option<String>,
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
