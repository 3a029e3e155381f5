//! A plan, and the one function that says whether it is valid.
//!
//! All ranks go through the steps in one order and skip those that they have no part in, which is
//! why no valid plan can deadlock.

use std::collections::BTreeSet;

use layerfuzz_rank::board::MAX_RANKS;

use super::Step;
use crate::calls::{Capability, Constructor};
use crate::model::features::{Features, Property, Tag};
use crate::model::settings::{self, MULTIPLE, THREADS};
use crate::model::{Resolved, Scope, Settings, SlotSizes, Transfer};
use crate::random::Focus;

pub const MAX_STEPS: usize = 100_000;

/// Settings, and steps that run under them. `docs/plans.md` describes its text.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(crate) ranks: usize,
    pub(crate) settings: Settings,
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug)]
pub struct BrokenRule {
    pub step: Option<usize>,
    pub rule: String,
}

impl Plan {
    pub(crate) fn validate(&self) -> Result<Vec<Resolved>, BrokenRule> {
        if !(1..=MAX_RANKS).contains(&self.ranks) || self.steps.len() > MAX_STEPS {
            let ranks = format!("`ranks N`, from 1 to {MAX_RANKS}");
            let rule = format!("a plan needs {ranks}, and at most {MAX_STEPS} steps");
            return Err(BrokenRule { step: None, rule });
        }
        let mut scope = Scope::new(self.ranks);
        let admit = |(index, step): (usize, &Step)| {
            let resolved = step.resolve(&scope).inspect(|resolved| scope.commit(resolved));
            resolved.map_err(|rule| BrokenRule { step: Some(index), rule })
        };
        self.steps.iter().enumerate().map(admit).collect()
    }

    pub(crate) fn resolve(&self) -> Vec<Resolved> {
        self.validate().expect("plans are valid by construction")
    }

    pub(crate) fn transfers(&self) -> impl Iterator<Item = &Transfer> + Clone {
        self.steps.iter().filter_map(Step::transfer)
    }

    pub(crate) fn finalizes(&self) -> bool {
        self.steps.last() == Some(&Step::FINALIZE)
    }

    pub(crate) fn needs(&self) -> impl Iterator<Item = Capability> {
        self.steps.iter().flat_map(Step::needs)
    }

    pub(crate) fn has_threads(&self) -> bool {
        self.steps.iter().any(|step| step.constructor() == Some(Constructor::Threads))
    }

    /// Its settings, and the one that its threads need.
    pub(crate) fn launch_settings(&self) -> Settings {
        let threads = self.has_threads().then(|| (THREADS.to_owned(), MULTIPLE.to_owned()));
        self.settings.clone().into_iter().chain(threads).collect()
    }

    /// The part of MPI that a minimal plan is about.
    pub(crate) fn focus(&self) -> Focus {
        let focus = |(step, resolved): (&Step, Resolved)| match step {
            Step::Transfer(transfer) => Some(Focus::of(transfer.call, &resolved.comm)),
            Step::Window(_) => Some(Focus::OneSided),
            Step::File(_) => Some(Focus::Files),
            _ => None,
        };
        let last = self.steps.iter().zip(self.resolve()).filter_map(focus).next_back();
        if self.has_threads() { Focus::Threads } else { last.unwrap_or(Focus::Communicators) }
    }

    /// All features of a step, with those that come from the settings.
    pub(crate) fn features(&self, step: &Step, resolved: &Resolved) -> Features {
        let mut features = step.features(resolved, self.ranks);
        features.tags.extend(Tag::settings(&self.settings));
        let is_forced = |it| self.settings.keys().any(|name| settings::picks_code_of(name, it));
        if !step.transfer().is_some_and(is_forced) {
            features.tags.insert(Property::DefaultAlgorithm.into());
        }
        features
    }

    /// The tags of all steps, without those that come from the settings.
    pub(crate) fn tags(&self) -> BTreeSet<Tag> {
        let steps = self.steps.iter().zip(self.resolve());
        steps.flat_map(|(step, resolved)| step.features(&resolved, self.ranks).tags).collect()
    }

    /// The same ranks and settings, with other steps.
    pub(crate) fn with_steps(&self, steps: Vec<Step>) -> Self {
        Self { ranks: self.ranks, settings: self.settings.clone(), steps }
    }

    pub(crate) fn with_only(&self, transfer: Transfer) -> Self {
        self.with_steps(vec![Step::Transfer(transfer)])
    }

    pub(crate) fn with_step(&self, index: usize, step: Step) -> Self {
        let mut changed = self.clone();
        changed.steps[index] = step;
        changed
    }

    /// A copy in which every transfer is changed.
    pub(crate) fn with_transfers(&self, mut change: impl FnMut(&mut Transfer)) -> Self {
        let mut changed = self.clone();
        for step in &mut changed.steps {
            if let Step::Transfer(transfer) = step {
                change(transfer);
            }
        }
        changed
    }

    pub(crate) fn with_settings(&self, settings: Settings) -> Self {
        Self { ranks: self.ranks, settings, steps: self.steps.clone() }
    }

    /// `None` removes the setting.
    pub(crate) fn with_setting(&self, name: &str, value: Option<&str>) -> Self {
        let mut changed = self.clone();
        changed.settings.remove(name);
        changed.settings.extend(value.map(|value| (name.to_owned(), value.to_owned())));
        changed
    }

    pub(crate) fn without_invalid_steps(mut self) -> Self {
        let mut scope = Scope::new(self.ranks);
        self.steps.retain(|step| step.resolve(&scope).map(|it| scope.commit(&it)).is_ok());
        self
    }

    /// Only these steps, and those that make their communicators.
    pub(crate) fn slice(&self, chosen: &[usize]) -> Self {
        self.with_steps(slice(&self.steps, chosen)).without_invalid_steps()
    }

    /// The plan with MPI's own calls in place of an upper library's. `None` if it has none.
    pub(crate) fn in_plain_mpi(&self) -> Option<Self> {
        self.steps.iter().find_map(Step::upper_library)?;
        let steps = self.steps.iter().zip(self.validate().ok()?);
        Some(self.with_steps(steps.map(|(step, it)| step.in_plain_mpi(&it)).collect()))
    }

    /// Plans of one message each, sent in the ways that the plan's upper library sends them.
    pub(crate) fn as_upper_library_messages(&self) -> Vec<Self> {
        let library = self.steps.iter().find_map(Step::upper_library);
        let Some((library, plain)) = library.zip(self.in_plain_mpi()) else { return Vec::new() };
        let messages = plain.transfers().flat_map(|transfer| library.as_own_messages(transfer));
        messages.map(|message| self.with_only(message)).collect()
    }
}

/// The chosen steps, and those that make their communicators.
pub fn slice(steps: &[Step], chosen: &[usize]) -> Vec<Step> {
    let (mut needed, mut kept) = (BTreeSet::new(), Vec::new());
    for (index, step) in steps.iter().enumerate().rev() {
        let resources = step.resources();
        if resources.makes.is_some_and(|made| needed.remove(&made)) || chosen.contains(&index) {
            needed.extend(resources.uses);
            kept.push(step.clone());
        }
    }
    kept.reverse();
    kept
}

/// The bytes of buffers that one rank holds at most while it runs these steps.
pub fn rank_memory(resolved: &[Resolved]) -> u64 {
    let mut slots = SlotSizes::default();
    resolved.iter().for_each(|resolved| slots.grow(resolved));
    slots.total()
}
