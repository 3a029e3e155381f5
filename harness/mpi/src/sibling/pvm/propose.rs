//! Proposes steps that PVM can make.

use itertools::Itertools;

use super::DESCRIPTION;
use super::messages::TYPES;
use super::transfers::{self, OPERATORS, takes_array};
use crate::area::communicators::{Create, Frees, Method, Regroups, creation_percent, draw_subset};
use crate::area::transfer::{choose_counts, draw_numbers};
use crate::area::{Area, Proposal};
use crate::calls::{Call, Form, Primitive, SendMode};
use crate::case::Step;
use crate::model::{Datatype, Flag, Options, Transfer, WORLD};
use crate::random::Breadth::{Basic, Common};
use crate::random::{Switch, datatypes};
use crate::sibling::propose::{draw_call, draw_comm, draw_options, draw_primitive, draw_strided};

const GROUPS: Switch = Switch::step("groups", 50, Basic);
const POLLING: Switch = Switch::step("polling", 30, Basic);
const STRUCTS: Switch = Switch::data("structs", 20, Common);
/// The types of the calls on whole arrays are the first of [`TYPES`].
const ARRAY_TYPES: usize = 8;

pub fn step(proposal: &mut Proposal<'_, '_, '_>) -> Step {
    if proposal.swarm.has(GROUPS) && proposal.random.percent(creation_percent(proposal.scope) / 2) {
        let members = draw_subset(proposal.random, proposal.scope.comms[&WORLD].size(), 1);
        let create = Create::propose(proposal, WORLD, Method::Split { members, rest: false });
        // Each join takes a barrier of all tasks.
        return Step::Create(Create { repeat: create.repeat.min(50), ..create });
    }
    (Regroups.propose(proposal).map(Step::Regroup))
        .or_else(|| Frees.propose(proposal).map(Step::Free))
        .unwrap_or_else(|| Step::Transfer(transfer(proposal)))
}

fn transfer(proposal: &mut Proposal<'_, '_, '_>) -> Transfer {
    let call = draw_call(proposal, &DESCRIPTION);
    let (comm, size) = draw_comm(proposal, |_| true).expect("the world exists");
    proposal.comm = comm;
    let mut transfer = Transfer { comm, ..Transfer::new(call) };
    transfer.root = if call.has_root() { proposal.random.below(size) } else { 0 };
    if matches!(call, Call::Allgather | Call::Alltoall) {
        transfer.form = Form::Messages;
    } else if call.is_message() {
        let to = proposal.random.below(size);
        transfer.options = Options::Message { to, mode: SendMode::Standard };
        if to == transfer.root || proposal.swarm.has(POLLING) {
            transfer.form = Form::Nonblocking;
        }
        if call == Call::Send && to != transfer.root {
            draw_numbers(proposal, &mut transfer, size - 1);
        }
    }
    transfer.op = transfer.op.map(|_| proposal.random.pick(OPERATORS).0);
    let mut transfer = draw_options(proposal, &DESCRIPTION, transfer);
    if transfer.peers > 1 {
        transfer.pieces = 1;
        transfer.flags.remove(&Flag::AnyTag);
        transfer.flags.insert(Flag::AnySource);
    }
    if call != Call::Reduce {
        transfer.flags.remove(&Flag::InPlace);
    }
    if call.has_data() {
        [transfer.send, transfer.recv] = draw_datatypes(proposal, &transfer).map(|it| vec![it]);
        choose_counts(proposal, &mut transfer);
    }
    if !transfers::sends_without_gaps(&transfer) {
        transfer.flags.remove(&Flag::DataInPlace);
    }
    transfer.flags.extend(transfers::needs_narrow_data(&transfer).then_some(Flag::Narrow));
    transfer
}

/// One for each side.
fn draw_datatypes(proposal: &mut Proposal<'_, '_, '_>, transfer: &Transfer) -> [Datatype; 2] {
    let names = TYPES.iter().unique_by(|row| row.1).map(|row| row.0);
    let names = names.take(if takes_array(transfer) { ARRAY_TYPES } else { usize::MAX });
    let names = names.collect_vec();
    let draw = |proposal: &mut Proposal<'_, '_, '_>| -> Primitive {
        draw_primitive(proposal, transfer, names.iter().copied())
    };
    let first = draw(proposal);
    if takes_array(transfer) || transfer.has(Flag::OneCall) {
        [first; 2].map(Datatype::Primitive)
    } else if proposal.swarm.has(STRUCTS) {
        let fields = [first, draw(proposal), draw(proposal)];
        let fields = &fields[..proposal.random.between(2, 3)];
        [(); 2].map(|()| datatypes::unit(proposal.random, fields))
    } else {
        [(); 2].map(|()| draw_strided(proposal, first))
    }
}
