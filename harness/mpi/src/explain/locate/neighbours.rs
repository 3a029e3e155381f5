//! Plans close to a minimal one. Their traces tell the code that its failure needs from the rest.

use std::collections::HashSet;

use itertools::{Itertools, chain};
use layerfuzz_core::{Case, Failure};

use crate::area::transfer::{as_messages, recast, round_counts};
use crate::calls::{Call, Op};
use crate::case::{Plan, Step};
use crate::model::{Communicator, Transfer};

/// Of each group of shrink steps.
const MOST_SHRINKS: usize = 8;

/// They run the code that all calls share: progress, requests, messages and schedules.
const OTHER_CALLS: [Call; 6] =
    [Call::Barrier, Call::Bcast, Call::Allreduce, Call::Gather, Call::Alltoall, Call::Send];

/// Those that are likely to pass, and those that may well fail. All have the plan's ranks and
/// settings, so they need no launch.
pub fn of(plan: &Plan, failure: &Failure) -> [Vec<Plan>; 2] {
    let shrinks = (0..Plan::SHRINK_PASSES).flat_map(|pass| {
        let same_launch = |it: &Plan| (it.ranks, &it.settings) == (plan.ranks, &plan.settings);
        let all = plan.shrinks(pass, failure).filter(same_launch).collect_vec();
        // The last are the closest.
        let step = all.len().div_ceil(MOST_SHRINKS).max(1);
        all.into_iter().rev().step_by(step)
    });
    let each_transfer = |vary: fn(&Transfer, &Communicator) -> Vec<Transfer>| {
        let steps = plan.steps.iter().zip(plan.resolve()).enumerate();
        steps.flat_map(move |(index, (step, resolved))| {
            let variants = step.transfer().map(|it| vary(it, &resolved.comm)).unwrap_or_default();
            variants.into_iter().map(move |it| plan.with_step(index, Step::Transfer(it)))
        })
    };
    let alternatives = plan.steps.iter().enumerate().flat_map(|(index, step)| {
        let others = step.alternatives().map(|it| it.others).unwrap_or_default();
        others.into_iter().map(move |(_, other)| plan.with_step(index, other))
    });
    let mut seen = HashSet::from([plan.to_string()]);
    let simpler = chain!(shrinks, each_transfer(other_calls)).collect_vec();
    let sideways = chain!(each_transfer(other_numbers), alternatives).collect_vec();
    [simpler, sideways].map(|mut plans| {
        plans.retain(|it| it.validate().is_ok() && seen.insert(it.to_string()));
        plans
    })
}

fn other_calls(transfer: &Transfer, comm: &Communicator) -> Vec<Transfer> {
    // On a window or a file, the plainest access the other way runs the code that all share.
    if transfer.call.has_target() {
        let calls = [Call::Put, Call::Get, Call::FileWriteAt, Call::FileReadAt].into_iter();
        let others = calls.filter(|call| call.pattern() != transfer.call.pattern());
        return others.map(|call| recast(&transfer.with_plain_data(), call, comm)).collect();
    }
    let plain = Transfer { op: Some(Op::Sum), ..transfer.with_plain_data() };
    let as_messages = as_messages(transfer, comm);
    let others = OTHER_CALLS.into_iter().filter(|call| call.pattern() != transfer.call.pattern());
    let with_data = |call: Call| match call.has_data() && transfer.call.has_data() {
        true => recast(&plain, call, comm),
        false => Transfer { comm: transfer.comm, form: transfer.form, ..Transfer::new(call) },
    };
    others.map(with_data).chain(as_messages).collect()
}

/// Shrinking shows only what a failure needs at least. A larger case may pass through the same
/// code, and so clear it.
fn other_numbers(transfer: &Transfer, comm: &Communicator) -> Vec<Transfer> {
    let counts: [fn(u64) -> u64; 3] = [|count| count + 1, |count| count * 2, |count| count * 3 + 2];
    let larger = counts.map(|change| round_counts(transfer.with_counts(change)));
    let other_root = transfer.with(|to| to.root = (to.root + 1) % comm.size());
    chain!([transfer.with_plain_data(), other_root], larger).collect()
}
