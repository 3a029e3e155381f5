//! What the siblings share in proposing transfers.

use itertools::Itertools;

use super::Description;
use super::strides::size;
use crate::area::Proposal;
use crate::area::transfer::{choose_options, without_unfit_flags};
use crate::calls::{Call, Primitive};
use crate::model::{CommId, Communicator, Datatype, Transfer};
use crate::random::Breadth::Basic;
use crate::random::Switch;

const STRIDES: Switch = Switch::data("strides", 45, Basic);
const OWN_FLAG: Switch = Switch::data("sibling's flag", 45, Basic);

/// One of the calls that the plan has switched on. A barrier if the user wants none of them.
pub fn draw_call(proposal: &mut Proposal<'_, '_, '_>, library: &Description) -> Call {
    let Proposal { swarm, selection, .. } = *proposal;
    let wanted = library.calls.iter().copied().filter(|call| selection.wants_call(*call));
    let wanted = wanted.pad_using(1, |_| Call::Barrier).collect_vec();
    let switch = Switch::step("call", swarm.pick("share of calls", [100, 40, 15]), Basic);
    let switched_on = wanted.iter().filter(|call| swarm.has_for(switch, call));
    *proposal.random.pick_or(switched_on, wanted.iter())
}

/// The newest counts twice, or few would see much use.
pub fn draw_comm(
    proposal: &mut Proposal<'_, '_, '_>,
    fits: fn(&Communicator) -> bool,
) -> Option<(CommId, usize)> {
    let fitting = proposal.scope.comms.iter().filter(|(_, comm)| fits(comm)).collect_vec();
    let newest = fitting.last()?;
    let (id, comm) = proposal.random.pick(fitting.iter().chain([newest]));
    Some((**id, comm.size()))
}

/// Gives the transfer what all have, and some of the library's flags.
pub fn draw_options(
    proposal: &mut Proposal<'_, '_, '_>,
    library: &Description,
    mut transfer: Transfer,
) -> Transfer {
    choose_options(proposal, &mut transfer);
    transfer.flags.retain(|flag| library.flags.contains(flag));
    let own = library.flags.iter().copied().filter(|flag| flag.is_for_a_sibling());
    let swarm = proposal.swarm;
    transfer.flags.extend(proposal.random.some(70, own.filter(|it| swarm.has_for(OWN_FLAG, it))));
    without_unfit_flags(transfer, &proposal.scope.comms[&proposal.comm])
}

/// One of the types with these names. Ints are the likeliest.
pub fn draw_primitive<'a>(
    proposal: &mut Proposal<'_, '_, '_>,
    transfer: &Transfer,
    names: impl Iterator<Item = &'a str>,
) -> Primitive {
    let fitting = names.filter_map(Primitive::named);
    let fitting = fitting.filter(|it| transfer.op.is_none_or(|op| op.applies_to(*it)));
    let choices = if proposal.random.percent(25) { 1 } else { usize::MAX };
    proposal.random.pick(fitting.take(choices).collect_vec())
}

/// Values of this type, with gaps between them in some plans.
pub fn draw_strided(proposal: &mut Proposal<'_, '_, '_>, primitive: Primitive) -> Datatype {
    let plain = Datatype::Primitive(primitive);
    match proposal.swarm.has(STRIDES) && proposal.random.percent(70) {
        true => plain.resized(0, proposal.random.pick([2, 2, 3, 4, 7]) * size(primitive) as i64),
        false => plain,
    }
}
