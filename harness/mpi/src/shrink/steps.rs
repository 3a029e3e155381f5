//! Fewer steps, and fewer settings.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::Failure;

use super::{Candidates, hoist, pruned};
use crate::features::tuned_subject;
use crate::plan::{Plan, Settings, Step, WORLD, settings};

/// Beyond this many steps, trying each alone or in pairs takes longer than halving.
const FEW: usize = 40;

pub fn fewer_steps<'a>(plan: &'a Plan, failure: &'a Failure) -> Candidates<'a> {
    let length = plan.steps.len();
    let failing = failure.step.unwrap_or(length).min(length.saturating_sub(1));
    let suspects = move || (0..length.min(failing + 1)).rev().take(FEW);
    let alone = suspects().flat_map(move |index| {
        let kept = keeping(plan, &[index]);
        let hoisted = kept.transfers().next().and_then(|transfer| hoist(&kept, transfer.comm));
        hoisted.into_iter().chain([kept])
    });
    let pairs = suspects().skip(1).map(move |index| keeping(plan, &[index, failing]));
    // State that builds up over many calls of one kind needs only one step, repeated.
    let repeated = [10, 100, 1000]
        .into_iter()
        .filter(move |times| length > *times as usize / 10 + 2)
        .map(move |times| {
            keeping(plan, &[failing]).with_transfers(|transfer| {
                transfer.repeat = times;
                transfer.flags.clear();
            })
        });
    let sizes = std::iter::successors(Some(length.div_ceil(2).max(1)), |size| {
        (*size > 1).then(|| size.div_ceil(2))
    });
    let without_chunks = sizes.flat_map(move |size| {
        (0..length).step_by(size).rev().map(move |start| {
            let mut shorter = plan.clone();
            shorter.steps.drain(start..length.min(start + size));
            pruned(shorter)
        })
    });
    Box::new(alone.chain(pairs).chain(repeated).chain(without_chunks))
}

/// Only these steps, and those that make their communicators.
fn keeping(plan: &Plan, chosen: &[usize]) -> Plan {
    let (mut needed, mut steps) = (BTreeSet::new(), Vec::new());
    for (index, step) in plan.steps.iter().enumerate().rev() {
        let is_needed = matches!(step, Step::Create(create) if needed.remove(&create.id));
        if is_needed || chosen.contains(&index) {
            needed.insert(match step {
                Step::Create(create) => create.parent,
                Step::Free(comm) => *comm,
                Step::Transfer(transfer) => transfer.comm,
                _ => WORLD,
            });
            steps.push(step.clone());
        }
    }
    steps.reverse();
    pruned(Plan { ranks: plan.ranks, settings: plan.settings.clone(), steps })
}

pub fn fewer_settings<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
    let subjects = plan.transfers().map(tuned_subject).collect_vec();
    let tunes_a_step =
        |name: &String| settings::subject(name).is_some_and(|subject| subjects.contains(&subject));
    let is_general = |name: &String| settings::subject(name).is_none();
    let only = |keep: &dyn Fn(&String) -> bool| {
        Settings::from_iter(plan.settings.clone().into_iter().filter(|(name, _)| keep(name)))
    };
    let is_switch = |name: &String| name == crate::stack::DEVICE_COLLECTIVES;
    // Algorithms are built on those of the plainer collectives.
    let is_building_block = |name: &String| {
        use crate::plan::Call::*;
        let blocks = [Bcast, Reduce, Gather, Scatter, Scatterv, Allgather, Allreduce, Barrier];
        settings::subject(name).is_some_and(|(call, _)| {
            blocks.contains(&call) || subjects.iter().any(|own| own.0 == call)
        })
    };
    let mut choices = vec![
        Settings::new(),
        only(&|name| is_switch(name) || tunes_a_step(name) && settings::is_algorithm(name)),
        only(&|name| is_general(name) || tunes_a_step(name)),
        only(&|name| is_general(name) || is_building_block(name)),
    ];
    let names = plan.settings.keys().collect_vec();
    for size in std::iter::successors(Some(names.len().div_ceil(2).max(1)), |size| {
        (*size > 1).then(|| size.div_ceil(2))
    }) {
        choices.extend(names.chunks(size).map(|dropped| only(&|name| !dropped.contains(&name))));
    }
    Box::new(choices.into_iter().unique().map(|settings| plan.with_settings(settings)))
}
