//! The start of a search for bugs in collectives, in which nothing is forced.
//!
//! Bugs in everyday calls matter most, and a library may have more bugs than a run has time to
//! triage. So the first plans keep to those calls, mostly. A short tour in between runs every kind
//! of step once, so that even a short run has tried them all.

use std::collections::BTreeSet;

use itertools::iproduct;
use strum::IntoEnumIterator;

use super::coverage::can_call;
use crate::calls::{Call, Completion, Constructor, Form};
use crate::case::Step;
use crate::generate::Profile;
use crate::model::Flag;
use crate::model::features::{Features, Property, Tag};
use crate::random::{Choices, Focus, Stage};

/// The tour starts after this many plans.
const BASIC_PLANS: u64 = 200;
/// Up to here, the plans after the tour are basic too. A library's bugs in rarer steps end its
/// pool, and would hide those that need many calls in one process.
const LAST_BASIC_PLAN: u64 = 1000;
/// Settings are forced after this many.
const EARLY_PLANS: u64 = 2200;
/// The most plans that are generated for the tour. Some kinds cannot be had, as on one rank.
const TOUR_ATTEMPTS: u32 = 3000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Transfer(Call, Form),
    Other(Tag),
}

pub struct Stages {
    plans: u64,
    /// The kinds of step that the tour has yet to run.
    untried: BTreeSet<Kind>,
    attempts_left: u32,
}

impl Stages {
    pub fn new(profile: &Profile) -> Self {
        // A sibling has so few kinds of step that its first plans run them all.
        if profile.api.sibling().is_some() {
            let plans = EARLY_PLANS - BASIC_PLANS;
            return Self { plans, untried: BTreeSet::new(), attempts_left: 0 };
        }
        let capabilities = &profile.capabilities;
        let transfers = iproduct!(Call::iter(), Form::iter());
        let transfers = transfers.filter(|(call, form)| {
            Focus::Collectives.makes(*call) && can_call(capabilities, *call, *form)
        });
        let has_grids = transfers.clone().any(|(_, form)| form.takes_matrix());
        let constructors = Constructor::iter().filter(|it| match it {
            Constructor::Session | Constructor::Threads => false,
            _ => it.makes_communicator() || (has_grids && it.makes_grid()),
        });
        let others = constructors.map(Tag::Create).chain(Completion::iter().map(Tag::Wait));
        let others = others.chain([Property::Free.into()]).map(Kind::Other);
        let untried =
            transfers.map(|(call, form)| Kind::Transfer(call, form)).chain(others).collect();
        Self { plans: 0, untried, attempts_left: TOUR_ATTEMPTS }
    }

    pub fn is_early(&self) -> bool {
        self.plans < EARLY_PLANS
    }

    pub fn is_past_the_basics(&self) -> bool {
        self.plans >= LAST_BASIC_PLAN
    }

    /// Where the library has stopped taking new edges, there is no need to wait.
    pub fn skip_ahead(&mut self) {
        self.plans =
            self.plans.max(if self.plans < BASIC_PLANS { BASIC_PLANS } else { EARLY_PLANS });
    }

    pub fn is_touring(&self) -> bool {
        self.plans >= BASIC_PLANS && self.attempts_left > 0 && !self.untried.is_empty()
    }

    /// The stage of the next plan.
    pub fn draw(&mut self, random: &mut Choices<'_, '_>) -> Stage {
        if self.is_touring() {
            self.attempts_left -= 1;
            return Stage::EVERY_STEP;
        }
        match (self.plans, random.below(100)) {
            (..LAST_BASIC_PLAN, _) | (..EARLY_PLANS, ..40) => Stage::BASIC,
            (..EARLY_PLANS, ..95) => Stage::COMMON,
            _ => Stage::ALL,
        }
    }

    pub fn is_untried(&self, step: &Step, features: &Features) -> bool {
        kinds(step, features).any(|kind| self.untried.contains(&kind))
    }

    /// On the tour, a transfer that has been tried could only end the plan before the untried ones.
    /// A pending one stays, since a wait needs it.
    pub fn belongs_on_tour(&self, step: &Step, features: &Features) -> bool {
        step.transfer().is_none_or(|it| it.has(Flag::Pending)) || self.is_untried(step, features)
    }

    /// Takes note of the steps of a plan that have run, or that it failed at.
    pub fn observe<'a>(&mut self, steps: impl Iterator<Item = (&'a Step, &'a Features)>) {
        self.plans += 1;
        if !self.untried.is_empty() {
            steps.for_each(|(step, features)| self.cross_off(step, features));
        }
    }

    pub fn cross_off(&mut self, step: &Step, features: &Features) {
        for kind in kinds(step, features) {
            self.untried.remove(&kind);
        }
    }
}

fn kinds<'a>(step: &Step, features: &'a Features) -> impl Iterator<Item = Kind> + use<'a> {
    let transfer = step.transfer().map(|transfer| Kind::Transfer(transfer.call, transfer.form));
    let tags = features.tags.iter().take(if transfer.is_some() { 0 } else { usize::MAX });
    transfer.into_iter().chain(tags.cloned().map(Kind::Other))
}
