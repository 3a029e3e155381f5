//! What the steps that make a window and that open a file share.

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::Create;
use crate::area::Proposal;
use crate::calls::Hint;
use crate::model::{CommId, Communicator, Resolved, Scope, Structure, require};
use crate::random::{Breadth, Focus, Switch};

const HINTS: Switch = Switch::data("hints", 35, Breadth::Common);

impl<M: Clone> Create<M> {
    pub fn resolve_resource(
        &self,
        scope: &Scope,
        most_repeats: u32,
        structure: impl FnOnce(&Communicator) -> Result<Structure, String>,
    ) -> Result<Resolved, String> {
        let end = CommId::RESOURCES_END;
        require!(self.id.0 < end, "a window or a file has a number below {end}");
        require!(
            !scope.is_busy(self.id.slot()),
            "a pending transfer uses buffer {}",
            self.id.slot()
        );
        self.resolve(scope, most_repeats, |parent| {
            require!(can_be_parent(parent), "it needs an intra-communicator of the main thread");
            Ok(parent.with_structure(structure(parent)?))
        })
    }
}

fn can_be_parent(comm: &Communicator) -> bool {
    comm.is_mpi_communicator() && !comm.is_inter() && comm.lineage.threads.is_none()
}

/// Whether the next step makes something for this focus to work on. The first comes at once.
pub fn resource_is_due(proposal: &mut Proposal<'_, '_, '_>, focus: Focus) -> bool {
    let has_one = proposal.scope.comms.values().any(|comm| focus.works_on(comm, true));
    proposal.focus == focus && (!has_one || proposal.random.percent(6))
}

/// With its size.
pub fn draw_parent(proposal: &mut Proposal<'_, '_, '_>) -> (CommId, usize) {
    let parents = proposal.scope.comms.iter().filter(|(_, comm)| can_be_parent(comm));
    let (id, comm) = proposal.random.pick(parents);
    (*id, comm.size())
}

pub fn draw_hints(proposal: &mut Proposal<'_, '_, '_>, fits: fn(Hint) -> bool) -> Vec<Hint> {
    let percent = if proposal.swarm.has(HINTS) { 30 } else { 0 };
    let mut hints = proposal.random.some(percent, Hint::iter().filter(|hint| fits(*hint)));
    while check_hints(&hints, fits).is_err() {
        hints.remove(proposal.random.below(hints.len()));
    }
    hints
}

pub fn check_hints(hints: &[Hint], fits: fn(Hint) -> bool) -> Result<(), String> {
    if let Some(unfit) = hints.iter().find(|hint| !fits(**hint)) {
        return Err(format!("the hint `{unfit}` does not fit this step"));
    }
    let mut keys = hints.iter().flat_map(|hint| hint.entries()).map(|entry| entry.0);
    require!(keys.all_unique(), "two of these hints set the same key");
    Ok(())
}
