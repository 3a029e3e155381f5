//! The features that any transfer can have.

use itertools::Itertools;

use crate::calls::Op;
use crate::model::features::{Amount, Features, Property, Tag, add_properties};
use crate::model::{
    Block, Datatype, Exchange, FileLayout, MatrixPart, Memory, Resolved, Shape, Side, Transfer,
};

pub fn add(transfer: &Transfer, resolved: &Resolved, features: &mut Features) {
    let exchange = resolved.exchange.as_ref().expect("a transfer has one");
    let tags = &mut features.tags;
    tags.extend([Tag::Call(transfer.call), Tag::Form(transfer.form)]);
    tags.extend(transfer.op.map(Tag::Op));
    tags.extend(transfer.flags.iter().copied().map(Tag::Flag));
    tags.extend(transfer.topology().map(Tag::Topology));
    tags.extend(transfer.options.choices().into_iter().map(Tag::Choice));
    tags.extend(exchange.unit.iter().copied().map(Tag::Type));
    tags.extend(data_properties(transfer, exchange).map(Tag::Property));
    let derived = transfer.datatypes().filter(|datatype| datatype.primitive().is_none());
    let constructors = derived.flat_map(Datatype::nodes).filter_map(Datatype::constructor);
    tags.extend(constructors.map(Tag::TypeConstructor));
    tags.extend(resolved.comm.topology().map(Tag::Property));
    let has_root = transfer.call.has_root() && !transfer.call.has_receiver();
    let is_to_self = transfer.root == transfer.receiver();
    add_properties(
        features,
        [
            (Property::UserOp, transfer.op.is_some_and(Op::is_user)),
            (Property::RootZero, has_root && transfer.root == 0),
            (Property::RootOther, has_root && transfer.root != 0),
            (
                Property::ToSelf,
                transfer.call.has_receiver() && transfer.form.is_direct() && is_to_self,
            ),
            (Property::Peers, transfer.peers > 1),
            (Property::Pieces, transfer.pieces > 1),
            (Property::Unaligned, transfer.skew != 0),
            (Property::Remapped, transfer.memory == Memory::Remapped),
        ],
    );
    features.amounts.extend([
        (Amount::Bytes, exchange.largest_block()),
        (Amount::Count, transfer.largest_count()),
        (Amount::Repeat, transfer.repeat.into()),
    ]);
}

/// What is unusual about the counts and the datatypes.
pub fn data_properties(transfer: &Transfer, exchange: &Exchange) -> impl Iterator<Item = Property> {
    let is_used =
        |index: &usize| exchange.blocks_in_buffers().any(|block| block.datatype == *index);
    let used =
        (0..exchange.datatypes.len()).filter(is_used).map(|index| &exchange.datatypes[index]);
    let used = used.collect_vec();
    let any_shape =
        |test: fn(&Shape) -> bool| used.iter().any(|(_, shape)| !shape.is_empty() && test(shape));
    let any_matrix = |test: fn(i64, i64, MatrixPart) -> bool| {
        used.iter().any(|(datatype, _)| match *datatype {
            Datatype::Matrix { rows, leading, part, .. } => test(rows, leading, part),
            _ => false,
        })
    };
    let is_empty = |block: &Block| block.count == 0 || exchange.shape(block).is_empty();
    let has_empty_block = exchange.blocks_in_buffers().any(is_empty);
    let has_data = !exchange.blocks_in_buffers().all(is_empty);
    let is_idle = |part: &[Option<Side>; 3]| {
        let blocks = part[..2].iter().flatten().flat_map(|side| &side.blocks);
        blocks.map(is_empty).min() == Some(true)
    };
    let targets = transfer.target.iter().filter(|it| it.primitive().is_none());
    let targets = targets.map(|it| &exchange.datatypes[exchange.index_of(it)].1);
    let (file, access) = (exchange.file.as_ref(), transfer.file_access());
    let has_gaps = |shape: &Shape| {
        shape.size as i64 != shape.extent() || shape.size as i64 != shape.span[1] - shape.span[0]
    };
    let is_unordered = |shape: &Shape| !shape.layout.segments.is_sorted_by_key(|it| it.offset);
    let properties = [
        (Property::ZeroCount, has_empty_block),
        (Property::NoData, has_empty_block && !has_data),
        (Property::IdleRank, has_data && exchange.parts.iter().any(is_idle)),
        (Property::UnevenCounts, !transfer.counts.iter().filter(|it| **it != 0).all_equal()),
        (Property::Derived, used.iter().any(|(datatype, _)| datatype.primitive().is_none())),
        (Property::MixedTypes, used.len() > 1),
        (Property::MixedSizes, !used.iter().map(|(_, shape)| shape.units).all_equal()),
        (Property::EmptyType, used.iter().any(|(_, shape)| shape.is_empty())),
        (Property::MixedSignature, exchange.unit.len() > 1),
        (Property::Gaps, any_shape(has_gaps)),
        (Property::OffsetData, any_shape(|shape| shape.span[0] != 0)),
        (Property::NegativeOffset, any_shape(|shape| shape.span[0] < 0)),
        (Property::LooseBound, any_shape(|shape| shape.lower != shape.span[0])),
        (Property::Interleaved, any_shape(|shape| shape.span[1] - shape.span[0] > shape.extent())),
        (Property::Unordered, any_shape(is_unordered)),
        (Property::Padded, any_matrix(|rows, leading, _| rows != leading)),
        (Property::Trapezoid, any_matrix(|_, _, part| part != MatrixPart::General)),
        (Property::UnitDiagonal, any_matrix(|_, _, part| part.is_strict())),
        (Property::DerivedTarget, targets.clone().next().is_some()),
        (Property::TargetGaps, targets.clone().any(has_gaps)),
        (Property::TargetOffset, targets.clone().any(|it| it.span[0] != 0 || it.lower != 0)),
        (Property::MixedTargets, !transfer.target.iter().all_equal()),
        (Property::PartialFiletype, file.is_some_and(FileLayout::cuts_filetypes)),
        (Property::PastEnd, file.is_some_and(FileLayout::is_short)),
        (Property::Skipping, access.skip != 0),
        (Property::Displaced, access.at != 0),
    ];
    properties.into_iter().filter(|(_, holds)| *holds).map(|(property, _)| property)
}
