//! What a pool of ranks can run, which is what plans are generated for.

use strum::IntoEnumIterator;

use crate::calls::Capability;
use crate::case::{Conditions, Step};
use crate::library;
use crate::model::{Communicator, Resolved, Selection, Settings, Transfer, settings};
use crate::random::{Focus, Stage};
use crate::sibling::Api;

#[derive(Clone, Debug)]
pub struct Profile {
    pub api: Api,
    pub ranks: usize,
    pub settings: Settings,
    pub conditions: Conditions,
    pub capabilities: Vec<Capability>,
    /// The most bytes in one message, and in all of a rank's buffers.
    pub max_bytes: u64,
    pub rank_budget: u64,
    /// Sizes at which the library switches protocol or algorithm.
    pub thresholds: Vec<u64>,
    pub stage: Stage,
    pub selection: Selection,
    /// Settings that force an algorithm. Their calls are made only in the ways that run it.
    pub aimed_at: Vec<String>,
    /// Each plan picks one for most of its steps. Not empty.
    pub foci: Vec<Focus>,
    /// Those that a plan may mix in.
    pub other_foci: Vec<Focus>,
    /// A plan is one step, with a message of about `max_bytes`.
    pub is_huge: bool,
}

impl Profile {
    pub fn admits(&self, step: &Step, resolved: &Resolved) -> bool {
        resolved.exchange.as_ref().is_none_or(|it| it.largest_block() <= self.max_bytes)
            && step.needs().iter().all(|needed| self.capabilities.contains(needed))
            && self.api.lacks(step, resolved).is_none()
            && self.selection.admits_step(step.transfer(), step.constructor(), &resolved.comm)
            && step.transfer().is_none_or(|it| self.reaches_its_algorithm(it, &resolved.comm))
            && self.conditions.broken_by(step, resolved).is_none()
    }

    fn reaches_its_algorithm(&self, transfer: &Transfer, comm: &Communicator) -> bool {
        let is_for_the_call =
            |name: &&String| settings::collective(name).is_some_and(|it| it.call == transfer.call);
        let mut own = self.aimed_at.iter().filter(is_for_the_call).peekable();
        own.peek().is_none()
            || own.any(|name| {
                transfer.form.is_direct()
                    && settings::picks_code_of(name, transfer)
                    && name.contains("_INTER_") == comm.is_inter()
            })
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            api: Api::Mpi,
            ranks: 5,
            settings: Settings::new(),
            conditions: Conditions::default(),
            capabilities: library::all_capabilities().collect(),
            max_bytes: 1 << 20,
            rank_budget: 16 << 20,
            thresholds: Vec::new(),
            stage: Stage::ALL,
            selection: Selection::default(),
            aimed_at: Vec::new(),
            foci: Focus::iter().collect(),
            other_foci: Focus::iter().collect(),
            is_huge: false,
        }
    }
}
