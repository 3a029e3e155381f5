//! The minimizer: a greedy search through a case's shrink steps, for any kind of case.
//!
//! A candidate is kept only if it has the same symptom and site as its parent, so that the search
//! does not end at a different bug.

use std::collections::HashSet;

use anyhow::Result;
use layerfuzz_core::{Campaign, Case, Start, TargetId, Verdict, digest};

use super::confirm::{Failing, recurs};
use crate::budget::Budget;

/// How candidates are run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunMode {
    Warm,
    /// Warm first, and each failure is checked in fresh processes, because state left by earlier
    /// candidates can make a later one fail.
    WarmThenFresh,
    /// For a failure that only fresh processes show.
    Fresh,
}

/// What to do with a candidate before it runs.
pub(crate) enum Action {
    Run,
    Skip,
    /// It matches a known trigger, so the search stops if it fails.
    StopIfFailing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StopReason {
    Minimal,
    KnownTrigger,
    OutOfTime,
}

pub(crate) type Filter<'a, C> = &'a dyn Fn(&Failing<C>) -> Action;

pub struct Minimizer<'a, K: Campaign> {
    pub(crate) campaign: &'a mut K,
    pub(crate) target: TargetId,
    pub(crate) budget: &'a Budget,
    pub(crate) mode: RunMode,
    /// How many times a candidate must pass before it is rejected.
    pub(crate) repeats: usize,
    pub(crate) filter: Filter<'a, K::Case>,
}

impl<'a, K: Campaign> Minimizer<'a, K> {
    /// A minimizer for a failure that is not flaky.
    pub fn new(campaign: &'a mut K, target: TargetId, budget: &'a Budget) -> Self {
        Self { campaign, target, budget, mode: RunMode::Warm, repeats: 1, filter: &|_| Action::Run }
    }

    /// The smallest case that the budget allows.
    pub fn minimize(&mut self, start: Failing<K::Case>) -> Result<Failing<K::Case>> {
        let mut chain = vec![start];
        self.extend(&mut chain)?;
        Ok(chain.swap_remove(chain.len() - 1))
    }

    /// Adds ever smaller cases to `chain`, which holds at least one, until no pass finds another.
    pub(crate) fn extend(&mut self, chain: &mut Vec<Failing<K::Case>>) -> Result<StopReason> {
        let mut tried = HashSet::new();
        let mut idle_passes = 0;
        for pass in (0..K::Case::SHRINK_PASSES).cycle() {
            // After a success the pass resumes at the same index. The candidates before it have
            // just passed, and would most likely pass again.
            let mut resume_at = 0;
            idle_passes += 1;
            while let Some((index, smaller)) =
                self.step(&chain[chain.len() - 1], pass, resume_at, &mut tried)?
            {
                let is_known = matches!((self.filter)(&smaller), Action::StopIfFailing);
                chain.push(smaller);
                if is_known {
                    return Ok(StopReason::KnownTrigger);
                }
                (resume_at, idle_passes) = (index, 0);
            }
            if self.budget.is_spent() {
                return Ok(StopReason::OutOfTime);
            }
            if idle_passes == K::Case::SHRINK_PASSES {
                break;
            }
        }
        Ok(StopReason::Minimal)
    }

    /// The first of the case's leaner forms that fails, with any symptom.
    pub(crate) fn leaner(
        &mut self,
        minimal: &Failing<K::Case>,
    ) -> Result<Option<Failing<K::Case>>> {
        // Where warm processes have misled the search, they would do so again.
        let start = if self.mode == RunMode::Warm { Start::Warm } else { Start::Fresh };
        for case in minimal.case.leaner().into_iter().take_while(|_| !self.budget.is_spent()) {
            if let Verdict::Fail(failure) = self.campaign.run(self.target, &case, start)? {
                let leaner = Failing { case, failure: *failure };
                // With a step less, it is no second bug that is being lost.
                let is_shorter = leaner.case.size() < minimal.case.size();
                if is_shorter || !matches!((self.filter)(&leaner), Action::Skip) {
                    return Ok(Some(leaner));
                }
            }
        }
        Ok(None)
    }

    /// The first candidate of a pass that fails, from `resume_at` on, with its index in the pass.
    fn step(
        &mut self,
        best: &Failing<K::Case>,
        pass: usize,
        resume_at: usize,
        tried: &mut HashSet<String>,
    ) -> Result<Option<(usize, Failing<K::Case>)>> {
        let filter = self.filter;
        let mut candidates = (best.case.shrinks(pass, &best.failure).enumerate().skip(resume_at))
            .map(|(index, case)| (index, Failing { case, failure: best.failure.clone() }))
            .filter(|(_, candidate)| !matches!(filter(candidate), Action::Skip))
            .map(|(index, Failing { case, .. })| ((index, digest(case.to_string())), case));
        let batch_size = self.campaign.batch_size(self.target).max(1);
        while !self.budget.is_spent() {
            let untried = candidates.by_ref().filter(|((_, key), _)| !tried.contains(key));
            let (keys, batch): (Vec<_>, Vec<_>) = untried.take(batch_size).unzip();
            if batch.is_empty() {
                break;
            }
            let found = self.first_failing(&batch, best)?;
            let settled = found.as_ref().map_or(batch.len(), |(position, _)| position + 1);
            tried.extend(keys[..settled].iter().map(|(_, key)| key.clone()));
            if let Some((position, smaller)) = found {
                return Ok(Some((keys[position].0, smaller)));
            }
        }
        Ok(None)
    }

    fn first_failing(
        &mut self,
        batch: &[K::Case],
        best: &Failing<K::Case>,
    ) -> Result<Option<(usize, Failing<K::Case>)>> {
        let start = if self.mode == RunMode::Fresh { Start::Fresh } else { Start::Warm };
        let (mut from, mut passes) = (0, 0);
        while passes < self.repeats && from < batch.len() && !self.budget.is_spent() {
            let rest = &batch[from..];
            let found = self.campaign.first_failing(self.target, rest, &best.failure, start)?;
            let Some((position, failure)) = found else {
                passes += 1;
                continue;
            };
            let smaller = Failing { case: rest[position].clone(), failure };
            if self.mode != RunMode::WarmThenFresh
                || recurs(self.campaign, self.target, &smaller, Start::Fresh, self.repeats)?
                    .is_some()
            {
                return Ok(Some((from + position, smaller)));
            }
            from += position + 1;
        }
        Ok(None)
    }
}
