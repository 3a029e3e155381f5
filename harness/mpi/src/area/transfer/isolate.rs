//! Transfers that do a part of another's work, in one lower layer.

use itertools::{Itertools, iproduct};
use layerfuzz_core::Layer;

use super::recast;
use crate::calls::{Call, Form, Pattern};
use crate::model::{Communicator, Datatype, Flag, Scope, Shape, Transfer, WORLD};

pub fn in_layer(transfer: &Transfer, layer: Layer, ranks: usize) -> Vec<Transfer> {
    let (call, variants) = match layer {
        Layer::Datatype if transfer.call.has_data() => (Call::Pack, with_each_type(transfer)),
        Layer::ReductionOp if transfer.call.reduces() => {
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
    let different = iproduct!(&transfer.send, &transfer.recv).filter(|(a, b)| a != b);
    // A wrong extent shows only with several elements.
    let and_longer = |only: Transfer| [only.clone(), only.with_counts(|count| count * 3)];
    same.chain(different).map(only).flat_map(and_longer).collect_vec()
}

/// A local reduction has two inputs where the collective had more, so it gets several seeds.
fn with_more_data(transfer: &Transfer) -> Vec<Transfer> {
    let longer = transfer.with_counts(|count| if count < 256 { count * 256 } else { count });
    let seeded = |seed| Transfer { seed, period: 251, ..longer.clone() };
    vec![transfer.clone(), seeded(1), seeded(2)]
}

/// A collective's data, moved by point-to-point messages. `None` for other calls.
pub fn as_messages(transfer: &Transfer, comm: &Communicator) -> Option<Transfer> {
    let moved = match transfer.call.pattern() {
        _ if !transfer.call.is_collective() => return None,
        Pattern::Reduce => Call::Gather,
        _ if transfer.call.reduces() => Call::Allgather,
        _ => transfer.call,
    };
    let flags = transfer.flags.iter().copied().filter(|flag| *flag == Flag::Poll).collect();
    Some(Transfer { form: Form::Messages, flags, ..recast(transfer, moved, comm) })
}

/// The bytes that a count of 1 stands for.
pub fn unit_bytes(transfer: &Transfer) -> u64 {
    let mut shapes = transfer.datatypes().filter_map(|datatype| Shape::of(datatype).ok());
    shapes.find(|shape| !shape.is_empty()).map_or(0, |shape| shape.size / shape.units)
}
