//! Shares a search's time out among the parts of MPI, with more for those that give new causes.
//!
//! Time is counted in plans and launches, and not by the clock, so that a seed fixes the choices.

use std::collections::BTreeMap;

use crate::random::{Choices, Focus, Stage};

/// In units of the time that a plan of collectives takes.
const LAUNCH_COST: f64 = 100.0;
/// The time after which a new cause counts half as much.
const HALF_LIFE: f64 = 4000.0;
const MOST_CREDIT: f64 = 4.0;
/// The first plans of a focus are basic, and the next ones common. Nothing is forced until then.
const BASIC_PLANS: u64 = 30;
const EARLY_PLANS: u64 = 120;

pub struct Shares(BTreeMap<Focus, Share>);

#[derive(Default)]
struct Share {
    plans: u64,
    /// The time that it has had, with each part divided by its weight at the time.
    used: f64,
    /// Grows with each new cause, and fades.
    credit: f64,
}

/// A larger part of MPI gets more time before any cause is known.
fn base_weight(focus: Focus) -> f64 {
    match focus {
        Focus::Collectives => 6.0,
        Focus::OneSided | Focus::Files => 3.0,
        Focus::Messages | Focus::Threads => 1.0,
        Focus::Partitioned | Focus::Communicators => 0.6,
    }
}

/// How many plans of collectives take as long as one plan with this focus.
pub fn plan_cost(focus: Focus) -> usize {
    match focus {
        Focus::Collectives | Focus::Messages | Focus::Partitioned => 1,
        Focus::Communicators => 2,
        Focus::OneSided | Focus::Files => 3,
        Focus::Threads => 6,
    }
}

/// How many plans on four ranks take about as long as one plan on this many, where cores are few.
pub fn width_cost(ranks: usize) -> usize {
    (ranks / 4).max(1).pow(2)
}

impl Shares {
    pub fn new(available: &[Focus]) -> Self {
        Self(available.iter().map(|focus| (*focus, Share::default())).collect())
    }

    pub fn has(&self, focus: Focus) -> bool {
        self.0.contains_key(&focus)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The focus that is furthest behind.
    pub fn next(&self) -> Focus {
        let behind = self.0.iter().min_by(|a, b| a.1.used.total_cmp(&b.1.used));
        behind.map_or(Focus::Collectives, |(focus, _)| *focus)
    }

    /// `width` says how many times more ranks than usual the epoch had.
    pub fn add_epoch(&mut self, focus: Focus, plans: usize, width: f64) {
        let Some(share) = self.0.get_mut(&focus) else { return };
        let cost = (LAUNCH_COST + (plans * plan_cost(focus)) as f64) * width;
        share.used += cost / (base_weight(focus) * (1.0 + share.credit));
        share.credit *= 0.5_f64.powf(cost / HALF_LIFE);
    }

    pub fn add_plan(&mut self, focus: Focus) {
        self.0.entry(focus).and_modify(|share| share.plans += 1);
    }

    pub fn add_cause(&mut self, focus: Focus) {
        self.0.entry(focus).and_modify(|share| share.credit = MOST_CREDIT.min(share.credit + 1.0));
    }

    pub fn is_early(&self, focus: Focus) -> bool {
        self.0.get(&focus).is_none_or(|share| share.plans < EARLY_PLANS)
    }

    /// The stage of the next plan, for any focus but collectives.
    pub fn draw_stage(&self, focus: Focus, random: &mut Choices<'_, '_>) -> Stage {
        // Unusual data would only meet the bugs of the collectives again.
        let is_about_steps = matches!(focus, Focus::Threads | Focus::Communicators);
        match (self.0.get(&focus).map_or(0, |share| share.plans), random.below(100)) {
            (_, ..90) if is_about_steps => Stage::PLAIN_DATA,
            (..BASIC_PLANS, _) => Stage::BASIC,
            (_, ..25) => Stage::PLAIN_DATA,
            (..EARLY_PLANS, _) | (_, ..60) => Stage::COMMON,
            _ => Stage::ALL,
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn epochs_by_focus(shares: &mut Shares, fruitful: Option<Focus>) -> BTreeMap<Focus, usize> {
        let epochs = (0..200).map(|_| {
            let focus = shares.next();
            shares.add_epoch(focus, 200, 1.0);
            fruitful.filter(|it| *it == focus).inspect(|it| shares.add_cause(*it));
            focus
        });
        epochs.counts().into_iter().collect()
    }

    #[test]
    fn time_follows_new_causes_and_evens_out_when_they_stop() {
        let shares = &mut Shares::new(&[Focus::OneSided, Focus::Files]);
        let fruitful = epochs_by_focus(shares, Some(Focus::Files));
        assert!(fruitful[&Focus::Files] > 4 * fruitful[&Focus::OneSided], "{fruitful:?}");
        epochs_by_focus(shares, None);
        let dry = epochs_by_focus(shares, None);
        assert!(dry[&Focus::Files].abs_diff(dry[&Focus::OneSided]) <= 2, "{dry:?}");
    }
}
