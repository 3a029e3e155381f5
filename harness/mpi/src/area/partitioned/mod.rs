//! Partitioned messages from one rank to one or more others.

use itertools::{Itertools, chain};
use layerfuzz_core::Layer;
use layerfuzz_rank::script::{Arg, Handle, Script};
use strum::IntoEnumIterator;

use super::Proposal;
use super::transfer::{Calls, Participant, TransferArea, draw_form, draw_numbers};
use crate::calls::{Capability, Class, Direction, Form, Ready};
use crate::model::features::{Features, Property, add_properties};
use crate::model::{Communicator, Flag, Options, Partitions, Shape, Transfer, require};
use crate::random::{Breadth, Switch};
use crate::script::{FLAG, READY_TAG, call, check, communicator, constant, int, ints, polled};

const MAX_PARTITIONS: u64 = 256;
const UNEQUAL: Switch = Switch::data("unequal partitions", 50, Breadth::Basic);

pub struct Partitioned;

impl TransferArea for Partitioned {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        let mut transfer =
            (proposal.call.class() == Class::Partitioned).then(|| draw_form(proposal))?;
        let comm = &proposal.scope.comms[&transfer.comm];
        draw_numbers(proposal, &mut transfer, if comm.is_inter() { 1 } else { comm.size() });
        let random = &mut *proposal.random;
        let [sent, other] = [(); 2].map(|()| random.pick([1, 2, 2, 3, 4, 4, 6, 8, 32]));
        let received = if proposal.swarm.has(UNEQUAL) { other } else { sent };
        let (to, ready) = (random.pick(comm.peers(transfer.root)), random.pick(Ready::iter()));
        let options = Options::Partitions(Partitions { to, sent, received, ready });
        Some(Transfer { options, pieces: 1, ..transfer })
    }

    fn check(&self, transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
        let Partitions { sent, received, .. } = transfer.partitions();
        let peers = comm.peers(transfer.root);
        let are_peers = transfer.receivers(comm.size()).all(|to| peers.contains(&to));
        require!(are_peers && transfer.peers <= peers.len(), "the sender has too few peers");
        for (partitions, datatypes) in [(sent, &transfer.send), (received, &transfer.recv)] {
            let is_in_range = (1..=MAX_PARTITIONS).contains(&partitions);
            require!(is_in_range, "a message has from 1 to {MAX_PARTITIONS} partitions");
            for datatype in datatypes {
                let units = Shape::of(datatype)?.units.saturating_mul(partitions);
                let is_whole = units > 0 && transfer.counts[0].is_multiple_of(units);
                require!(is_whole, "a partition is no whole number of `{datatype}`");
            }
        }
        Ok(())
    }

    fn capability(&self, _: &Transfer) -> Option<Capability> {
        Some(Capability::Partitions)
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        let Participant { transfer, comm, member, .. } = *participant;
        let (Partitions { sent, received, ready, .. }, mut calls) =
            (transfer.partitions(), Calls::default());
        let receivers = transfer.receivers(comm.size()).collect_vec();
        let is_asked = |to: &usize| transfer.has(Flag::Arrived) && *to != transfer.root;
        let asks = receivers.contains(&member) && transfer.has(Flag::Arrived);
        let mut init = |direction, index, partitions, peer| {
            initialize(participant, &mut calls, direction, index, partitions, peer)
        };
        let receive =
            receivers.contains(&member).then(|| init(Direction::Recv, 0, received, transfer.root));
        let to_each = receivers.iter().enumerate().filter(|_| member == transfer.root);
        let sends =
            to_each.map(|(index, to)| init(Direction::Send, index, sent, *to)).collect_vec();
        let arrived =
            |request, partition| [Arg::Value(request), Arg::Int(partition), Arg::Pointer(FLAG)];
        let message = |peer| participant.empty_message(int(comm.mpi_rank(peer)), READY_TAG);
        // No partition can have arrived before the sender hears from the receiver.
        if let Some(request) = receive.filter(|_| asks && transfer.counts[0] > 0) {
            calls.start.push(check("MPI_Parrived", arrived(request, 0), FLAG, [int(0)]));
        }
        if asks && is_asked(&member) {
            calls.start.push(call("MPI_Send", message(transfer.root)));
        }
        for (request, to) in sends.into_iter().zip(&receivers) {
            let wait = chain!(message(*to), [constant("MPI_STATUS_IGNORE")]);
            calls.start.extend(is_asked(to).then(|| call("MPI_Recv", wait)));
            calls.start.extend(mark_ready(ready, sent as usize, request));
        }
        if let Some(request) = receive.filter(|_| asks) {
            let ends = [0, received as i64 - 1].into_iter().dedup();
            calls
                .start
                .extend(ends.map(|partition| polled("MPI_Parrived", arrived(request, partition))));
        }
        calls
    }

    fn add_features(&self, transfer: &Transfer, _: &Communicator, features: &mut Features) {
        let Partitions { sent, received, .. } = transfer.partitions();
        add_properties(
            features,
            [
                (Property::Partitions, sent * received > 1),
                (Property::UnequalPartitions, sent != received),
            ],
        );
    }

    fn own_layers(&self, _: &Transfer) -> &'static [Layer] {
        &[Layer::Partitioned, Layer::PointToPoint, Layer::Transport]
    }
}

/// Adds the calls that make and start the request for one block.
fn initialize(
    participant: &mut Participant<'_>,
    calls: &mut Calls,
    direction: Direction,
    index: usize,
    partitions: u64,
    peer: usize,
) -> Handle {
    let side = participant.side(direction).expect("the rank has this buffer");
    let block = &side.blocks[index];
    let [buffer, _, datatype] = participant.message(side, block);
    let sizes = [partitions, block.count / partitions].map(|number| Arg::Int(number as i64));
    let envelope = [int(participant.comm.mpi_rank(peer)), participant.tag()];
    let rest = [communicator(participant.transfer.comm), constant("MPI_INFO_NULL")];
    let args = chain!([buffer], sizes, [datatype], envelope, rest).collect();
    let verb = if direction == Direction::Send { "psend" } else { "precv" };
    participant.post(calls, verb, Form::Persistent, args).expect("it is persistent")
}

fn mark_ready(ready: Ready, partitions: usize, request: Handle) -> Script {
    let each = |partition| call("MPI_Pready", [int(partition), Arg::Value(request)]);
    match ready {
        Ready::Range => {
            vec![call("MPI_Pready_range", [int(0), int(partitions - 1), Arg::Value(request)])]
        }
        Ready::Each => (0..partitions).map(each).collect(),
        Ready::Backwards => (0..partitions).rev().map(each).collect(),
        Ready::List => {
            let odd_first = (0..partitions).sorted_by_key(|partition| partition % 2 == 0);
            vec![call("MPI_Pready_list", [int(partitions), ints(odd_first), Arg::Value(request)])]
        }
    }
}
