//! Fewer steps, and fewer settings.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::Failure;

use super::{Candidates, hoist, pruned};
use crate::features::tuned_subject;
use crate::plan::{Call, Form, Plan, Settings, Step, Transfer, WORLD, settings};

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
    // A call may take a later one's message, or an earlier one may have left it one.
    let partners = (failing + 1..length)
        .take(1)
        .chain(suspects().skip(1))
        .chain((failing + 2..length).take(FEW));
    let pairs = partners.map(move |index| keeping(plan, &[index, failing]));
    // A long plan is a history, in which what matters is often one earlier case or one kind of call.
    let cases = plan.steps.split_inclusive(|step| *step == Step::Reset).collect_vec();
    let last = cases.last().copied().unwrap_or_default();
    let after_one = cases.into_iter().rev().skip(1).map(move |earlier| Plan {
        ranks: plan.ranks,
        settings: plan.settings.clone(),
        steps: [earlier, last].concat(),
    });
    let pattern = |step: &Step| {
        if let Step::Transfer(transfer) = step { Some(transfer.call.pattern()) } else { None }
    };
    let mut one_kind = plan.clone();
    one_kind.steps.retain(|step| {
        pattern(step).is_none() || pattern(step) == plan.steps.get(failing).and_then(pattern)
    });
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
    let without_chunks =
        halves(length).take_while(move |size| length / size <= FEW).flat_map(move |size| {
            (0..length).step_by(size).rev().map(move |start| {
                let mut shorter = plan.clone();
                shorter.steps.drain(start..length.min(start + size));
                pruned(shorter)
            })
        });
    Box::new(
        resent(plan, failure)
            .into_iter()
            .chain(alone)
            .chain(pairs)
            .chain(repeated)
            .chain(after_one)
            .chain([one_kind])
            .chain(without_chunks),
    )
}

/// Wrong data in a large transfer may need no more than a message sent again from one buffer.
fn resent(plan: &Plan, failure: &Failure) -> Vec<Plan> {
    const LARGE: u64 = 4096;
    let exchange = failure
        .step
        .filter(|_| !failure.mismatches.is_empty())
        .and_then(|step| plan.resolve().swap_remove(step).exchange);
    let bytes = exchange.map(|exchange| exchange.largest_block()).filter(|bytes| *bytes >= LARGE);
    let message = |bytes: u64| {
        let send = Transfer {
            to: 1,
            counts: vec![bytes.div_ceil(4)],
            repeat: 2,
            ..Transfer::new(Call::Send)
        };
        Plan {
            ranks: plan.ranks,
            settings: plan.settings.clone(),
            steps: vec![Step::Transfer(send)],
        }
    };
    bytes.into_iter().flat_map(|bytes| [bytes, bytes * plan.ranks as u64]).map(message).collect()
}

fn halves(length: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(length.div_ceil(2).max(1)), |size| {
        (*size > 1).then(|| size.div_ceil(2))
    })
}

/// Only these steps, and those that make their communicators.
pub fn keeping(plan: &Plan, chosen: &[usize]) -> Plan {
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

/// Good guesses only. Each try costs a launch, which is cheaper once there are fewer ranks.
pub fn likely_settings<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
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
    let choices = [
        Settings::new(),
        only(&|name| is_switch(name) || tunes_a_step(name) && settings::is_algorithm(name)),
        only(&|name| is_general(name) || tunes_a_step(name)),
        only(&|name| is_general(name) || is_building_block(name)),
    ];
    Box::new(choices.into_iter().unique().map(|settings| plan.with_settings(settings)))
}

pub fn fewer_settings<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
    let count = plan.settings.len();
    let chunks = halves(count)
        .flat_map(move |size| (0..count).step_by(size).map(move |start| start..start + size));
    // An algorithm may only hand the call on to another collective, whose own algorithm then fails.
    let handed_on = plan.settings.iter().filter(move |_| count <= 3).filter_map(|(name, value)| {
        let (call, nonblocking) =
            settings::subject(name).filter(|_| settings::is_algorithm(name))?;
        let form = if nonblocking { Form::Nonblocking } else { Form::Blocking };
        let direct = match plan.transfers().next() {
            Some(_) => plan.with_transfers(|transfer| {
                transfer.form = if transfer.call == call { form } else { transfer.form }
            }),
            None => Plan {
                steps: vec![Step::Transfer(Transfer { form, ..Transfer::new(call) })],
                ..plan.clone()
            },
        };
        let mut only = plan.settings.clone();
        only.retain(|other, _| !settings::is_algorithm(other));
        only.insert(name.clone(), value.clone());
        Some(direct.with_settings(only))
    });
    Box::new(handed_on.chain(chunks.map(|dropped| {
        let kept =
            plan.settings.clone().into_iter().enumerate().filter(|(at, _)| !dropped.contains(at));
        plan.with_settings(kept.map(|(_, setting)| setting).collect())
    })))
}
