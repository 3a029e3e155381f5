//! Proposes steps that OpenSHMEM can make.

use super::{DESCRIPTION, accesses, collectives};
use crate::area::communicators::{Create, Free, Frees, Method, creation_percent};
use crate::area::transfer::{choose_counts, draw_numbers};
use crate::area::{Area, Proposal};
use crate::calls::{Call, Form, Op, Pattern, Synchronization};
use crate::case::Step;
use crate::model::{Access, CommId, Datatype, Flag, Memory, Options, Transfer, WORLD, Window};
use crate::random::Breadth::{Basic, Common};
use crate::random::Switch;
use crate::sibling::propose::{draw_call, draw_comm, draw_options, draw_primitive, draw_strided};

const ACTIVE_SETS: Switch = Switch::step("active sets", 50, Basic);
const REALLOCATION: Switch = Switch::step("reallocation", 40, Basic);
const DISPLACEMENTS: Switch = Switch::data("displacements", 50, Basic);
const NONBLOCKING: Switch = Switch::step("nonblocking", 35, Basic);
const MIXED_CALLS: Switch = Switch::step("mixed accesses", 30, Common);
const USUAL_STRIDED_VALUES: u64 = 521;
/// Those that the collectives without an operator take, by their size.
const MOVED_TYPES: [&str; 4] = ["int", "long", "double", "float"];

pub fn step(proposal: &mut Proposal<'_, '_, '_>) -> Step {
    let Proposal { swarm, scope, .. } = *proposal;
    let call = draw_call(proposal, &DESCRIPTION);
    if let Some(free) = Frees.propose(proposal) {
        return Step::Free(free);
    }
    if !call.is_one_sided() {
        return match swarm.has(ACTIVE_SETS) && proposal.random.percent(creation_percent(scope) / 2)
        {
            true => Step::Create(active_set(proposal)),
            false => Step::Transfer(collective(proposal, call)),
        };
    }
    let allocates = swarm.has(REALLOCATION) && proposal.random.percent(30);
    match draw_comm(proposal, |it| it.window().is_some()) {
        Some((id, _)) if allocates && proposal.random.percent(50) => Step::Free(Free(id)),
        Some(window) if !allocates => Step::Transfer(access(proposal, call, window)),
        _ => {
            let most =
                swarm.most_bytes.saturating_mul(4).clamp(1024, accesses::MOST_WINDOW_BYTES / 2);
            let bytes = proposal.random.magnitude(most / 4, most).next_multiple_of(16);
            Step::Window(Create::propose(proposal, WORLD, Window { bytes, ..Window::default() }))
        }
    }
}

fn active_set(proposal: &mut Proposal<'_, '_, '_>) -> Create<Method> {
    let (random, size) = (&mut *proposal.random, proposal.scope.comms[&WORLD].size());
    let (first, stride) =
        (random.below(size).min(random.below(size)), random.pick([1, 1, 2, 2, 4]));
    let most = random.between(1, size).max(random.between(1, size));
    let members = (first..size).step_by(stride).take(most).collect();
    let method = Method::Split { members, rest: false };
    Create { repeat: 1, ..Create::propose(proposal, WORLD, method) }
}

fn collective(proposal: &mut Proposal<'_, '_, '_>, call: Call) -> Transfer {
    let (comm, size) = draw_comm(proposal, |it| it.window().is_none()).expect("the world exists");
    proposal.comm = comm;
    let root = if call.has_root() { proposal.random.below(size) } else { 0 };
    let op = call.reduces().then(|| proposal.random.pick(collectives::OPERATORS).0);
    let plain = Transfer { comm, root, op, ..Transfer::new(call) };
    let mut transfer =
        Transfer { memory: Memory::Reused, ..draw_options(proposal, &DESCRIPTION, plain) };
    if call.reduces() {
        let names = collectives::TYPES.iter().map(|row| row.0);
        let primitive = draw_primitive(proposal, &transfer, names);
        transfer = transfer.of_type(Datatype::Primitive(primitive));
    } else if call.has_data() {
        transfer.flags.remove(&Flag::InPlace);
        let primitive = draw_primitive(proposal, &transfer, MOVED_TYPES.into_iter());
        [transfer.send, transfer.recv] = [(); 2].map(|()| match call {
            Call::Alltoall => vec![draw_strided(proposal, primitive)],
            _ => vec![Datatype::Primitive(primitive)],
        });
    }
    if call.has_data() {
        draw_counts(proposal, &mut transfer);
    }
    transfer
}

fn access(
    proposal: &mut Proposal<'_, '_, '_>,
    call: Call,
    (comm, size): (CommId, usize),
) -> Transfer {
    use Synchronization::{Fence, Lock, LockAll};
    proposal.comm = comm;
    let mut transfer = Transfer { comm, root: proposal.random.below(size), ..Transfer::new(call) };
    draw_numbers(proposal, &mut transfer, size);
    let (random, swarm) = (&mut *proposal.random, proposal.swarm);
    let bytes = proposal.scope.comms[&comm].window().map_or(0, |it| it.bytes);
    let sync = random.pick([Fence, Fence, LockAll, LockAll, Lock]);
    if sync.is_passive() && !call.reduces() && swarm.has(NONBLOCKING) {
        transfer.form = Form::Nonblocking;
    }
    let pairs = [[Call::Put, Call::Get], [Call::Accumulate, Call::FetchAndOp]];
    let mut others = pairs.into_iter().filter(|it| it.contains(&call)).flatten();
    let is_mixed = transfer.peers > 1 && swarm.has(MIXED_CALLS);
    transfer.options = Options::Access(Access {
        to: random.below(size),
        at: if swarm.has(DISPLACEMENTS) { random.magnitude(1, bytes / 4) } else { 0 },
        sync,
        beside: others.find(|other| is_mixed && *other != call),
        ..Access::default()
    });
    let ops = [Op::Replace, Op::NoOp, Op::Sum, Op::Sum, Op::Band, Op::Bor, Op::Bxor];
    let ops = &ops[..if call == Call::CompareAndSwap { 2 } else { ops.len() }];
    transfer.op = transfer.op.map(|_| *random.pick(ops));
    let mut transfer = draw_options(proposal, &DESCRIPTION, transfer);
    let types = transfer.op.map_or(&accesses::TYPES[..], accesses::atomic_types);
    let primitive = draw_primitive(proposal, &transfer, types.iter().map(|row| row.0));
    transfer = transfer.of_type(Datatype::Primitive(primitive));
    // Only with counting data is the order of racing calls checked.
    if call.pattern() == Pattern::Fetch && transfer.peers > 1 && proposal.random.percent(70) {
        (transfer.seed, transfer.memory) = (0, Memory::Reused);
    }
    if !call.reduces() {
        if transfer.form == Form::Blocking {
            transfer = transfer.of_type(draw_strided(proposal, primitive));
            transfer.target = vec![draw_strided(proposal, primitive)];
        }
        draw_counts(proposal, &mut transfer);
    }
    transfer
}

/// A strided call moves its values one by one, so a long one is slow and kept rare.
fn draw_counts(proposal: &mut Proposal<'_, '_, '_>, transfer: &mut Transfer) {
    choose_counts(proposal, transfer);
    let is_strided =
        transfer.datatypes().chain(&transfer.target).any(|it| it.primitive().is_none());
    if is_strided && proposal.random.percent(95) {
        transfer.counts.iter_mut().for_each(|count| *count %= USUAL_STRIDED_VALUES);
    }
}
