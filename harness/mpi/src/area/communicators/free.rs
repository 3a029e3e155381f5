//! The step that frees a communicator or a window, or closes a file.

use std::fmt;

use crate::area::{Area, Fields, Proposal, Resources, StepData};
use crate::model::features::{Features, Property, Tag};
use crate::model::{CommId, Effect, Resolved, Scope, WORLD, require};
use crate::script::RankScript;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Free(pub CommId);

impl fmt::Display for Free {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "free comm={}", self.0)
    }
}

impl StepData for Free {
    fn words() -> Vec<String> {
        vec!["free".to_owned()]
    }

    fn parse(_: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        fields.required("comm").map(Self)
    }

    fn resources(&self) -> Resources {
        Resources { uses: Some(self.0), makes: None }
    }

    fn rename(&mut self, old: CommId, new: CommId) {
        self.0.replace(old, new);
    }
}

pub struct Frees;

impl Area for Frees {
    type Step = Free;

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Free> {
        let made = proposal.scope.comms.keys().copied().filter(|id| *id != WORLD);
        let is_due = proposal.scope.comms.len() > 1 && proposal.random.percent(4);
        is_due.then(|| Free(proposal.random.pick(made)))
    }

    fn resolve(&self, &Free(id): &Free, scope: &Scope) -> Result<Resolved, String> {
        let resolved = scope.step_on(id)?;
        require!(id != WORLD, "the world cannot be freed");
        let has_lines = scope.comms.iter().any(|(other, it)| *other != id && it.grid() == Some(id));
        require!(!has_lines, "a grid is freed after its rows and columns");
        require!(
            resolved.comm.lineage.threads != Some(id),
            "threads keep their communicators to the end"
        );
        let is_parent = scope.comms.values().any(|it| it.parent() == Some(id));
        require!(!is_parent, "the ranks of a window or a file still meet on this communicator");
        let is_in_use =
            resolved.comm.parent().is_some() && scope.pending.iter().any(|it| it.comm == id);
        require!(!is_in_use, "an access to this window or file is still pending");
        let pending = scope.pending.iter().filter(|pending| pending.comm == id).copied().collect();
        Ok(Resolved { pending, effect: Effect::Free(id), ..resolved })
    }

    fn function(&self, _: &Free) -> Option<String> {
        Some("MPI_Comm_free".to_owned())
    }

    fn lower(&self, Free(id): &Free, _: &Resolved, members: &mut [&mut RankScript]) {
        members.iter_mut().for_each(|rank| rank.free(*id));
    }

    fn features(&self, _: &Free, resolved: &Resolved, features: &mut Features) {
        features.tags =
            Tag::outstanding(&resolved.pending).chain([Property::Free.into()]).collect();
    }
}
