//! Transfers that do a part of another's work, in one lower layer.

use itertools::{Itertools, chain, iproduct};
use layerfuzz_core::Layer;

use super::{recast, round_counts};
use crate::calls::{Call, Form, Pattern, SendMode};
use crate::model::{Communicator, Datatype, Flag, Options, Scope, Shape, Transfer, WORLD};

pub fn in_layer(transfer: &Transfer, layer: Layer, ranks: usize) -> Vec<Transfer> {
    let (call, variants) = match layer {
        Layer::Datatype if transfer.call.has_data() => (Call::Pack, with_each_type(transfer)),
        Layer::ReductionOp if transfer.op.is_some_and(|op| !op.is_one_sided()) => {
            (Call::ReduceLocal, with_more_data(transfer))
        }
        _ => return Vec::new(),
    };
    let world = &Scope::new(ranks).comms[&WORLD];
    let local = |variant| Transfer { comm: WORLD, late: None, ..recast(variant, call, world) };
    variants.iter().map(local).collect()
}

fn with_each_type(transfer: &Transfer) -> Vec<Transfer> {
    let only = |(send, recv): (&Datatype, &Datatype)| Transfer {
        send: vec![send.clone()],
        recv: vec![recv.clone()],
        ..transfer.clone()
    };
    let same = transfer.datatypes().map(|datatype| (datatype, datatype));
    // If packing and unpacking make the same mistake, only another datatype shows it.
    let different =
        iproduct!(&transfer.send, chain!(&transfer.recv, &transfer.target)).filter(|(a, b)| a != b);
    // A wrong extent shows only with several elements.
    let and_longer = |only: Transfer| [only.clone(), only.with_counts(|count| count * 3)];
    same.chain(different).map(only).map(round_counts).flat_map(and_longer).collect_vec()
}

/// A local reduction has two inputs where the collective had more, so it gets several seeds.
fn with_more_data(transfer: &Transfer) -> Vec<Transfer> {
    // An atomic call takes derived types, and a local reduction does not.
    let element = transfer.primitives().next().filter(|_| transfer.call.is_one_sided());
    let transfer =
        &element.map_or(transfer.clone(), |it| transfer.clone().of_type(Datatype::Primitive(it)));
    let longer = transfer.with_counts(|count| if count < 256 { count * 256 } else { count });
    let seeded = |seed| Transfer { seed, period: 251, ..longer.clone() };
    vec![transfer.clone(), seeded(1), seeded(2)]
}

/// The data of a collective, an access or partitions, moved by point-to-point messages. `None` for other calls.
pub fn as_messages(transfer: &Transfer, comm: &Communicator) -> Option<Transfer> {
    if transfer.call.has_receiver() && !transfer.call.is_message() {
        return Some(as_one_message(transfer, comm));
    }
    let moved = match transfer.call.pattern() {
        _ if !transfer.call.is_collective() => return None,
        Pattern::Reduce => Call::Gather,
        _ if transfer.call.reduces() => Call::Allgather,
        _ => transfer.call,
    };
    // The layers below have the same rounding mode and encoding, so passing without those would not
    // clear them.
    let kept = [Flag::Poll, Flag::RoundUp, Flag::RoundDown, Flag::Raw, Flag::DataInPlace];
    let flags = &transfer.flags & &kept.into();
    Some(Transfer { form: Form::Messages, flags, ..recast(transfer, moved, comm) })
}

fn as_one_message(transfer: &Transfer, comm: &Communicator) -> Transfer {
    let Transfer { root, send, recv, target, .. } = transfer.clone();
    let (root, to, send, recv) = match transfer.call.pattern() {
        Pattern::Partitions => (root, transfer.receiver(), send, recv),
        Pattern::Get => (transfer.receiver(), root, target, recv),
        _ => (root, transfer.receiver(), send, target),
    };
    let options = Options::Message { to, mode: SendMode::Standard };
    let plain = transfer.with(|it| it.flags.retain(|flag| *flag == Flag::Bottom));
    Transfer {
        form: Form::Nonblocking,
        root,
        send,
        recv,
        options,
        ..recast(&plain, Call::Send, comm)
    }
}

/// The bytes that a count of 1 stands for.
pub fn unit_bytes(transfer: &Transfer) -> u64 {
    let mut shapes = transfer.datatypes().filter_map(|datatype| Shape::of(datatype).ok());
    shapes.find(|shape| !shape.is_empty()).map_or(0, |shape| shape.size / shape.units)
}
