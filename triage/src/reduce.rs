//! Reduction: from a confirmed failure to a minimal case that still fails in fresh processes.
//!
//! The quick search trusts one warm run of each candidate. Where its result does not hold, or
//! holds only at times, the search is taken up again with more care.

use anyhow::Result;
use layerfuzz_core::{Campaign, Case, TargetId};

use crate::Budget;
use crate::confirm::{Confirmed, Failing, Rate, measure, recurs};
use crate::minimize::{Care, Ending, Screen, Search};

const MOST_SEARCHES: usize = 6;
/// Repeats for a case that is known to be flaky, before its rate is measured.
const FIRST_FLAKY_REPEATS: usize = 6;
/// A case with state that stays larger than this in warm processes is tried in fresh ones.
const STUCK_SIZE: usize = 6;

pub(crate) struct Reduced<C> {
    pub failing: Failing<C>,
    pub ending: Ending,
    /// Not measured if the search arrived at something known or was interrupted.
    pub rate: Rate,
}

pub(crate) fn reduce<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    confirmed: Confirmed<K::Case>,
    budget: &Budget,
    screen: Screen<'_, K::Case>,
) -> Result<Reduced<K::Case>> {
    let keeps_state = confirmed.failing.case.after(&[]).is_some();
    let repeats = if confirmed.flaky { FIRST_FLAKY_REPEATS } else { 1 };
    let mut search = Search { campaign, target, budget, care: Care::Warm, repeats, screen };
    // Its first case has always failed in fresh processes.
    let mut chain = vec![confirmed.failing];
    let mut rate = Rate::default();
    let mut ending = Ending::OutOfTime;
    for _ in 0..MOST_SEARCHES {
        ending = search.extend(&mut chain)?;
        let last = chain.len() - 1;
        if ending == Ending::Arrived || budget.is_interrupted() {
            return Ok(Reduced { failing: chain.swap_remove(last), ending, rate });
        }
        if last > 0 || rate.runs == 0 {
            rate = measure(search.campaign, target, &mut chain[last], search.repeats > 1, budget)?;
        }
        if rate.failures == 0 && last > 0 {
            chain = vec![chain.swap_remove(last_that_holds(&mut search, &chain)?)];
            (search.care, rate, ending) = (Care::Checked, Rate::default(), Ending::OutOfTime);
            continue;
        }
        chain.drain(..last);
        if ending == Ending::OutOfTime {
            break;
        } else if rate.repeats() > search.repeats {
            (search.care, search.repeats) = (Care::Warm, rate.repeats());
        } else if keeps_state && search.care != Care::Fresh && chain[0].case.size() > STUCK_SIZE {
            search.care = Care::Fresh;
        } else {
            break;
        }
    }
    if rate.failures == 0 {
        // The run that put this case first in the chain.
        rate = Rate { runs: rate.runs + 1, failures: 1 };
    }
    Ok(Reduced { failing: chain.swap_remove(0), ending, rate })
}

/// Bisects a chain whose first case fails in fresh processes and whose last does not.
fn last_that_holds<K: Campaign>(
    search: &mut Search<'_, K>,
    chain: &[Failing<K::Case>],
) -> Result<usize> {
    let (mut holds, mut broken) = (0, chain.len() - 1);
    while broken - holds > 1 {
        let middle = holds.midpoint(broken);
        let tries = search.repeats.min(FIRST_FLAKY_REPEATS);
        match recurs(search.campaign, search.target, &chain[middle], tries)? {
            Some(_) => holds = middle,
            None => broken = middle,
        }
    }
    Ok(holds)
}
