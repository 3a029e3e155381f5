//! The areas of MPI. Each has one folder, and knows nothing of the others or of whole plans.
//!
//! `transfer` holds what the areas that move data share.

pub mod collectives;
pub mod communicators;
mod complexity;
mod fields;
pub mod files;
pub mod local;
pub mod messages;
pub mod one_sided;
pub mod partitioned;
pub mod requests;
pub mod transfer;

use std::fmt::Display;

use layerfuzz_core::Layer;

pub use self::complexity::{Complexity, smaller_numbers};
pub use self::fields::{Fields, parse_value, write_field};
use crate::calls::{Call, Capability};
use crate::model::features::{Features, Tag};
use crate::model::{CommId, Resolved, Scope, Selection, Transfer};
use crate::random::{Choices, Focus, Swarm};
use crate::script::RankScript;

/// The data of a step, and its line in a plan.
pub trait StepData: Clone + Display {
    /// The words that can start its line.
    fn words() -> Vec<String>;

    /// `word` is one of [`Self::words`].
    fn parse(word: &str, fields: &mut Fields<'_>) -> Result<Self, String>;

    fn resources(&self) -> Resources {
        Resources::default()
    }

    /// Replaces a communicator wherever the step names it.
    fn rename(&mut self, _old: CommId, _new: CommId) {}
}

/// The communicators that a step names. Shrinking follows them from step to step.
#[derive(Default)]
pub struct Resources {
    pub uses: Option<CommId>,
    pub makes: Option<CommId>,
}

/// All that is done with the steps of one area.
pub trait Area: Sync {
    type Step: StepData;

    /// A random step, or `None` to let the next area propose one. It need not be valid.
    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Self::Step>;

    /// What the step does, or the rule that it breaks.
    fn resolve(&self, step: &Self::Step, scope: &Scope) -> Result<Resolved, String>;

    /// The function that a reader would blame.
    fn function(&self, step: &Self::Step) -> Option<String>;

    /// What a library must have to run the step.
    fn needs(&self, _step: &Self::Step) -> Vec<Capability> {
        Vec::new()
    }

    /// Writes its calls. `members` holds the script of each member of the step's communicator.
    fn lower(&self, step: &Self::Step, resolved: &Resolved, members: &mut [&mut RankScript]);

    /// Adds to the features that follow from the communicator.
    fn features(&self, step: &Self::Step, resolved: &Resolved, features: &mut Features);

    fn complexity(&self, _step: &Self::Step) -> Complexity {
        Complexity::default()
    }

    /// Candidates for shrinking, simplest first. They need not be valid.
    fn simpler(
        &self,
        _step: &Self::Step,
        _resolved: &Resolved,
        _aspect: Aspect,
    ) -> Vec<Self::Step> {
        Vec::new()
    }

    /// Adapts the step to its communicator of `size` losing the member `gone`.
    fn remove_member(&self, _step: &mut Self::Step, _gone: usize, _size: usize) {}

    /// The layers of MPI that the step's data goes through.
    fn layers(&self, _step: &Self::Step) -> Vec<Layer> {
        Vec::new()
    }

    /// For experiments: transfers on a world of `ranks` that do the step's work in `layer` alone.
    fn isolate(&self, _step: &Self::Step, _layer: Layer, _ranks: usize) -> Vec<Transfer> {
        Vec::new()
    }

    /// For triggers: steps that may share their code with this one.
    fn alternatives(&self, _step: &Self::Step) -> Option<Alternatives<Self::Step>> {
        None
    }
}

/// What an area may look at to propose a step.
pub struct Proposal<'p, 'u, 'a> {
    pub random: &'p mut Choices<'u, 'a>,
    pub swarm: &'p Swarm,
    pub scope: &'p Scope,
    pub capabilities: &'p [Capability],
    pub selection: &'p Selection,
    pub focus: Focus,
    /// Message sizes at which the library switches protocol or algorithm.
    pub thresholds: &'p [u64],
    /// Where a transfer goes, and its call. They are drawn once for all areas that move data.
    pub comm: CommId,
    pub call: Call,
}

/// What one pass of shrinking simplifies in each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aspect {
    Resources,
    Options,
    Call,
    Datatypes,
    UnevenCounts,
    Counts,
    Numbers,
}

/// Steps that differ from one step in a single tag.
pub struct Alternatives<S> {
    pub own: Tag,
    pub others: Vec<(Tag, S)>,
}
