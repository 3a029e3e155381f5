//! Shrink steps for plans.
//!
//! A candidate that passes costs a millisecond, and one that fails costs a launch. So each pass
//! counts up from the simplest candidate, and the first to fail is nearly minimal.

mod leaner;
mod ranks;
mod settings;
mod steps;

use layerfuzz_core::Failure;

pub use self::leaner::leaner;
pub use self::ranks::with_world;
use super::{Plan, Step};
use crate::area::transfer::with_counts_up_to;
use crate::area::{Aspect, Complexity, smaller_numbers};
use crate::model::{Resolved, Transfer};

type Candidates<'a> = Box<dyn Iterator<Item = Plan> + 'a>;
type Pass = for<'a> fn(&'a Plan, &'a Failure) -> Candidates<'a>;

pub const PASSES: [Pass; 11] = [
    steps::fewer_steps,
    settings::likely_settings,
    ranks::simpler_communicators,
    ranks::fewer_ranks,
    |plan, _| settings::fewer_settings(plan),
    |plan, _| each_step(plan, Aspect::Options),
    |plan, _| each_step(plan, Aspect::Call),
    |plan, _| each_step(plan, Aspect::Datatypes),
    |plan, _| each_step(plan, Aspect::UnevenCounts),
    smaller_counts,
    |plan, _| each_step(plan, Aspect::Numbers),
];

pub fn candidates<'a>(plan: &'a Plan, pass: usize, failure: &'a Failure) -> Candidates<'a> {
    let before = complexity(plan);
    Box::new(PASSES[pass](plan, failure).filter(move |candidate| is_progress(candidate, &before)))
}

fn is_progress(candidate: &Plan, before: &Complexity) -> bool {
    !candidate.steps.is_empty() && complexity(candidate) < *before && candidate.validate().is_ok()
}

fn complexity(plan: &Plan) -> Complexity {
    let own = Complexity {
        steps: plan.steps.len() as u64,
        ranks: plan.ranks as u64,
        settings: plan.settings.len() as u64,
        ..Complexity::default()
    };
    plan.steps.iter().map(Step::complexity).fold(own, |sum, step| sum + step)
}

fn each_step(plan: &Plan, aspect: Aspect) -> Candidates<'_> {
    let of_step = move |(index, resolved): (usize, Resolved)| {
        let variants = plan.steps[index].simpler(&resolved, aspect).into_iter();
        variants.map(move |variant| plan.with_step(index, variant))
    };
    Box::new(plan.resolve().into_iter().enumerate().flat_map(of_step))
}

/// Steps that share a buffer or a threshold must shrink together, so that is tried first.
fn smaller_counts<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
    let largest = plan.transfers().map(Transfer::largest_count).max().unwrap_or(0);
    let caps = smaller_numbers(if plan.transfers().count() > 1 { largest } else { 0 });
    let together = caps.map(|cap| plan.with_transfers(|it| *it = with_counts_up_to(it, cap)));
    Box::new(together.chain(each_step(plan, Aspect::Counts)))
}

/// The sizes of the chunks that are tried for removal, as in delta debugging.
fn halves(length: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(length.div_ceil(2).max(1)), |size| {
        (*size > 1).then(|| size.div_ceil(2))
    })
}
