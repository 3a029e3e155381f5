//! Runs a failing plan and its neighbours with tracing on.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use indexmap::IndexSet;
use itertools::Itertools;
use layerfuzz_core::{Case, Failure, Layer, Start, TargetId, Verdict};
use layerfuzz_rank::protocol::StackEvent;
use layerfuzz_rank::script;
use regex::Regex;

use super::{Evidence, Fault, Place, Run, neighbours};
use crate::case::Plan;
use crate::model::Settings;
use crate::run::code::Address;
use crate::run::pool::Trace;
use crate::run::{Observation, Runner};
use crate::script::names;

/// A race may need a few runs to show under tracing.
const LEAST_TRIES: usize = 3;
const MOST_TRIES: usize = 12;
/// A neighbour that crashes or hangs costs a launch, so the rest are left out after this many.
const MOST_LOST_POOLS: usize = 2;

/// How the calls start that set the stage for an access. They run much code that differs between
/// neighbours, and would crowd out that of the access.
#[rustfmt::skip]
const AROUND_ACCESS: [&str; 16] = [
    "MPI_Barrier", "MPI_Bcast", "MPI_Comm_", "MPI_File_close", "MPI_File_open", "MPI_File_sync",
    "MPI_Group_", "MPI_Info_", "MPI_Type_", "MPI_Win_allocate", "MPI_Win_create", "MPI_Win_free",
    "shmem_barrier_all", "shmem_free", "shmem_malloc", "shmem_sync_all",
];

pub struct Collected {
    pub evidence: Evidence,
    /// Why the evidence is less than it could be.
    pub limit: Option<String>,
}

pub fn collect(
    runner: &mut Runner,
    target: TargetId,
    fault: &Fault<'_>,
    repeats: usize,
) -> Result<Collected> {
    let mut first = runner.trace(target, fault.plan, Start::Fresh, None)?;
    let all = first.trace.iter().flatten().flatten().map(|visit| visit.block);
    let mut blocks = IndexSet::<Address>::from_iter(all);
    for _ in 1..repeats.clamp(LEAST_TRIES, MOST_TRIES) {
        if first.verdict.failure().is_none() && first.trace.is_ok() {
            first = runner.trace(target, fault.plan, Start::Fresh, None)?;
            blocks.extend(first.trace.iter().flatten().flatten().map(|visit| visit.block));
        }
    }
    // Every call runs much of UCX, which would crowd out the layers above it.
    blocks.retain(|it| {
        fault.layer == Layer::Transport || !it.binary.file_name().starts_with("libuc")
    });
    let failure = first.verdict.failure().unwrap_or(fault.failure);
    let stack = &runner.stacks[target];
    let frames = |event: StackEvent| {
        let stacks = first.stacks.iter().filter(move |it| it.event == event);
        let stuck =
            stacks.filter(|it| failure.ranks.get(it.rank).is_some_and(|it| it.step.is_some()));
        stuck.map(|it| {
            let own = it.frames.iter().filter(|it| stack.owns(&it.binary.path));
            own.flat_map(|address| places(*address)).collect_vec()
        })
    };
    let stripped = blocks.iter().map(|it| it.binary).find(|it| it.is_stripped);
    let mut evidence = Evidence {
        blocks: blocks.iter().filter_map(|block| places(*block).into_iter().next()).collect(),
        allocation: frames(StackEvent::Allocation).next().unwrap_or_default(),
        crash: frames(StackEvent::Death).next().unwrap_or_default(),
        stuck: frames(StackEvent::Sample).collect(),
        error_origin: error_origin(&failure.output),
        is_stripped: stripped.is_some(),
        ..Evidence::default()
    };
    let limit = match (&first.trace, stripped) {
        (Err(reason), _) => Some(format!("Only stacks are used, since {reason}.")),
        (_, Some(binary)) => Some(format!(
            "{} has no symbol table, so only its exported functions can be named.",
            binary.file_name()
        )),
        _ if first.verdict.failure().is_none() => {
            Some("The case passed while it was traced, so the functions are a guess.".to_owned())
        }
        _ => None,
    };
    if let Ok(trace) = &first.trace {
        let step = failure.step.and_then(|step| fault.plan.steps[step].transfer());
        let is_about_access = step.is_some_and(|it| it.call.has_target());
        let mut tracer = Tracer { runner, target, blocks: &blocks, is_about_access };
        evidence.failing = tracer.run_of(fault.plan, trace);
        tracer.add_neighbours(fault, &mut evidence)?;
    }
    Ok(Collected { evidence, limit })
}

struct Tracer<'a> {
    runner: &'a mut Runner,
    target: TargetId,
    /// Only these get breakpoints, which is far quicker than all.
    blocks: &'a IndexSet<Address>,
    /// The failure is in a step on a window or a file, and not in making or freeing it.
    is_about_access: bool,
}

impl Tracer<'_> {
    fn add_neighbours(&mut self, fault: &Fault<'_>, evidence: &mut Evidence) -> Result<()> {
        let (plan, mut lost_pools) = (fault.plan, 0);
        let is_like = |failure: &Failure| failure.is_like(fault.failure);
        let [simpler, sideways] = neighbours::of(plan, fault.failure);
        for neighbour in simpler.iter().chain([plan]).chain(&sideways) {
            if lost_pools >= MOST_LOST_POOLS && neighbour != plan {
                continue;
            }
            if self.runner.stacks[self.target].api().lacks_for(neighbour).is_some() {
                continue;
            }
            let (observation, run) = self.trace(neighbour)?;
            lost_pools += usize::from(!observation.is_complete);
            match &observation.verdict {
                Verdict::Pass => evidence.passing.push(run),
                // The earlier plans have set up connections and caches by now.
                Verdict::Fail(_) if neighbour == plan => {
                    let again = HashSet::<_>::from_iter(run.0.iter().flatten().map(|it| it.0));
                    evidence
                        .failing
                        .0
                        .iter_mut()
                        .for_each(|it| it.retain(|it| again.contains(&it.0)));
                }
                Verdict::Fail(it) if is_like(it) && neighbour.operations() == plan.operations() => {
                    evidence.failing_too.push(run);
                }
                _ => {}
            }
        }
        if !fault.forced.is_empty() {
            let (observation, run) = self.trace(&plan.with_settings(Settings::new()))?;
            evidence.unforced = (observation.verdict == Verdict::Pass).then_some(run);
            evidence.passing.extend(evidence.unforced.clone());
        }
        Ok(())
    }

    fn trace(&mut self, plan: &Plan) -> Result<(Observation, Run)> {
        let observation = self.runner.trace(self.target, plan, Start::Warm, Some(self.blocks))?;
        let run = observation.trace.as_ref().map(|it| self.run_of(plan, it)).unwrap_or_default();
        Ok((observation, run))
    }

    /// Between its calls, a rank only waits for the others.
    fn run_of(&self, plan: &Plan, trace: &Trace) -> Run {
        let scripts =
            self.runner.stacks[self.target].api().scripts(plan.ranks, &plan.steps, &plan.resolve());
        let ranks = trace.iter().zip(&scripts).map(|(visits, script)| {
            let calls = script::calls(script);
            let is_around_access = |number: u32| {
                let function =
                    calls.get(number as usize - 1).map_or("", |it| names::text(it.function));
                self.is_about_access && AROUND_ACCESS.iter().any(|it| function.starts_with(it))
            };
            let in_calls = visits.iter().filter(|it| it.call > 0 && !is_around_access(it.call));
            in_calls
                .filter_map(|it| Some((self.blocks.get_index_of(&it.block)?, it.call)))
                .collect()
        });
        Run(ranks.collect())
    }
}

/// From the innermost inlined function out. Empty if the address has no symbol.
fn places(address: Address) -> Vec<Place> {
    let place = |function: String, file, line| Place { function, file, line };
    let sources = address.sources().into_iter();
    let inlined = sources.map(|it| place(it.function, Some(it.file), Some(it.line))).collect_vec();
    let symbol = address.function().map(|name| place(name.to_owned(), None, None));
    if inlined.is_empty() { symbol.into_iter().collect() } else { inlined }
}

/// MPICH lists the functions that an error has passed through, as in `MPIR_Wait(745)....:`.
fn error_origin(output: &str) -> Option<Place> {
    static FRAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^(\w+)\((\d+)\)\.*:").expect("the pattern is fixed"));
    let [function, line] = FRAME.captures_iter(output).last()?.extract().1;
    Some(Place { function: function.to_owned(), file: None, line: line.parse().ok() })
}
