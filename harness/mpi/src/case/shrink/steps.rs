//! Fewer steps.

use itertools::{Itertools, chain};
use layerfuzz_core::Failure;

use super::{Candidates, halves, with_world};
use crate::calls::SendMode;
use crate::case::{Plan, Step};
use crate::model::Transfer;

/// Beyond this many steps, trying each alone or in pairs takes longer than halving.
const FEW: usize = 40;

pub fn fewer_steps<'a>(plan: &'a Plan, failure: &'a Failure) -> Candidates<'a> {
    let length = plan.steps.len();
    let failing = failure.step.unwrap_or(length).min(length.saturating_sub(1));
    let suspects = move || (0..length.min(failing + 1)).rev().take(FEW);
    let alone = suspects().flat_map(move |index| {
        let kept = plan.slice(&[index]);
        let on_world = kept.transfers().next().and_then(|it| with_world(&kept, it.comm));
        on_world.into_iter().chain([kept])
    });
    // A call may take a later one's message, or an earlier one may have left it one.
    let partners =
        chain!((failing + 1..length).take(1), suspects().skip(1), (failing + 2..length).take(FEW));
    let pairs = partners.map(move |index| plan.slice(&[index, failing]));
    // Threads run at once, so the step that fails may be before or after the one that it needs.
    let in_threads = plan.has_threads().then(|| with_only_threads(plan));
    Box::new(chain!(
        as_repeated_message(plan, failure),
        alone,
        pairs,
        in_threads,
        repeated(plan, failing),
        after_one_earlier_case(plan),
        [with_one_pattern(plan, failing)],
        without_chunks(plan),
    ))
}

fn with_only_threads(plan: &Plan) -> Plan {
    let in_threads = plan.resolve().into_iter().positions(|it| it.comm.lineage.threads.is_some());
    plan.slice(&in_threads.collect_vec())
}

/// Wrong data in a large transfer may need no more than a message or an access, made again from one
/// buffer.
fn as_repeated_message(plan: &Plan, failure: &Failure) -> Vec<Plan> {
    const LARGE: u64 = 4096;
    let is_on_file =
        |step: &usize| plan.steps[*step].transfer().is_some_and(|it| it.call.is_on_file());
    let step = failure.step.filter(|step| !failure.mismatches.is_empty() && !is_on_file(step));
    let exchange = step.and_then(|step| plan.resolve().swap_remove(step).exchange);
    let bytes = exchange.map(|exchange| exchange.largest_block()).filter(|bytes| *bytes >= LARGE);
    let message = |bytes: u64| {
        let plain = Transfer::message(1, SendMode::Standard);
        plan.with_only(Transfer { counts: vec![bytes.div_ceil(4)], repeat: 2, ..plain })
    };
    let messages =
        bytes.into_iter().flat_map(|bytes| [bytes, bytes * plan.ranks as u64]).map(message);
    // Where a library has no messages, an access takes their place.
    let is_access =
        |step: &usize| plan.steps[*step].transfer().is_some_and(|it| it.call.is_one_sided());
    let access =
        step.filter(|step| bytes.is_some() && is_access(step) && plan.transfers().count() == 2);
    messages
        .chain(access.map(|step| plan.slice(&[step]).with_transfers(|it| it.repeat = 2)))
        .collect()
}

/// State that builds up over many calls of one kind needs only one step, repeated.
fn repeated(plan: &Plan, failing: usize) -> impl Iterator<Item = Plan> {
    let is_likely = |times: &u32| plan.steps.len() > *times as usize / 10 + 2;
    [10, 100, 1000].into_iter().filter(is_likely).map(move |times| {
        plan.slice(&[failing]).with_transfers(|transfer| {
            transfer.repeat = times;
            transfer.flags.clear();
        })
    })
}

/// A long plan is a history of cases with a reset after each. Often only one earlier case matters.
fn after_one_earlier_case(plan: &Plan) -> impl Iterator<Item = Plan> {
    let mut cases = plan.steps.split_inclusive(|step| *step == Step::RESET).collect_vec();
    let last = cases.pop().unwrap_or_default();
    cases.into_iter().rev().map(move |earlier| plan.with_steps([earlier, last].concat()))
}

/// Without the transfers of other patterns than the failing one's.
fn with_one_pattern(plan: &Plan, failing: usize) -> Plan {
    let pattern = |step: &Step| step.transfer().map(|transfer| transfer.call.pattern());
    let kept = [None, plan.steps.get(failing).and_then(pattern)];
    plan.with_steps(plan.steps.iter().filter(|it| kept.contains(&pattern(it))).cloned().collect())
}

fn without_chunks(plan: &Plan) -> impl Iterator<Item = Plan> {
    let length = plan.steps.len();
    halves(length).take_while(move |size| length / size <= FEW).flat_map(move |size| {
        (0..length).step_by(size).rev().map(move |start| {
            let mut shorter = plan.clone();
            shorter.steps.drain(start..length.min(start + size));
            shorter.without_invalid_steps()
        })
    })
}
