//! Confirmation: making a failure recur in fresh processes, and measuring how often it does.

use anyhow::Result;
use layerfuzz_core::{Campaign, Case, Failure, Features, Start, Suspect, TargetId, Verdict};
use serde::{Deserialize, Serialize};

use crate::Budget;

/// Runs that must all fail for a case to count as steady.
const STEADY_RUNS: usize = 3;
/// Runs for a case that has only passed so far, or that may owe its size to flakiness: each further
/// step is another chance to fail.
const DOUBTING_RUNS: usize = 5;
/// Runs that measure a flaky case.
const FLAKY_RUNS: usize = 16;
const MOST_REPEATS: usize = 40;
/// Each try takes this many times more of the history than the last.
const HISTORY_GROWTH: usize = 6;

/// A case, and how it failed.
#[derive(Clone, Debug)]
pub struct Failing<C> {
    pub case: C,
    pub failure: Failure,
}

impl<C: Case> Failing<C> {
    pub(crate) fn places(&self) -> Vec<Features> {
        self.case.suspect_features(&self.failure)
    }
}

impl<C: Case> From<&Suspect<C>> for Failing<C> {
    fn from(suspect: &Suspect<C>) -> Self {
        Self { case: suspect.case.clone(), failure: suspect.failure.clone() }
    }
}

/// How often a case failed in fresh processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub runs: usize,
    pub failures: usize,
}

impl Rate {
    pub fn is_flaky(self) -> bool {
        self.failures < self.runs
    }

    /// How many passes in a row leave a chance of 1 in 100 that the failure is still there.
    pub fn repeats(self) -> usize {
        if !self.is_flaky() {
            return 1;
        }
        // One more pass is assumed, since a rate from few runs is often too high.
        let passing = 1.0 - self.failures.max(1) as f64 / (self.runs + 1) as f64;
        (0.01f64.log(passing).ceil() as usize).min(MOST_REPEATS)
    }
}

pub struct Confirmed<C> {
    pub failing: Failing<C>,
    /// The same case had passed before it failed.
    pub flaky: bool,
}

/// Makes a suspect fail in fresh processes: alone, after its history, or after itself. Whichever
/// way it fails there is the failure to go on with, since damage can surface anywhere.
pub fn confirm<K: Campaign>(
    campaign: &mut K,
    suspect: &Suspect<K::Case>,
    budget: &Budget,
) -> Result<Option<Confirmed<K::Case>>> {
    let Suspect { target, case, history, .. } = suspect;
    let lengths = std::iter::successors(Some(history.len().min(1)), |&length| {
        (length < history.len()).then(|| (length * HISTORY_GROWTH).min(history.len()))
    });
    let after_history = lengths
        .filter(|&length| length > 0)
        .filter_map(|length| Some((case.after(&history[history.len() - length..])?, false)));
    // Repeating a case within one run shows a rare failure for the price of one start.
    let after_itself = [8, 64].into_iter().map(|times| case.after(&vec![case.clone(); times - 1]));
    let again = |times| std::iter::repeat_n((case.clone(), true), times);
    let tries = std::iter::once((case.clone(), false))
        .chain(again(2))
        .chain(after_history)
        .chain(after_itself.flatten().map(|case| (case, true)))
        .chain(again(5));
    for (index, (case, flaky)) in tries.enumerate() {
        if index > 0 && budget.is_spent() {
            break;
        }
        if let Verdict::Fail(failure) = campaign.run(*target, &case, Start::Fresh)? {
            return Ok(Some(Confirmed { failing: Failing { case, failure: *failure }, flaky }));
        }
    }
    Ok(None)
}

/// How `case` fails in fresh processes, if it fails like `failure` in one of `tries` runs.
pub(crate) fn recurs<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    Failing { case, failure }: &Failing<K::Case>,
    tries: usize,
) -> Result<Option<Failure>> {
    for _ in 0..tries {
        match campaign.run(target, case, Start::Fresh)? {
            Verdict::Fail(found) if failure.is_like(&found) => return Ok(Some(*found)),
            _ => {}
        }
    }
    Ok(None)
}

/// Runs a case as few times as its behaviour allows, and keeps its latest fresh failure.
pub(crate) fn measure<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    failing: &mut Failing<K::Case>,
    known_flaky: bool,
    budget: &Budget,
) -> Result<Rate> {
    let mut rate = Rate::default();
    loop {
        let enough = match rate.failures {
            _ if budget.is_spent() => STEADY_RUNS,
            _ if known_flaky => FLAKY_RUNS,
            0 => DOUBTING_RUNS,
            _ if rate.is_flaky() => FLAKY_RUNS,
            _ if failing.case.size() > 1 => DOUBTING_RUNS,
            _ => STEADY_RUNS,
        };
        if rate.runs >= enough {
            return Ok(rate);
        }
        rate.runs += 1;
        if let Verdict::Fail(found) = campaign.run(target, &failing.case, Start::Fresh)? {
            // One fault can crash in one run and corrupt in the next, and that is no flakiness.
            rate.failures += 1;
            if failing.failure.is_like(&found) {
                failing.failure = *found;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rarer_failure_needs_more_repeats() {
        let repeats = |failures| Rate { runs: 16, failures }.repeats();
        assert_eq!([16, 15, 8, 4, 1, 0].map(repeats), [1, 3, 8, 18, 40, 40]);
    }
}
