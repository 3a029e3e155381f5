//! Proposes what all transfers have, from the features that a plan has switched on.

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::flags::allows;
use crate::area::Proposal;
use crate::calls::{Call, Capability, Form};
use crate::model::{Communicator, Flag, Memory, Selection, Transfer};
use crate::random::Breadth::{All, Basic, Common};
use crate::random::{Choices, Focus, Swarm, Switch};

const PEERS: Switch = Switch::step("peers", 45, Basic);
const PIECES: Switch = Switch::step("pieces", 35, Basic);
const UNALIGNED: Switch = Switch::data("unaligned", 30, Basic);
const LATE_RANKS: Switch = Switch::data("late ranks", 3, Basic);

fn form_switch(form: Form) -> Option<Switch> {
    match form {
        Form::Blocking => Some(Switch::step("blocking", 50, Basic)),
        Form::Nonblocking => Some(Switch::step("nonblocking", 50, Common)),
        Form::Persistent => Some(Switch::step("persistent", 25, All)),
        Form::Messages => Some(Switch::step("as messages", 5, Common)),
        Form::Split => Some(Switch::step("split", 35, Common)),
        // It follows from the communicator.
        Form::Blacs => None,
    }
}

/// A sibling draws its own flags.
fn flag_switch(flag: Flag, focus: Focus) -> Option<Switch> {
    Some(match flag {
        Flag::InPlace => Switch::data("flag", 40, Basic),
        Flag::Pending | Flag::Poll | Flag::LargeCount => Switch::step("flag", 40, Common),
        Flag::Nulls | Flag::AnySource | Flag::AnyTag => Switch::data("flag", 40, Common),
        Flag::FreeEarly => Switch::data("flag", 40, All),
        Flag::Status | Flag::Probe | Flag::Cancel | Flag::ProcNull | Flag::Roomy
            if focus == Focus::Collectives =>
        {
            Switch::step("flag", 4, All)
        }
        Flag::Status | Flag::Matched => Switch::step("flag", 60, Basic),
        Flag::Probe | Flag::PolledProbe | Flag::Roomy | Flag::Ring | Flag::Arrived => {
            Switch::step("flag", 40, Basic)
        }
        Flag::Cancel | Flag::Asserts | Flag::EmptyGroups => Switch::step("flag", 30, Common),
        Flag::ProcNull | Flag::External32 => Switch::data("flag", 15, Common),
        Flag::Bottom => Switch::data("flag", 15, Common),
        Flag::NullBuffers => Switch::data("flag", 8, Common),
        Flag::Twice | Flag::LargeTypes => Switch::data("flag", 8, All),
        Flag::RoundUp | Flag::RoundDown => Switch::data("flag", 4, All),
        Flag::ManyTypes => Switch::data("flag", 1, All),
        Flag::Raw | Flag::DataInPlace | Flag::Multicast | Flag::OneCall => return None,
        Flag::Narrow | Flag::Typed | Flag::Sized | Flag::LoadStore => return None,
    })
}

/// One of the calls that the plan has switched on, and that suits the communicator.
/// `None` if the user wants no call that suits it. `is_made` says that it is not the world.
pub fn draw_call(
    random: &mut Choices<'_, '_>,
    swarm: &Swarm,
    (focus, selection): (Focus, &Selection),
    (comm, is_made): (&Communicator, bool),
) -> Option<Call> {
    let wants_neighbors = comm.has_topology() && random.percent(75);
    let wanted =
        Call::iter().filter(|it| focus.makes(*it) && selection.admits_call(*it, comm, is_made));
    let wanted = wanted.filter(|call| comm.has_topology() || !call.is_neighborhood()).collect_vec();
    let is_any_fit = wanted.iter().any(|call| call.is_neighborhood() == wants_neighbors);
    let fitting =
        wanted.into_iter().filter(|it| it.is_neighborhood() == wants_neighbors || !is_any_fit);
    fitting.clone().next()?;
    let switch = Switch::step("call", swarm.pick("share of calls", [100, 30, 10]), Basic);
    let mut calls = fitting.clone().filter(|call| swarm.has_for(switch, call)).collect_vec();
    if calls.is_empty() {
        calls.extend(fitting);
    }
    // A message with a request has modes and wildcards in each form, so it counts twice.
    let varied = calls.iter().filter(|call| **call == Call::Send);
    Some(*random.pick(calls.iter().chain(varied)))
}

/// A transfer with the proposal's call and communicator, in a form that the plan has switched on.
pub fn draw_form(proposal: &mut Proposal<'_, '_, '_>) -> Transfer {
    let Proposal { swarm, scope, call, comm, .. } = *proposal;
    let is_on = |form: &&Form| form_switch(**form).is_some_and(|switch| swarm.has(switch));
    let forms = call.forms().iter().filter(is_on).copied().collect_vec();
    let form = if forms.is_empty() { call.forms()[0] } else { *proposal.random.pick(&forms) };
    let root = if call.has_root() { proposal.random.below(scope.comms[&comm].size()) } else { 0 };
    Transfer { form, comm, root, ..Transfer::new(call) }
}

/// Gives the transfer up to `most_peers` peers, and its pieces.
pub fn draw_numbers(
    proposal: &mut Proposal<'_, '_, '_>,
    transfer: &mut Transfer,
    most_peers: usize,
) {
    let (random, swarm) = (&mut *proposal.random, proposal.swarm);
    if swarm.has(PEERS) && random.percent(60) {
        transfer.peers = random.between(2.min(most_peers), most_peers.min(8));
    }
    if swarm.has(PIECES) && random.percent(60) {
        let is_burst = transfer.peers == 1 && swarm.has_small_messages() && random.percent(15);
        transfer.pieces = random.magnitude(2, if is_burst { 300 } else { 4 }) as usize;
    }
}

pub fn draw_memory(random: &mut Choices<'_, '_>, swarm: &Swarm) -> Memory {
    // Libraries cache the addresses of large buffers only.
    let percent = if swarm.has_small_messages() { 4 } else { 30 };
    if swarm.has(Switch::data("remapping", percent, Basic)) {
        random.pick([Memory::Reused, Memory::Remapped, Memory::Remapped, Memory::Fresh])
    } else {
        Memory::Reused
    }
}

pub fn choose_options(proposal: &mut Proposal<'_, '_, '_>, transfer: &mut Transfer) {
    let Proposal { swarm, scope, capabilities, focus, .. } = *proposal;
    let (random, comm) = (&mut *proposal.random, &scope.comms[&transfer.comm]);
    transfer.seed = random.seed();
    let repeats = Switch::data("repeats", if swarm.has_small_messages() { 15 } else { 6 }, Basic);
    let is_wildcard_race = transfer.peers > 1 && transfer.call.is_message();
    let can_repeat = !transfer.call.is_on_file() && !is_wildcard_race && transfer.pieces <= 4;
    if swarm.has(repeats) && random.percent(40) && can_repeat {
        let most = if swarm.most_bytes <= 64 && random.percent(10) { 400 } else { 12 };
        transfer.repeat = random.magnitude(2, most) as u32;
    }
    let has_data = transfer.call.has_data();
    let late_percent = if has_data { 30 * usize::from(swarm.has(LATE_RANKS)) } else { 40 };
    if random.percent(late_percent) && transfer.repeat < 8 {
        transfer.late = Some(random.below(comm.size()));
    }
    let is_on = |flag: &Flag| flag_switch(*flag, focus).is_some_and(|it| swarm.has_for(it, flag));
    for flag in Flag::iter().filter(is_on) {
        let percent = match flag {
            Flag::LargeCount | Flag::LargeTypes => {
                30 * usize::from(capabilities.contains(&Capability::LargeCounts))
            }
            Flag::ProcNull | Flag::ManyTypes => 25,
            _ => 60,
        };
        if random.percent(percent) && allows(transfer, comm, flag) {
            transfer.flags.insert(flag);
        }
    }
    let mut slots = scope.free_slots().to_vec();
    if random.percent(50) {
        slots = random.shuffled(slots);
    }
    transfer.buffers = [slots[0], slots[1]];
    if has_data {
        transfer.memory = draw_memory(random, swarm);
        transfer.skew = if swarm.has(UNALIGNED) { random.below(16) as u8 } else { 0 };
    }
}
