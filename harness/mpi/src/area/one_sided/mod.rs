//! One-sided calls. A step is a whole epoch, in which one or more origins access a window.

mod epoch;
mod windows;

use layerfuzz_core::Layer;
use layerfuzz_rank::script::{Arg, Handle, HandleKind, Script};
use strum::IntoEnumIterator;

pub use self::windows::Windows;
use super::Proposal;
use super::transfer::{Calls, Participant, TransferArea, address, draw_form, draw_numbers};
use crate::calls::{
    Call, Capability, Direction, Flush, Op, Parameter, Pattern, Synchronization, WindowKind,
};
use crate::model::features::{Features, Property, add_properties};
use crate::model::{
    Access, Accesses, Block, Communicator, Flag, Options, Origin, Transfer, require,
};
use crate::random::Breadth::{Basic, Common};
use crate::random::Switch;
use crate::script::{call, communicator, constant, int};

const SYNCHRONIZATION: Switch = Switch::step("synchronization", 55, Basic);
const FLUSHES: Switch = Switch::step("flushes", 50, Basic);
const MIXED_CALLS: Switch = Switch::step("mixed accesses", 30, Common);
const DISPLACEMENTS: Switch = Switch::data("displacements", 50, Basic);
/// Those that may go to one place at once, with one operator.
const ATOMICS: [Call; 3] = [Call::Accumulate, Call::GetAccumulate, Call::FetchAndOp];

pub struct OneSided;

impl TransferArea for OneSided {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        let comm = &proposal.scope.comms[&proposal.comm];
        let window = comm.window().filter(|_| proposal.call.is_one_sided())?;
        let mut transfer = draw_form(proposal);
        draw_numbers(proposal, &mut transfer, comm.size());
        let (random, swarm) = (&mut *proposal.random, proposal.swarm);
        let fitting =
            Synchronization::iter().filter(|it| it.is_passive() || !transfer.form.has_request());
        let switched_on = fitting.clone().filter(|it| swarm.has_for(SYNCHRONIZATION, it));
        let sync = random.pick_or(switched_on, fitting);
        let flushes = sync.is_passive() && swarm.has(FLUSHES);
        let is_mixed = transfer.peers > 1 && swarm.has(MIXED_CALLS) && random.percent(60);
        let others = Call::iter().filter(|it| is_mixed && go_together(&transfer, *it));
        transfer.options = Options::Access(Access {
            to: random.below(comm.size()),
            at: if swarm.has(DISPLACEMENTS) { random.magnitude(1, window.bytes / 4) } else { 0 },
            sync,
            flush: if flushes { random.pick(Flush::iter()) } else { Flush::None },
            beside: random.pick(others.map(Some).chain([None])),
        });
        Some(transfer)
    }

    fn check(&self, transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
        let (Transfer { call, form, peers, .. }, access) = (transfer, transfer.access());
        let is_passive = access.sync.is_passive();
        require!(is_passive || !form.has_request(), "a request needs a passive epoch");
        require!(is_passive || access.flush == Flush::None, "a flush needs a passive epoch");
        require!(*peers <= comm.size(), "the window has {} ranks", comm.size());
        require!(transfer.target.len() == 1, "an access has one `target` datatype");
        if let Some(other) = access.beside {
            require!(
                *peers > 1 && go_together(transfer, other),
                "`{other}` cannot go beside `{call}`"
            );
        }
        for origin in (Accesses { transfer, comm }).origins() {
            let is_one_element = transfer.counts == [1]
                && transfer.datatypes().all(|datatype| datatype.primitive().is_some());
            let takes_one = origin.call.takes(Parameter::TargetElement);
            require!(is_one_element || !takes_one, "`{}` takes one predefined value", origin.call);
            let fetches = origin.call.pattern() == Pattern::Fetch;
            require!(fetches || transfer.op != Some(Op::NoOp), "`no-op` is for calls that fetch");
        }
        Ok(())
    }

    fn capability(&self, _: &Transfer) -> Option<Capability> {
        Some(Capability::Windows)
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        let Participant { transfer, comm, member, .. } = *participant;
        let accesses = Accesses { transfer, comm };
        let mut calls = Calls { init: exchange_addresses(participant), ..Calls::default() };
        epoch::open(&accesses, member, &mut calls);
        if let Some(origin) = accesses.origin(member) {
            for piece in 0..transfer.pieces {
                let args = arguments(participant, origin, piece);
                participant.post_as(
                    &mut calls,
                    origin.call.function(transfer.form),
                    transfer.form,
                    args,
                );
            }
        }
        epoch::close(&accesses, member, share_fetched_values(participant), &mut calls);
        calls
    }

    fn add_features(&self, transfer: &Transfer, comm: &Communicator, features: &mut Features) {
        features.tags.extend(comm.window().into_iter().flat_map(windows::tags));
        add_properties(features, [(Property::Displaced, transfer.access().at != 0)]);
    }

    fn own_layers(&self, _: &Transfer) -> &'static [Layer] {
        &[Layer::OneSided, Layer::PointToPoint, Layer::Transport]
    }
}

/// Whether other origins may make the call `other` in the same epoch.
fn go_together(transfer: &Transfer, other: Call) -> bool {
    let both = [transfer.call, other];
    let are_among = |calls: &[Call]| both.iter().all(|call| calls.contains(call));
    transfer.call != other
        && other.has_form(transfer.form)
        && (are_among(&[Call::Put, Call::Get]) || are_among(&ATOMICS))
}

fn arguments(participant: &mut Participant<'_>, origin: Origin, piece: usize) -> Vec<Arg> {
    let Participant { transfer, exchange, comm, .. } = *participant;
    let accesses = Accesses { transfer, comm };
    let own = |direction, index: usize| {
        let side = exchange.side(origin.member, direction).expect("its call has this buffer");
        (side, &side.blocks[if side.is_unordered { origin.number } else { index }])
    };
    let element = |(side, block): (_, &Block)| address(side, block.offset);
    let side = exchange.side(origin.target, Direction::Target);
    let place = side.map(|side| side.blocks[accesses.place(origin, piece)].displacement);
    let target = match place {
        None => [constant("MPI_PROC_NULL"), int(0)],
        Some(bytes) if is_dynamic(comm) => {
            [int(origin.target), Arg::Sum(base_address(&accesses, origin), bytes)]
        }
        Some(displacement) => [int(origin.target), Arg::Int(displacement)],
    };
    let datatype = exchange.index_of(&transfer.target[0]);
    let count = transfer.counts[0].checked_div(exchange.datatypes[datatype].1.units).unwrap_or(1);
    let is_ignored = transfer.has(Flag::Nulls);
    let mut args = Vec::new();
    for parameter in origin.call.parameters() {
        match *parameter {
            Parameter::Block(Direction::Send) if is_ignored => {
                args.extend([constant("NULL"), int(0), constant("MPI_DATATYPE_NULL")]);
            }
            Parameter::Element(Direction::Send) if is_ignored => args.push(constant("NULL")),
            Parameter::Block(direction) => {
                let (side, block) = own(direction, piece);
                args.extend(participant.message(side, block));
            }
            Parameter::Element(direction) => args.push(element(own(direction, piece))),
            Parameter::Compared => {
                args.push(element(own(Direction::Send, transfer.pieces + piece)))
            }
            Parameter::TargetBlock => {
                args.extend(target.clone());
                args.extend([Arg::Int(count as i64), participant.datatype(datatype)]);
            }
            Parameter::TargetElement => {
                args.extend([participant.datatype(datatype)].into_iter().chain(target.clone()));
            }
            other => args.extend(participant.arguments(&[other])),
        }
    }
    args
}

fn is_dynamic(comm: &Communicator) -> bool {
    comm.window().is_some_and(|window| window.kind == WindowKind::Dynamic)
}

/// Holds the address of the memory that an origin's target has attached.
fn base_address(accesses: &Accesses<'_>, origin: Origin) -> Handle {
    Handle(
        HandleKind::Address,
        1 + if accesses.share_a_target() { 0 } else { origin.number as u32 },
    )
}

/// In a dynamic window, a displacement is an address on the target.
fn exchange_addresses(participant: &Participant<'_>) -> Script {
    let Participant { transfer, comm, member, .. } = *participant;
    let (accesses, mut script) = (Accesses { transfer, comm }, Script::new());
    let (Some(window), Some(parent)) = (comm.window(), comm.parent()) else { return script };
    let targets = if accesses.share_a_target() { 1 } else { transfer.peers };
    for origin in accesses.origins().take(targets).filter(|_| is_dynamic(comm)) {
        let address = Arg::Pointer(base_address(&accesses, origin));
        if origin.target == member {
            let base = Arg::Buffer { slot: transfer.comm.slot(), offset: window.skew.into() };
            script.push(call("MPI_Get_address", [base, address.clone()]));
        }
        let from = [int(origin.target), communicator(parent)];
        script.push(call(
            "MPI_Bcast",
            [address, int(1), constant("MPI_AINT")].into_iter().chain(from),
        ));
    }
    script
}

/// Gives every rank all values that the origins have fetched, where their order is checked.
fn share_fetched_values(participant: &mut Participant<'_>) -> Script {
    let Participant { transfer, comm, .. } = *participant;
    let side = participant.side(Direction::Recv).filter(|side| side.is_unordered);
    let Some((side, parent)) = side.zip(comm.parent()) else { return Script::new() };
    let broadcast = |origin: Origin| {
        let block = &side.blocks[origin.number];
        let value = [address(side, block.offset), int(1), participant.datatype(block.datatype)];
        call("MPI_Bcast", value.into_iter().chain([int(origin.member), communicator(parent)]))
    };
    Accesses { transfer, comm }.origins().map(broadcast).collect()
}
