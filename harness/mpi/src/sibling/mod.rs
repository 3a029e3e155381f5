//! MPI's siblings: libraries that run the same plans with calls of their own.
//!
//! Each has one folder. The model says what a step must do, whichever library runs it.

mod description;
mod lower;
mod propose;
pub mod pvm;
pub mod shmem;
mod strides;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;

use layerfuzz_core::Layer;
use layerfuzz_rank::script::Script;

pub use self::description::{Description, Frame, Piece};
use crate::area::Proposal;
use crate::area::communicators::Method;
use crate::calls::{Op, Primitive};
use crate::case::{self, Lowered, Plan, Step};
use crate::model::features::Tag;
use crate::model::{Resolved, Settings, Transfer, require};
use crate::script::RankScript;

pub trait Sibling: Sync {
    fn description(&self) -> &'static Description;

    /// What the library lacks for a step that [`Description`] allows, in words that follow "has no".
    fn check(&self, step: &Step, resolved: &Resolved) -> Result<(), String>;

    /// The function that a reader would blame.
    fn function(&self, step: &Step) -> Option<String>;

    /// A random step. It need not be valid.
    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Step;

    /// Writes the calls of all ranks, members of the step's communicator or not.
    fn lower(&self, step: &Step, resolved: &Resolved, ranks: &mut [RankScript]);

    fn layers(&self, step: &Step) -> Vec<Layer> {
        step.layers()
    }

    /// The same transfer, made so that its data does not go through UCX.
    fn bypassing_ucx(&self, _transfer: &Transfer) -> Option<Transfer> {
        None
    }

    /// The words that start the program after them on this many ranks.
    fn launcher(&self, compiler: &Path, ranks: usize) -> anyhow::Result<Vec<String>>;

    /// The same for a user's program, which may start its other ranks itself.
    fn launcher_of_program(
        &self,
        compiler: &Path,
        ranks: usize,
        _program: &str,
    ) -> anyhow::Result<Vec<String>> {
        self.launcher(compiler, ranks)
    }

    /// The variables that bring these settings about.
    fn environment(&self, _settings: &Settings) -> Vec<(String, String)> {
        Vec::new()
    }

    /// What a reproducer has around the plan's calls.
    fn frame(&self, plan: &Plan) -> Frame;

    /// One sentence on why the plan is a legal program. `function` is the one that fails.
    fn legality(&self, plan: &Plan, function: &str) -> String;
}

/// Whose calls the steps of a plan become.
#[derive(Clone, Copy)]
pub enum Api {
    Mpi,
    Sibling(&'static dyn Sibling),
}

impl Api {
    pub fn sibling(self) -> Option<&'static dyn Sibling> {
        if let Self::Sibling(sibling) = self { Some(sibling) } else { None }
    }

    pub fn description(self) -> Option<&'static Description> {
        self.sibling().map(Sibling::description)
    }

    pub fn name(self) -> &'static str {
        self.description().map_or("MPI", |it| it.name)
    }

    /// What it lacks for the step, in words that follow "has no".
    pub fn lacks(self, step: &Step, resolved: &Resolved) -> Option<String> {
        let sibling = self.sibling()?;
        check_kind(sibling.description(), step).and_then(|()| sibling.check(step, resolved)).err()
    }

    pub fn lacks_for(self, plan: &Plan) -> Option<String> {
        self.sibling()?;
        plan.steps.iter().zip(plan.resolve()).find_map(|(step, it)| self.lacks(step, &it))
    }

    pub fn function(self, step: &Step) -> Option<String> {
        self.sibling().map_or_else(|| step.function(), |it| it.function(step))
    }

    /// A sibling has no constants for these, or not for all.
    pub fn operator_name(self, op: Op) -> String {
        if self == Self::Mpi { op.constant() } else { op.to_string() }
    }

    pub fn type_name(self, primitive: Primitive) -> String {
        if self == Self::Mpi {
            primitive.constant()
        } else {
            primitive.name().replace("c_", "").replace('_', " ")
        }
    }

    pub fn layers(self, step: &Step) -> Vec<Layer> {
        self.sibling().map_or_else(|| step.layers(), |it| it.layers(step))
    }

    /// A sibling's words for a feature, where MPI's do not fit. Empty if it needs none.
    pub fn phrase(self, tag: &Tag) -> Option<&'static str> {
        let mut rows = self.description()?.phrases.iter().chain(strides::PHRASES);
        rows.find(|row| row.0 == *tag).map(|row| row.1)
    }

    /// It must lack nothing for these steps.
    pub fn scripts(self, ranks: usize, steps: &[Step], resolved: &[Resolved]) -> Vec<Script> {
        match self {
            Self::Mpi => case::scripts(ranks, steps, resolved),
            Self::Sibling(sibling) => lower::scripts(sibling, ranks, steps, resolved),
        }
    }

    pub fn lower(self, ranks: usize, steps: Vec<Step>, resolved: Vec<Resolved>) -> Lowered {
        let scripts = self.scripts(ranks, &steps, &resolved);
        Lowered::new(steps, resolved, &scripts)
    }
}

fn check_kind(library: &Description, step: &Step) -> Result<(), String> {
    match step {
        Step::Transfer(transfer) => {
            let Transfer { call, form, .. } = *transfer;
            require!(library.calls.contains(&call), "`{call}`");
            require!(library.forms.contains(&form), "`form={form}`");
            let mut flags = transfer.flags.iter().filter(|flag| !flag.is_for_a_sibling());
            flags.find(|it| !library.flags.contains(it)).map_or(Ok(()), |it| Err(format!("`{it}`")))
        }
        Step::Create(create) => {
            use Method::{Create, CreateGroup, Dup, Split};
            let is_subset =
                matches!(create.method, Dup | Split { .. } | Create { .. } | CreateGroup { .. });
            require!(is_subset, "`{}`", create.method.constructor());
            Ok(())
        }
        _ => {
            let lacking = step.needs().into_iter().find(|it| !library.capabilities.contains(it));
            lacking.map_or(Ok(()), |it| Err(it.to_string()))
        }
    }
}

impl PartialEq for Api {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
