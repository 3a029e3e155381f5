//! Runs each call in each form many times in one step, to find what it leaks.
//!
//! A table that fills up or a tag that wraps needs many calls in one process. In a library with many
//! bugs, no pool lives long enough to make them by chance.

use std::collections::BTreeSet;

use crate::calls::{Call, Form};
use crate::case::{Plan, Step, slice};
use crate::generate::Generated;
use crate::model::{Flag, Resolved, Settings, Transfer};
use crate::random::Focus;

/// Past the 1,024 entries that many fixed tables have.
const ROUNDS: u32 = 1100;
/// A soak takes as long as dozens of plans, so at least this many come between two.
const PLANS_BETWEEN: u32 = 40;
/// Of one round.
const MOST_WORK: u64 = 16 << 10;

#[derive(Default)]
pub struct Soak {
    passed: BTreeSet<(Call, Form)>,
    plans_since: u32,
}

impl Soak {
    /// A soak that is made from a step of `plan`, if one is due.
    pub fn derive(&mut self, plan: &Generated, ranks: usize) -> Option<Generated> {
        self.plans_since = self.plans_since.saturating_add(1);
        if self.plans_since <= PLANS_BETWEEN {
            return None;
        }
        let steps = plan.steps.iter().zip(&plan.resolved).enumerate();
        let mut fitting = steps.filter_map(|(index, (step, resolved))| {
            Some((index, step.transfer().filter(|it| self.suits(it, resolved))?))
        });
        let (index, transfer) = fitting.next()?;
        let mut steps = slice(&plan.steps, &[index]);
        *steps.last_mut()? =
            Step::Transfer(transfer.with(|to| (to.repeat, to.late) = (ROUNDS, None)));
        let soak = Plan { ranks, settings: Settings::new(), steps };
        soak.validate().ok()?;
        self.plans_since = 0;
        Some(Generated::from(&soak))
    }

    pub fn note_pass(&mut self, steps: &[Step]) {
        let soaked = steps.iter().filter_map(Step::transfer).filter(|it| it.repeat == ROUNDS);
        self.passed.extend(soaked.map(|it| (it.call, it.form)));
    }

    fn suits(&self, transfer: &Transfer, resolved: &Resolved) -> bool {
        let is_wildcard_race = transfer.call.is_message() && transfer.peers > 1;
        !self.passed.contains(&(transfer.call, transfer.form))
            && Focus::Collectives.makes(transfer.call)
            && resolved.comm.size() > 1
            && resolved.exchange.as_ref().is_some_and(|it| it.work() <= MOST_WORK)
            && !(is_wildcard_race || transfer.has(Flag::Pending) || transfer.may_leave_messages())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_is_soaked_until_it_passes() {
        let text = "layerfuzz plan 1\nranks 3\nbcast count=900000\nsplit new=1 members=2,0\nscan comm=1 late=1\nbarrier";
        let (plan, mut soak) = (Generated::from(&text.parse::<Plan>().unwrap()), Soak::default());
        let mut next = |passes| {
            let made = (0..=PLANS_BETWEEN).find_map(|_| soak.derive(&plan, 3))?;
            if passes {
                soak.note_pass(&made.steps);
            }
            Some(made.steps.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))
        };
        let scan = "split new=1 members=2,0; scan comm=1 repeat=1100";
        assert_eq!([next(false).unwrap(), next(true).unwrap()], [scan, scan]);
        assert_eq!(next(true).unwrap(), "barrier repeat=1100");
        assert_eq!(next(true), None);
    }
}
