//! Smaller and more even counts, down to the exact size at which a failure starts.

use itertools::Itertools;

use crate::area::smaller_numbers;
use crate::area::transfer::convert::{least_count, round_counts};
use crate::calls::Pattern;
use crate::model::{Flag, Resolved, Transfer};

pub fn evener_counts(transfer: &Transfer, resolved: &Resolved) -> Vec<Transfer> {
    let (counts, size) = (&transfer.counts, resolved.comm.size());
    let largest = counts.iter().copied().max().unwrap_or(0).max(least_count(transfer));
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
            .map(|count| if *count == largest { largest } else { least_count(transfer) })
            .collect(),
    );
    variants.extend(unusual.iter().map(|at| set(counts, *at, largest)));
    variants.into_iter().unique().map(|counts| Transfer { counts, ..transfer.clone() }).collect()
}

pub fn with_counts_up_to(transfer: &Transfer, cap: u64) -> Transfer {
    round_counts(transfer.with_counts(|count| count.min(cap)))
}

pub fn smaller_counts(transfer: &Transfer) -> Vec<Transfer> {
    const SEEDS: u32 = 24;
    let least = least_count(transfer).max(1);
    let mut variants = Vec::new();
    if transfer.op.is_some() && transfer.seed != 0 {
        // One element is enough if some seed puts the value that matters first.
        variants.extend(
            (1..=SEEDS).map(|seed| Transfer { seed, ..with_counts_up_to(transfer, least) }),
        );
    }
    let levels = transfer.counts.iter().copied().sorted().rev().dedup().collect_vec();
    for level in levels.iter().take(3) {
        let lowered = |elements: u64| {
            transfer.with_counts(|count| if count == *level { elements * least } else { count })
        };
        variants.extend(smaller_numbers(level / least).map(lowered));
    }
    variants
}
