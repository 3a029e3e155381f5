//! Names the functions in which a fault may be, and gives the keys that group findings by cause.
//!
//! The evidence is the stacks at the failure, and the code that runs in the failing plan and not
//! in its passing neighbours.

mod access_keys;
mod cause_keys;
mod collect;
mod neighbours;
mod parting;
mod rank;
mod spectrum;
#[cfg(test)]
mod tests;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Explanation, Failure, Layer, MOST_LOCATIONS, TargetId};

pub use self::access_keys::same_cause;
use super::trigger;
use crate::calls::{Call, Pattern};
use crate::case::{Plan, Step};
use crate::model::Settings;
use crate::run::Runner;
use crate::sibling::Api;

/// A minimal failing plan, and what triage has concluded about it.
pub struct Fault<'a> {
    pub api: Api,
    pub plan: &'a Plan,
    pub failure: &'a Failure,
    pub layer: Layer,
    /// Those of the plan's settings that the library reads.
    pub forced: Settings,
}

/// One function of the library at one instruction. With debug information it may be inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Place {
    function: String,
    file: Option<String>,
    line: Option<u32>,
}

/// An index into [`Evidence::blocks`].
type Block = usize;

/// All that was seen of a fault. Ranking and grouping are pure functions of it.
#[derive(Default)]
struct Evidence {
    /// The basic blocks that the failing plan has entered. No others are traced.
    blocks: Vec<Place>,
    /// The failing plan's run, without what only the first use of a library needs.
    failing: Run,
    /// Neighbours that make the same calls and fail in the same way.
    failing_too: Vec<Run>,
    passing: Vec<Run>,
    /// The failing steps, passing without the forced settings.
    unforced: Option<Run>,
    /// The library's own frames, from the innermost out.
    allocation: Vec<Place>,
    crash: Vec<Place>,
    stuck: Vec<Vec<Place>>,
    /// The innermost function of the stack that the library prints with an error.
    error_origin: Option<Place>,
    is_stripped: bool,
}

/// For each rank, the blocks in the order in which it first entered them, each with the number of
/// the MPI call that it was in.
#[derive(Clone, Default)]
struct Run(Vec<Vec<(Block, u32)>>);

pub fn locate(
    runner: &mut Runner,
    target: TargetId,
    fault: &Fault<'_>,
    repeats: usize,
    explanation: &mut Explanation,
) -> Result<()> {
    if super::is_long(fault.plan) {
        let limit = "The case has too many calls to tell the code of one from the others'.";
        explanation.locations_limit = Some(limit.to_owned());
        return Ok(());
    }
    let collected = collect::collect(runner, target, fault, repeats)?;
    runner.discard_used_pools();
    let suspects = rank::suspects(fault, &collected.evidence);
    explanation.cause_keys = cause_keys::of(fault, &collected.evidence, &suspects);
    explanation.locations =
        suspects.into_iter().map(|it| it.location).take(MOST_LOCATIONS).collect_vec();
    explanation.locations_limit = collected.limit;
    Ok(())
}

impl Fault<'_> {
    /// What libraries put in the names of the functions for the call or the layer at fault.
    fn name_parts(&self) -> Vec<String> {
        let words = |words: &[&str]| words.iter().map(ToString::to_string).collect();
        let steps = self.plan.steps.iter().rev();
        let culprit = trigger::culprit(self.plan).map(|(index, _)| &self.plan.steps[index]);
        // A sibling's inner functions are named after the last word of its own, without a size.
        if let Some(sibling) = self.api.sibling() {
            let name =
                culprit.and_then(|it| sibling.function(it)).unwrap_or_default().to_lowercase();
            let last = name.trim_end_matches("_all").rsplit('_').next().unwrap_or_default();
            return match culprit.and_then(Step::transfer) {
                Some(it) if it.call == Call::Allreduce => words(&["reduce"]),
                Some(it) if it.call.is_one_sided() && it.op.is_some() => words(&["atomic"]),
                _ => words(&[last.trim_end_matches(char::is_numeric)]),
            };
        }
        let step = match self.layer {
            Layer::Datatype => return words(&["pack", "type"]),
            Layer::Request | Layer::ReductionOp => None,
            Layer::Partitioned => return words(&["part", "psend", "precv"]),
            Layer::Communicator => steps.clone().find(|it| it.resources().makes.is_some()),
            _ => culprit.into_iter().chain(steps).find(|it| it.transfer().is_some()),
        };
        let is_below_calls = matches!(self.layer, Layer::PointToPoint | Layer::Transport);
        match step.and_then(Step::transfer) {
            Some(it) if it.has_wildcard() => words(&["recv"]),
            Some(it) if it.call.has_target() && !is_below_calls => match it.call.pattern() {
                Pattern::Read => words(&["read"]),
                Pattern::Write => words(&["write"]),
                Pattern::Put => words(&["put"]),
                Pattern::Get => words(&["_get", "rget"]),
                _ => words(&["acc", "atomic", "fetch", "swap", "cas_"]),
            },
            Some(it) if is_below_calls || it.call.is_message() => words(&["send", "recv"]),
            Some(it) if self.layer != Layer::UpperLibrary => vec![it.call.to_string()],
            _ => {
                let name = step.and_then(Step::function).map(|name| name.to_lowercase());
                name.iter().map(|name| name.trim_start_matches("mpi_").to_owned()).collect()
            }
        }
    }
}
