//! Confirmation: making a failure recur in fresh processes, and measuring how often it does.

use anyhow::Result;
use layerfuzz_core::{Campaign, Case, Failure, Features, Start, Suspect, TargetId, Verdict};
use serde::{Deserialize, Serialize};

use crate::budget::Budget;

/// A case counts as deterministic after this many failures with no pass.
const DETERMINISTIC_RUNS: usize = 3;
/// Runs for a case that has not failed yet, or that has several steps with state. A flaky fault can
/// look deterministic in a long case, because each step is another chance to fail.
const UNCERTAIN_RUNS: usize = 5;
/// Runs that measure a flaky case.
const FLAKY_RUNS: usize = 16;
const MAX_REPEATS: usize = 40;
/// Each attempt replays this many times more of the earlier cases than the one before.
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
pub struct FailureRate {
    pub runs: usize,
    pub failures: usize,
}

impl FailureRate {
    pub fn is_flaky(self) -> bool {
        self.failures < self.runs
    }

    /// How many passes in a row are needed to conclude that the failure is gone, with a 1 in 100
    /// chance of being wrong.
    pub fn repeats(self) -> usize {
        if !self.is_flaky() {
            return 1;
        }
        // One more pass is assumed, since a rate from few runs is often too high.
        let passing = 1.0 - self.failures.max(1) as f64 / (self.runs + 1) as f64;
        (0.01f64.log(passing).ceil() as usize).min(MAX_REPEATS)
    }
}

pub struct Confirmed<C> {
    pub failing: Failing<C>,
    /// The same case had passed before it failed.
    pub flaky: bool,
}

/// Tries to reproduce a suspect in fresh processes: in its likely causes, alone, after the cases
/// that ran before it, and after copies of itself. Any failure counts, even with another symptom,
/// because corrupted memory can show up anywhere.
pub fn confirm<K: Campaign>(
    campaign: &mut K,
    suspect: &Suspect<K::Case>,
    budget: &Budget,
) -> Result<Option<Confirmed<K::Case>>> {
    let Suspect { target, case, failure, history } = suspect;
    for case in case.likely_causes(failure) {
        if let Verdict::Fail(failure) = campaign.run(*target, &case, Start::Fresh)? {
            return Ok(Some(Confirmed {
                failing: Failing { case, failure: *failure },
                flaky: false,
            }));
        }
    }
    let lengths = std::iter::successors(Some(history.len().min(1)), |&length| {
        (length < history.len()).then(|| (length * HISTORY_GROWTH).min(history.len()))
    });
    let after_history = lengths
        .filter(|&length| length > 0)
        .filter_map(|length| Some((case.after(&history[history.len() - length..])?, false)));
    // Repeating a case within one run exposes a rare failure with a single launch.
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

/// Runs a case in fresh processes until it does not pass, `tries` times at most.
pub(crate) fn run_fresh<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    case: &K::Case,
    tries: usize,
) -> Result<Verdict> {
    for _ in 0..tries {
        match campaign.run(target, case, Start::Fresh)? {
            Verdict::Pass => {}
            verdict => return Ok(verdict),
        }
    }
    Ok(Verdict::Pass)
}

/// How `case` fails, if it fails like `failure` in one of `tries` runs.
pub(crate) fn recurs<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    Failing { case, failure }: &Failing<K::Case>,
    start: Start,
    tries: usize,
) -> Result<Option<Failure>> {
    for _ in 0..tries {
        match campaign.run(target, case, start)? {
            Verdict::Fail(found) if failure.is_like(&found) => return Ok(Some(*found)),
            _ => {}
        }
    }
    Ok(None)
}

/// Measures how often a case fails in fresh processes, with more runs if it looks flaky. Updates
/// `failing` with the latest failure of the same kind.
pub(crate) fn measure<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    failing: &mut Failing<K::Case>,
    known_flaky: bool,
    budget: &Budget,
) -> Result<FailureRate> {
    let mut rate = FailureRate::default();
    loop {
        let enough = match rate.failures {
            _ if budget.is_spent() => DETERMINISTIC_RUNS,
            _ if known_flaky => FLAKY_RUNS,
            0 => UNCERTAIN_RUNS,
            _ if rate.is_flaky() => FLAKY_RUNS,
            _ if failing.case.size() > 1 && failing.case.after(&[]).is_some() => UNCERTAIN_RUNS,
            _ => DETERMINISTIC_RUNS,
        };
        if rate.runs >= enough {
            return Ok(rate);
        }
        rate.runs += 1;
        if let Verdict::Fail(found) = campaign.run(target, &failing.case, Start::Fresh)? {
            // One fault can crash in one run and corrupt data in the next, so any failure counts.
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
        let repeats = |failures| FailureRate { runs: 16, failures }.repeats();
        assert_eq!([16, 15, 8, 4, 1, 0].map(repeats), [1, 3, 8, 18, 40, 40]);
    }
}
