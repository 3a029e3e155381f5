//! Collects the distinct steps of a recording, and packs them into plans.
//!
//! A program repeats its calls, so each distinct step stands once, with a few repeats. The steps on
//! one communicator keep the order in which the program first made them.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use layerfuzz_core::CoverageKey;

use super::set_up::SetUp;
use super::steps::{Draft, Fidelity};
use crate::area::transfer::without_unfit_flags;
use crate::case::coverage_keys::Forced;
use crate::case::{Plan, Step, rank_memory};
use crate::model::{Scope, Settings, Transfer};

const STEPS_IN_A_PLAN: usize = 32;
/// Some libraries take another path only from the fifth call on.
const MOST_REPEATS: u64 = 8;
/// Two rounds show a stale buffer, and more would take long from this much work on.
const MUCH_WORK: u64 = 4 << 20;
/// Past either of these, a step is kept only if it has features that no earlier one had. That keeps
/// the replay to about a minute.
const MOST_STEPS: usize = 20_000;
const MOST_WORK: u64 = 8 << 30;

pub struct Steps {
    ranks: usize,
    rank_budget: u64,
    by_set_up: IndexMap<SetUp, Result<Series, String>>,
    reached: HashSet<CoverageKey>,
    count: usize,
    work: u64,
}

/// The steps that work on one communicator, window or file.
struct Series {
    start: Plan,
    scope: Scope,
    /// By the text of their drafts.
    transfers: IndexMap<String, Distinct>,
}

struct Distinct {
    transfer: Transfer,
    times: u64,
    work: u64,
}

/// Whether a call has a step of its own, or one that is like it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kept {
    Captured,
    Simplified,
}

impl Steps {
    pub fn new(ranks: usize, rank_budget: u64) -> Self {
        let (by_set_up, reached, count, work) = Default::default();
        Self { ranks, rank_budget, by_set_up, reached, count, work }
    }

    /// `times` is how often the program made it. The error is a rule of plans that it breaks.
    pub fn add(&mut self, draft: Draft, fidelity: Fidelity, times: u64) -> Result<Kept, String> {
        let kept = if fidelity == Fidelity::Exact { Kept::Captured } else { Kept::Simplified };
        let (ranks, text) = (self.ranks, draft.transfer.to_string());
        let series =
            self.by_set_up.entry(draft.set_up).or_insert_with_key(|it| Series::new(ranks, it));
        let series = series.as_mut().map_err(|rule| rule.clone())?;
        if let Some(known) = series.transfers.get_mut(&text) {
            known.times += times;
            return Ok(kept);
        }
        let comm = &series.scope.comms[&draft.transfer.comm];
        let transfer = without_unfit_flags(draft.transfer, comm);
        let step = Step::Transfer(transfer.clone());
        let resolved = step.resolve(&series.scope)?;
        let work = resolved.exchange.as_ref().map_or(0, |it| it.work());
        let keys =
            Forced::new(&Settings::new()).keys(&step, &resolved, &step.features(&resolved, ranks));
        if rank_memory(&[resolved]) > self.rank_budget / 2 {
            return Err("it needs more memory than --max-bytes allows".to_owned());
        }
        let is_new = keys.into_iter().filter(|key| self.reached.insert(*key)).count() > 0;
        if !is_new && (self.count >= MOST_STEPS || self.work >= MOST_WORK) {
            return Ok(Kept::Simplified);
        }
        (self.count, self.work) = (self.count + 1, self.work + work);
        series.transfers.insert(text, Distinct { transfer, times, work });
        Ok(kept)
    }

    pub fn plans(&self, settings: &Settings) -> Vec<Plan> {
        let mut plans = Vec::new();
        for Series { start, transfers, .. } in self.by_set_up.values().flatten() {
            for chunk in &transfers.values().zip(1..).chunks(STEPS_IN_A_PLAN) {
                let steps = chunk.flat_map(|(it, seed)| it.steps(seed));
                let plan = start.with_steps(start.steps.iter().cloned().chain(steps).collect());
                plans.push(plan.with_settings(settings.clone()).without_invalid_steps());
            }
        }
        // With no step at all, the stacks must still show that they work.
        let empty = Plan { ranks: self.ranks, settings: settings.clone(), steps: Vec::new() };
        if plans.is_empty() { vec![empty] } else { plans }
    }
}

impl Series {
    fn new(ranks: usize, set_up: &SetUp) -> Result<Self, String> {
        let text = format!("layerfuzz plan 1\nranks {ranks}\n{}", set_up.0.join("\n"));
        let start: Plan =
            text.parse().map_err(|_| "a plan cannot make its communicator or window")?;
        let mut scope = Scope::new(ranks);
        start.resolve().iter().for_each(|resolved| scope.commit(resolved));
        Ok(Self { start, scope, transfers: IndexMap::new() })
    }
}

impl Distinct {
    /// The transfer, and one that would receive any message that it leaves over.
    fn steps(&self, seed: u32) -> Vec<Step> {
        let own = &self.transfer;
        let repeat = match () {
            () if own.call.is_on_file() => 1,
            () if self.work >= MUCH_WORK => self.times.min(2),
            // An operator that is wrong for some values needs more than a few to show it.
            () if own.op.is_some() && own.largest_count() < MOST_REPEATS => MOST_REPEATS,
            () => self.times.min(MOST_REPEATS),
        };
        let seed = if own.call.has_data() { seed } else { 0 };
        let transfer = Transfer { seed, repeat: repeat as u32, ..own.clone() };
        let check = own.may_leave_messages().then(|| own.with_plain_data());
        [transfer].into_iter().chain(check).map(Step::Transfer).collect()
    }
}
