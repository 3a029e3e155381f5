//! Reduction: from a confirmed failure to a minimal case that still fails in fresh processes.
//!
//! The first search runs each candidate once, in warm processes. If its result does not fail in
//! fresh processes, or is flaky, the search is repeated with fresh runs or more repeats.

use anyhow::Result;
use layerfuzz_core::{Campaign, Case, Start, TargetId};

use super::confirm::{Confirmed, Failing, FailureRate, measure, recurs};
use super::minimize::{Action, Filter, Minimizer, RunMode, StopReason};
use crate::budget::Budget;

const MAX_SEARCHES: usize = 6;
/// Repeats for a case that is known to be flaky, before its rate is measured.
const FIRST_FLAKY_REPEATS: usize = 6;
/// If cases leave state behind and the result is still larger than this, the search is repeated in
/// fresh processes.
const STUCK_SIZE: usize = 6;

pub(crate) struct Reduced<C> {
    pub failing: Failing<C>,
    pub stop_reason: StopReason,
    /// Not measured if the search stopped at a known trigger or was interrupted.
    pub rate: FailureRate,
}

pub(crate) fn reduce<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    confirmed: Confirmed<K::Case>,
    budget: &Budget,
    filter: Filter<'_, K::Case>,
) -> Result<Reduced<K::Case>> {
    let keeps_state = confirmed.failing.case.after(&[]).is_some();
    let repeats = if confirmed.flaky { FIRST_FLAKY_REPEATS } else { 1 };
    let mut search = Minimizer { campaign, target, budget, mode: RunMode::Warm, repeats, filter };
    // Invariant: the first case of the chain has failed in fresh processes.
    let mut chain = vec![confirmed.failing];
    let mut rate = FailureRate::default();
    let mut stop_reason = StopReason::OutOfTime;
    for _ in 0..MAX_SEARCHES {
        stop_reason = search.extend(&mut chain)?;
        while stop_reason == StopReason::Minimal
            && let Some(leaner) = search.leaner(&chain[chain.len() - 1])?
        {
            let is_known = !matches!(filter(&leaner), Action::Run);
            chain.push(leaner);
            stop_reason =
                if is_known { StopReason::KnownTrigger } else { search.extend(&mut chain)? };
        }
        let last = chain.len() - 1;
        if stop_reason == StopReason::KnownTrigger || budget.is_interrupted() {
            return Ok(Reduced { failing: chain.swap_remove(last), stop_reason, rate });
        }
        if last > 0 || rate.runs == 0 {
            rate = measure(search.campaign, target, &mut chain[last], search.repeats > 1, budget)?;
        }
        if rate.failures == 0 && last > 0 {
            chain = vec![chain.swap_remove(last_fresh_failure(&mut search, &chain)?)];
            (search.mode, rate, stop_reason) =
                (RunMode::WarmThenFresh, FailureRate::default(), StopReason::OutOfTime);
            continue;
        }
        chain.drain(..last);
        if stop_reason == StopReason::OutOfTime {
            break;
        } else if rate.repeats() > search.repeats {
            (search.mode, search.repeats) = (RunMode::Warm, rate.repeats());
        } else if keeps_state && search.mode != RunMode::Fresh && chain[0].case.size() > STUCK_SIZE
        {
            search.mode = RunMode::Fresh;
        } else {
            break;
        }
    }
    if rate.failures == 0 {
        // Counts the earlier fresh run in which this case failed.
        rate = FailureRate { runs: rate.runs + 1, failures: 1 };
    }
    Ok(Reduced { failing: chain.swap_remove(0), stop_reason, rate })
}

/// Bisects for the last case that fails in fresh processes. The first is known to, and the last is
/// known not to.
fn last_fresh_failure<K: Campaign>(
    search: &mut Minimizer<'_, K>,
    chain: &[Failing<K::Case>],
) -> Result<usize> {
    let (mut failing, mut passing) = (0, chain.len() - 1);
    while passing - failing > 1 {
        let middle = failing.midpoint(passing);
        let tries = search.repeats.min(FIRST_FLAKY_REPEATS);
        match recurs(search.campaign, search.target, &chain[middle], Start::Fresh, tries)? {
            Some(_) => failing = middle,
            None => passing = middle,
        }
    }
    Ok(failing)
}
