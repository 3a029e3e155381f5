//! Shrink steps for plans.
//!
//! A candidate that passes costs a millisecond, and one that fails costs a launch. So each pass
//! counts up from the simplest candidate, and the first to fail is nearly minimal.

mod blacs;
mod counts;
mod datatypes;
mod fields;
mod ranks;
mod steps;
mod weight;

use layerfuzz_core::Failure;

pub use self::blacs::{blacs_messages, plain_blacs};
pub use self::counts::refit;
pub use self::fields::recast;
pub use self::ranks::hoist;
pub use self::steps::keeping;
use self::weight::weight;
use crate::model::{self, Resolved};
use crate::plan::{Plan, Step, Transfer};

type Candidates<'a> = Box<dyn Iterator<Item = Plan> + 'a>;
type Pass = for<'a> fn(&'a Plan, &'a Failure) -> Candidates<'a>;

pub const PASSES: [Pass; 11] = [
    steps::fewer_steps,
    steps::likely_settings,
    ranks::simpler_communicators,
    ranks::fewer_ranks,
    steps::fewer_settings,
    |plan, _| each_transfer(plan, fields::plainer_fields),
    |plan, _| each_transfer(plan, fields::simpler_calls),
    |plan, _| each_transfer(plan, datatypes::simpler_datatypes),
    |plan, _| each_transfer(plan, counts::evener_counts),
    counts::smaller_counts,
    |plan, _| each_transfer(plan, fields::smaller_numbers),
];

pub fn candidates<'a>(plan: &'a Plan, pass: usize, failure: &'a Failure) -> Candidates<'a> {
    let before = weight(plan);
    let is_progress = move |candidate: &Plan| {
        !candidate.steps.is_empty()
            && weight(candidate) < before
            && model::validate(candidate).is_ok()
    };
    Box::new(PASSES[pass](plan, failure).filter(is_progress))
}

fn each_transfer(
    plan: &Plan,
    variants: fn(&Transfer, &Resolved) -> Vec<Transfer>,
) -> Candidates<'_> {
    let of_step = move |(index, resolved): (usize, Resolved)| {
        let variants = match &plan.steps[index] {
            Step::Transfer(transfer) => variants(transfer, &resolved),
            _ => Vec::new(),
        };
        variants.into_iter().map(move |variant| plan.with_step(index, Step::Transfer(variant)))
    };
    Box::new(plan.resolve().into_iter().enumerate().flat_map(of_step))
}

/// The plan without the steps that no longer make sense.
fn pruned(mut plan: Plan) -> Plan {
    let mut scope = model::Scope::new(plan.ranks);
    plan.steps.retain(|step| scope.admit(step).is_ok());
    plan
}

/// Numbers from 1 to below `number`. Round ones and their successors come first, since thresholds
/// lie there, with those that leave an unrolled loop the same tail. Then they close in on `number`.
fn ladder(number: u64) -> impl Iterator<Item = u64> {
    let round = (3..63).map(|power| 1 << power);
    let round = round.flat_map(move |round| [round, round + 1, round + number % round]);
    let close = (1..64).map(move |power| number - (number >> power));
    let rungs = (1..8).chain(round).take_while(move |rung| *rung < number);
    itertools::Itertools::unique(rungs.chain(close.filter(move |rung| *rung < number)))
}
