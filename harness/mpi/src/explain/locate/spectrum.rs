//! Compares the code that ran in failing plans with the code that ran in passing ones.

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

use super::{Block, Evidence, Run};

/// The functions that make and report an error. What runs from there on follows from the fault.
static REPORTS_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("_Err_|errhandler|MPI_Error_|Assert_fail|MPI._Abort").expect("the pattern is fixed")
});

/// How many passing plans count as the most similar.
const NEAREST: usize = 3;

/// How one function that ran in the failing plan compares.
#[derive(Debug, Default)]
pub struct Contrast {
    /// The first of its blocks with the highest `suspicion`.
    pub block: Block,
    /// Ochiai's measure: 1 if that block runs in every failing plan and in no passing one.
    pub suspicion: f64,
    /// How many of its blocks the failing plan entered.
    pub blocks: usize,
    /// How many passing plans run the function, and how many run that block.
    pub passes: usize,
    pub block_passes: usize,
    /// If it has a block that only failing plans enter: how many functions had one before it.
    pub divergence: Option<usize>,
    /// The same against just one of the passing plans that run the most similar code. A fault that
    /// needs two things at once has no block of its own, but differs from a plan with one of them.
    pub near_divergence: Option<usize>,
    /// It ran last before the library began to report an error.
    pub raises_error: bool,
    /// It does not run without the forced settings.
    pub needs_settings: bool,
}

impl Run {
    pub fn blocks(&self) -> HashSet<Block> {
        self.0.iter().flatten().map(|(block, _)| *block).collect()
    }
}

/// In the order in which the functions first ran.
pub fn contrasts(evidence: &Evidence) -> IndexMap<&str, Contrast> {
    let function = |block: Block| evidence.blocks[block].function.as_str();
    let functions = |run: &Run| HashSet::<_>::from_iter(run.blocks().into_iter().map(function));
    let passes = evidence.passing.iter().flat_map(Run::blocks).counts();
    let failures = evidence.failing_too.iter().flat_map(Run::blocks).counts();
    let function_passes = evidence.passing.iter().flat_map(functions).counts();
    let unforced = evidence.unforced.as_ref().map(functions);
    let all_failures = (1 + evidence.failing_too.len()) as f64;
    let failing = evidence.failing.blocks();
    let missed =
        evidence.passing.iter().map(|run| &failing - &run.blocks()).filter(|it| !it.is_empty());
    let missed = missed.sorted_by_key(HashSet::len).dedup().take(NEAREST).collect_vec();

    let (mut contrasts, mut seen) = (IndexMap::<&str, Contrast>::new(), HashSet::new());
    for visits in &evidence.failing.0 {
        let error = visits.iter().position(|(block, _)| REPORTS_ERROR.is_match(function(*block)));
        let (visits, mut diverged) = (&visits[..error.unwrap_or(visits.len())], Vec::new());
        for (at, &(block, _)) in visits.iter().enumerate() {
            let name = function(block);
            let own = contrasts.entry(name).or_insert_with(|| Contrast {
                passes: function_passes.get(name).copied().unwrap_or(0),
                needs_settings: unforced.as_ref().is_some_and(|it| !it.contains(name)),
                ..Contrast::default()
            });
            let block_passes = passes.get(&block).copied().unwrap_or(0);
            let failed = (1 + failures.get(&block).unwrap_or(&0)) as f64;
            let suspicion = failed / (all_failures * (failed + block_passes as f64)).sqrt();
            if suspicion > own.suspicion {
                (own.block, own.suspicion, own.block_passes) = (block, suspicion, block_passes);
            }
            own.blocks += usize::from(seen.insert(block));
            own.raises_error |= error == Some(at + 1);
            if block_passes == 0 && 2.0 * failed > all_failures && !diverged.contains(&name) {
                own.divergence = own.divergence.into_iter().chain([diverged.len()]).min();
                diverged.push(name);
            }
        }
        for missed in &missed {
            let blocks = visits.iter().map(|(block, _)| *block).filter(|it| missed.contains(it));
            for (before, name) in blocks.map(function).unique().enumerate() {
                let own = &mut contrasts[name].near_divergence;
                *own = own.iter().copied().chain([before]).min();
            }
        }
    }
    contrasts
}
