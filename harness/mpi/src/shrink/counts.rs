//! Smaller and more even counts, down to the exact size at which a failure starts.

use itertools::Itertools;
use layerfuzz_core::Failure;

use super::{Candidates, each_transfer, ladder};
use crate::model::{Resolved, Shape, common_multiple};
use crate::plan::{Flag, Form, Pattern, Plan, Transfer};

/// The fewest units that a block of this transfer can hold, short of none.
fn step(transfer: &Transfer) -> u64 {
    common_multiple(
        &transfer.datatypes().filter_map(|datatype| Shape::of(datatype).ok()).collect_vec(),
    )
}

/// Rounds the counts up to what the datatypes can carry.
pub fn refit(mut transfer: Transfer) -> Transfer {
    let step = step(&transfer);
    for count in &mut transfer.counts {
        *count = if transfer.form == Form::Blacs {
            step
        } else {
            count.checked_next_multiple_of(step).unwrap_or(0)
        };
    }
    transfer
}

pub fn evener_counts(transfer: &Transfer, resolved: &Resolved) -> Vec<Transfer> {
    let (counts, size) = (&transfer.counts, resolved.comm.size());
    let largest = counts.iter().copied().max().unwrap_or(0).max(step(transfer));
    let mirrors = transfer.has(Flag::InPlace)
        && transfer.call.pattern() == Pattern::Alltoall
        && counts.len() > 1;
    let set = |base: &[u64], at: usize, count: u64| {
        let mut changed = base.to_vec();
        changed[at] = count;
        if mirrors {
            changed[at % size * size + at / size] = count;
        }
        changed
    };
    let even = vec![largest; counts.len()];
    let unusual = (0..counts.len()).filter(|at| counts[*at] != largest).collect_vec();
    let mut variants = vec![even.clone()];
    variants.extend(unusual.iter().map(|at| set(&even, *at, counts[*at])));
    variants.push(counts.iter().map(|count| if *count == 0 { 0 } else { largest }).collect());
    variants.push(
        counts
            .iter()
            .map(|count| if *count == largest { largest } else { step(transfer) })
            .collect(),
    );
    variants.extend(unusual.iter().map(|at| set(counts, *at, largest)));
    variants.into_iter().unique().map(|counts| Transfer { counts, ..transfer.clone() }).collect()
}

pub fn smaller_counts<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
    // Steps that share a buffer or a threshold must shrink together.
    let largest =
        plan.transfers().flat_map(|transfer| &transfer.counts).copied().max().unwrap_or(0);
    let caps = ladder(if plan.transfers().count() > 1 { largest } else { 0 });
    let together =
        caps.map(|cap| plan.with_transfers(|transfer| *transfer = capped(transfer, cap)));
    Box::new(together.chain(each_transfer(plan, smaller_in_one)))
}

fn capped(transfer: &Transfer, cap: u64) -> Transfer {
    refit(transfer.with(|to| to.counts.iter_mut().for_each(|count| *count = cap.min(*count))))
}

fn smaller_in_one(transfer: &Transfer, _: &Resolved) -> Vec<Transfer> {
    const SEEDS: u32 = 24;
    let step = step(transfer).max(1);
    let mut variants = Vec::new();
    if transfer.op.is_some() && transfer.seed != 0 {
        // Some seed has the value that matters in its first place.
        variants.extend((1..=SEEDS).map(|seed| Transfer { seed, ..capped(transfer, step) }));
    }
    let levels = transfer.counts.iter().copied().sorted().rev().dedup().collect_vec();
    for level in levels.iter().take(3) {
        let lowered = |rung: u64| {
            transfer.with(|to| {
                to.counts
                    .iter_mut()
                    .filter(|count| *count == level)
                    .for_each(|count| *count = rung * step)
            })
        };
        variants.extend(ladder(level / step).map(lowered));
    }
    variants
}
