//! Guesses triggers for failures that two versions share, which are never minimized.
//!
//! Failures of one call that have something unusual in common are taken for one fault. Its trigger
//! is all that their failing steps share, so it widens with each further failure.

use std::collections::BTreeSet;

use itertools::chain;
use layerfuzz_core::{Failure, Symptom};

use crate::calls::{Op, Primitive};
use crate::case::Plan;
use crate::model::features::{Amount, Clause, Property, Tag, Trigger};
use crate::model::settings;

/// A step counts as smaller than those that failed only below this share of their bytes.
const SIZE_MARGIN: u64 = 4;

#[derive(Default)]
pub struct SharedFailures(Vec<Cluster>);

struct Cluster {
    symptom: Symptom,
    /// The call, and the settings that pick its code.
    code: BTreeSet<Tag>,
    /// The other tags that all of its failing steps have.
    common: BTreeSet<Tag>,
    least_bytes: u64,
    least_ranks: u64,
}

/// Whether few steps have this tag, so that two failures hardly share it by chance.
fn is_telling(tag: &Tag) -> bool {
    use Property::{Partitions, Reordered, RootZero, Subset};
    match tag {
        Tag::Choice(choice) => !choice.is_plain(),
        Tag::Op(Op::Sum) | Tag::Type(Primitive::INT) | Tag::Setting(_) => false,
        _ => !matches!(tag, Tag::Property(RootZero | Subset | Reordered | Partitions)),
    }
}

impl Cluster {
    fn of(plan: &Plan, failure: &Failure) -> Option<Self> {
        let (index, step) = plan.steps.iter().enumerate().nth(failure.step?)?;
        let features = plan.features(step, &plan.resolve()[index]);
        let picks_code =
            |name: &str| step.transfer().is_some_and(|it| settings::picks_code_of(name, it));
        let is_relevant = |tag: &&Tag| {
            tag.as_setting().is_none_or(|it| {
                picks_code(&it.name)
                    || settings::is_placement(&it.name)
                    || settings::is_component(&it.name)
            })
        };
        let (code, common) = features.tags.iter().filter(is_relevant).cloned().partition(|tag| {
            tag.names_the_call()
                || *tag == Property::DefaultAlgorithm.into()
                || tag.as_setting().is_some_and(|it| picks_code(&it.name))
        });
        let amount = |amount| features.amounts.get(&amount).copied().unwrap_or(0);
        let (least_bytes, least_ranks) = (amount(Amount::Bytes), amount(Amount::Ranks));
        let cluster = Self { symptom: failure.symptom, code, common, least_bytes, least_ranks };
        // A wait or a free fails for what came before it.
        (step.transfer().is_some() || step.constructor().is_some()).then_some(cluster)
    }

    fn is_plain(&self) -> bool {
        !self.common.iter().any(is_telling)
    }

    fn is_forced(&self) -> bool {
        self.code.iter().any(|tag| tag.as_setting().is_some())
    }

    /// How much speaks for one fault in both. `None` if too little does.
    fn likeness(&self, other: &Self) -> Option<usize> {
        let shared = self.common.intersection(&other.common).filter(|tag| is_telling(tag)).count();
        let is_alike = match shared {
            0 => {
                self.symptom == other.symptom
                    && (self.is_forced() || self.is_plain() || other.is_plain())
            }
            _ => true,
        };
        (self.code == other.code && is_alike).then_some(shared)
    }

    fn trigger(&self) -> Trigger {
        let tags = chain!(&self.code, &self.common).cloned().map(Clause::tag);
        let bounds = [
            (Amount::Bytes, self.least_bytes / SIZE_MARGIN),
            (Amount::Ranks, self.least_ranks.min(3)),
        ];
        let bounds = bounds.into_iter().filter(|(_, least)| *least > 1);
        layerfuzz_core::Trigger(
            tags.chain(bounds.map(|(it, least)| Clause::AtLeast(it, least))).collect(),
        )
    }
}

impl SharedFailures {
    pub fn add(&mut self, plan: &Plan, failure: &Failure) {
        let Some(new) = Cluster::of(plan, failure) else { return };
        let alike = self.0.iter_mut().filter_map(|old| Some((old.likeness(&new)?, old)));
        match alike.max_by_key(|(likeness, _)| *likeness) {
            Some((_, old)) => {
                old.common = &old.common & &new.common;
                old.least_bytes = old.least_bytes.min(new.least_bytes);
                old.least_ranks = old.least_ranks.min(new.least_ranks);
            }
            None => self.0.push(new),
        }
    }

    /// A trigger that takes a whole call holds only in every other round. It is often too wide, as
    /// when the fault needs earlier steps, and would hide every new fault in that call.
    pub fn triggers(&self, round: u64) -> impl Iterator<Item = Trigger> {
        let holds =
            move |it: &&Cluster| round.is_multiple_of(2) || it.is_forced() || !it.is_plain();
        self.0.iter().filter(holds).map(Cluster::trigger)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(step: &str) -> Plan {
        format!("layerfuzz plan 1\nranks 3\n{step}").parse().unwrap()
    }

    #[test]
    fn a_trigger_is_what_the_failures_of_one_fault_share() {
        let failure = Failure { step: Some(0), ..Failure::new(Symptom::Crash, "", "") };
        let mut shared = SharedFailures::default();
        for step in [
            "reduce root=1 count=900 type=double in-place skew=1",
            "reduce root=2 count=4000 op=max in-place",
            "reduce count=0 null-buffers",
        ] {
            shared.add(&plan(step), &failure);
        }
        let is_avoided = |step| {
            let plan = plan(step);
            let features = plan.features(&plan.steps[0], &plan.resolve()[0]);
            shared.triggers(1).any(|trigger| trigger.matches(&features))
        };
        assert!(is_avoided("reduce root=2 count=2000 type=float op=min in-place"));
        assert!(is_avoided("reduce count=0 null-buffers"));
        for other in
            ["reduce root=2 count=2000", "reduce root=2 in-place", "allreduce count=2000 in-place"]
        {
            assert!(!is_avoided(other), "{other}");
        }
        shared.add(&plan("bcast"), &failure);
        assert_eq!([0, 1].map(|round| shared.triggers(round).count()), [3, 2]);
    }
}
