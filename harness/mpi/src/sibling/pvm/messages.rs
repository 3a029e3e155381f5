//! Packing, sending and receiving. A send never waits for its receive, so all sends come first.

use itertools::chain;
use layerfuzz_rank::script::{Arg, Instruction, Returns, Script};

use super::groups;
use crate::area::transfer::{Participant, address};
use crate::calls::{Direction, Form, Primitive};
use crate::model::{Block, Content, Flag, Side, Transfer};
use crate::script::{INDEX, call, constant, int, returning, until_nonzero};
use crate::sibling::strides::Strided;

/// A type's name in a plan, and in PVM's functions and constants.
pub const TYPES: [(&str, &str); 12] = [
    ("int", "int"),
    ("double", "double"),
    ("float", "float"),
    ("char", "byte"),
    ("short", "short"),
    ("long", "long"),
    ("c_float_complex", "cplx"),
    ("c_double_complex", "dcplx"),
    ("unsigned", "uint"),
    ("unsigned_short", "ushort"),
    ("unsigned_long", "ulong"),
    ("byte", "byte"),
];

pub fn type_name(primitive: Primitive) -> Option<&'static str> {
    TYPES.iter().find(|row| row.0 == primitive.name()).map(|row| row.1)
}

pub fn type_constant(primitive: Primitive) -> Arg {
    constant(&format!("PVM_{}", type_name(primitive).unwrap_or_default().to_uppercase()))
}

/// Every block is one message.
pub fn exchange(participant: &Participant<'_>) -> Script {
    let Participant { transfer, exchange, comm, member: me, .. } = *participant;
    if !transfer.call.has_data() {
        let peers = || comm.peers(me).map(|peer| [tid(participant, peer), participant.tag()]);
        let (sends, receives) = (peers(), peers().map(|it| call("pvm_recv", it)));
        let sends = sends.map(|it| call("pvm_send", it));
        return chain!([begin(transfer)], sends, receives).collect();
    }
    let (mut sends, mut receives) = (Script::new(), Script::new());
    for receiver in 0..comm.size() {
        let Some(side) = exchange.side(receiver, Direction::Recv) else { continue };
        for received in &side.blocks {
            let Content::Sent { member: sender, block } = received.after else { continue };
            if let Some(own) = participant.side(Direction::Send).filter(|_| sender == me) {
                sends.extend(send(participant, own, &own.blocks[block], receiver));
            }
            if receiver == me {
                receives.extend(receive(participant, side, received, sender));
            }
        }
    }
    [sends, receives].concat()
}

pub fn broadcast(participant: &Participant<'_>) -> Script {
    let Participant { transfer, comm, .. } = *participant;
    let Some((direction, side)) = participant.first_side() else { return Script::new() };
    if direction == Direction::Recv {
        return receive(participant, side, &side.blocks[0], transfer.root);
    }
    let send = match transfer.has(Flag::Multicast) {
        true => {
            let tids = Arg::IntsOf((0..comm.size()).map(|it| tid(participant, it)).collect());
            call("pvm_mcast", [tids, int(comm.size()), participant.tag()])
        }
        false => call("pvm_bcast", [groups::name(transfer.comm), participant.tag()]),
    };
    chain!([begin(transfer)], packing("pk", participant, side, &side.blocks[0]), [send]).collect()
}

/// The send buffer becomes the receive buffer, and nothing is sent.
pub fn pack_and_unpack(participant: &Participant<'_>) -> Script {
    let [packs, unpacks] = [("pk", Direction::Send), ("upk", Direction::Recv)].map(|(verb, of)| {
        let side = participant.side(of).expect("every rank packs and unpacks");
        packing(verb, participant, side, &side.blocks[0])
    });
    let turn_over = [
        returning(Returns::Int(INDEX), "pvm_setsbuf", [int(0)]),
        call("pvm_setrbuf", [Arg::Value(INDEX)]),
    ];
    let free = call("pvm_freebuf", [Arg::Value(INDEX)]);
    chain!([begin(participant.transfer)], packs, turn_over, unpacks, [free]).collect()
}

fn begin(transfer: &Transfer) -> Instruction {
    let encoding = match () {
        () if transfer.has(Flag::Raw) => "PvmDataRaw",
        () if transfer.has(Flag::DataInPlace) => "PvmDataInPlace",
        () => "PvmDataDefault",
    };
    call("pvm_initsend", [constant(encoding)])
}

fn send(participant: &Participant<'_>, side: &Side, block: &Block, to: usize) -> Script {
    let envelope = [tid(participant, to), participant.tag()];
    if participant.transfer.has(Flag::OneCall) {
        return vec![call("pvm_psend", chain!(envelope, whole_array(participant, side, block)))];
    }
    let (begin, packs) = (begin(participant.transfer), packing("pk", participant, side, block));
    chain!([begin], packs, [call("pvm_send", envelope)]).collect()
}

fn receive(participant: &Participant<'_>, side: &Side, block: &Block, from: usize) -> Script {
    let transfer = participant.transfer;
    let or_any = |flag, exact| if transfer.has(flag) { Arg::Int(-1) } else { exact };
    let envelope =
        [or_any(Flag::AnySource, tid(participant, from)), or_any(Flag::AnyTag, participant.tag())];
    let probe = transfer.has(Flag::Probe).then(|| until_nonzero("pvm_probe", envelope.clone()));
    if transfer.has(Flag::OneCall) {
        let ignored = [(); 3].map(|()| constant("NULL"));
        let args = chain!(envelope, whole_array(participant, side, block), ignored);
        return chain!(probe, [call("pvm_precv", args)]).collect();
    }
    let receive = match transfer.form {
        Form::Nonblocking => until_nonzero("pvm_nrecv", envelope),
        _ => call("pvm_recv", envelope),
    };
    chain!(probe, [receive], packing("upk", participant, side, block)).collect()
}

fn tid(participant: &Participant<'_>, member: usize) -> Arg {
    constant(&format!("tids[{}]", participant.comm.members[member]))
}

fn arrays(participant: &Participant<'_>, block: &Block) -> Vec<Strided> {
    let datatype = &participant.exchange.datatypes[block.datatype].0;
    Strided::all(datatype, block.units).expect("the step was checked")
}

/// One call for each entry of the signature.
fn packing(verb: &str, participant: &Participant<'_>, side: &Side, block: &Block) -> Script {
    let one = |Strided { primitive, offset, count, stride }| {
        let function = format!("pvm_{verb}{}", type_name(primitive).unwrap_or_default());
        let sizes = [count, stride].map(|it| Arg::Int(it as i64));
        call(&function, chain!([address(side, block.offset + offset)], sizes))
    };
    arrays(participant, block).into_iter().map(one).collect()
}

/// An address, a count and a type.
fn whole_array(participant: &Participant<'_>, side: &Side, block: &Block) -> [Arg; 3] {
    let Strided { primitive, offset, count, .. } = arrays(participant, block)[0];
    [address(side, block.offset + offset), Arg::Int(count as i64), type_constant(primitive)]
}
