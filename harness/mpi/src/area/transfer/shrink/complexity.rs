//! How complicated a transfer is.

use itertools::{Itertools, chain};

use crate::area::Complexity;
use crate::calls::{
    Call, Class, FilePointer, Op, Parameter, Pattern, Primitive, SendMode, Variety,
};
use crate::model::{Datatype, MatrixPart, Memory, Order, Transfer, WORLD};

pub fn complexity(transfer: &Transfer) -> Complexity {
    let placement = transfer.placement();
    let options = [
        transfer.comm != WORLD,
        transfer.root != 0,
        placement.order != Order::Ascending,
        placement.hole != 0,
        transfer.buffers != [0, 1],
        transfer.skew != 0,
        transfer.memory != Memory::Reused,
        transfer.seed != 0,
        transfer.repeat != 1,
        transfer.late.is_some(),
        transfer.mode() != SendMode::Standard,
        transfer.topology().is_some(),
        transfer.peers != 1,
        transfer.pieces != 1,
        transfer.call.has_receiver()
            && transfer.root == transfer.receiver()
            && !transfer.call.is_message(),
    ];
    let mut own = transfer.options;
    let numbers =
        own.numbers_mut().into_iter().map(|(number, plain)| number.abs_diff(plain)).collect_vec();
    let choices = transfer.options.choices().into_iter().map(|choice| !choice.is_plain());
    let options = chain!(options, choices, numbers.iter().map(|number| *number != 0));
    let options = options.filter(|is_set| *is_set).count() + transfer.flags.len();
    let op = match transfer.op {
        None | Some(Op::Sum) => 0,
        Some(Op::UserAdd) => 2,
        Some(Op::UserCompose) => 3,
        Some(_) => 1,
    };
    let nodes = transfer.datatypes().flat_map(Datatype::nodes).collect_vec();
    let counts = &transfer.counts;
    Complexity {
        upper_library_calls: transfer.form.takes_matrix().into(),
        calls: of_call(transfer.call),
        options: transfer.form.complexity() + op + options as u64,
        datatype_nodes: nodes.len() as u64,
        datatype_arguments: nodes.iter().map(|node| of_node(node)).fold(0, u64::saturating_add),
        distinct_counts: counts.iter().unique().count() as u64,
        zero_counts: counts.iter().filter(|count| **count == 0).count() as u64,
        counts: counts.iter().sum(),
        other_numbers: u64::from(transfer.repeat)
            + u64::from(transfer.period)
            + (transfer.peers + transfer.pieces) as u64
            + numbers.iter().fold(0, |sum: u64, it| sum.saturating_add(*it).min(1 << 62))
            + placement.hole
            + u64::from(transfer.skew),
        seeds: transfer.seed.into(),
        ..Complexity::default()
    }
}

/// Libraries build the other calls from a message, a broadcast and a reduce.
fn of_call(call: Call) -> u64 {
    match (call.pattern(), call.variety()) {
        _ if call.class() == Class::Local => (call == Call::PackExternal).into(),
        (Pattern::Accumulate, _) => 4,
        (Pattern::Fetch, _) => 5 + u64::from(call.takes(Parameter::TargetElement)),
        (Pattern::Read | Pattern::Write, _) => {
            let pointer = match call.file_pointer() {
                Some(FilePointer::Individual) => 1,
                Some(FilePointer::Shared) => 2,
                Some(FilePointer::Explicit) | None => 0,
            };
            3 + 2 * pointer + u64::from(call.class() == Class::CollectiveFile)
        }
        (Pattern::Send, _) => 1,
        (Pattern::Bcast | Pattern::Reduce, _) => 2,
        (_, Variety::Uniform) => 3,
        (_, Variety::Counts) => 4,
        (_, Variety::Types) => 5,
    }
}

fn of_node(node: &Datatype) -> u64 {
    let exotic = |primitive: &Primitive| {
        let usual = [Primitive::INT, Primitive::DOUBLE, Primitive::DOUBLE_INT];
        1000 * usual.iter().position(|usual| usual == primitive).unwrap_or(usual.len()) as u64
    };
    let sum = |numbers: &mut dyn Iterator<Item = i64>| {
        numbers.map(|number| 1 + number.unsigned_abs()).fold(0, u64::saturating_add)
    };
    match node {
        Datatype::Primitive(primitive) => exotic(primitive),
        Datatype::Dup(_) => 100,
        Datatype::Contiguous { count, .. } => count.unsigned_abs(),
        Datatype::Resized { lower, extent, .. } => sum(&mut [*lower, *extent].into_iter()),
        Datatype::Vector { count, length, stride, .. } => {
            20 + sum(&mut [*count, *length, *stride].into_iter())
        }
        Datatype::Indexed { blocks, .. } => {
            30 + sum(&mut blocks.iter().flat_map(|block| [block.0, block.1]))
        }
        Datatype::Struct(fields) => {
            100 + sum(&mut fields.iter().flat_map(|field| [field.0, field.1]))
        }
        Datatype::Subarray { dims, .. } => 100 + sum(&mut dims.iter().flatten().copied()),
        Datatype::Matrix { rows, columns, leading, part, of } => {
            let part = match part {
                MatrixPart::General => 0,
                MatrixPart::Upper => 1,
                MatrixPart::Lower => 2,
                MatrixPart::StrictUpper => 3,
                MatrixPart::StrictLower => 4,
            };
            exotic(of) + part + sum(&mut [*rows, *columns, *leading].into_iter())
        }
    }
}
