//! How complicated a plan is. Every shrink step lowers this, which is why shrinking ends.

use itertools::Itertools;

use crate::plan::{
    Call, Completion, Datatype, Form, Memory, Method, Op, Order, Plan, Primitive, SendMode, Step,
    Transfer, WORLD,
};

/// Compared from the first entry on.
pub type Weight = [u64; 14];

pub fn weight(plan: &Plan) -> Weight {
    let mut total: Weight = [0; 14];
    total[..3].copy_from_slice(
        &[plan.steps.len(), plan.ranks, plan.settings.len()].map(|length| length as u64),
    );
    for step in &plan.steps {
        let (at, parts) = match step {
            Step::Create(create) => {
                (3, vec![method(&create.method) + u64::from(create.repeat) + u64::from(create.id)])
            }
            Step::Wait(completion) => (3, vec![u64::from(*completion != Completion::All)]),
            Step::Transfer(transfer) => (4, transfer_weight(transfer).to_vec()),
            Step::Free(_) | Step::Reset | Step::Finalize => continue,
        };
        total[at..].iter_mut().zip(parts).for_each(|(sum, part)| *sum = sum.saturating_add(part));
    }
    total
}

fn method(method: &Method) -> u64 {
    let listed = |members: &[usize]| 2 * members.len() + usize::from(!members.is_sorted());
    let weight = match method {
        Method::Dup => 0,
        Method::Row { .. } | Method::Column { .. } => 1000,
        Method::Idup | Method::Merge { .. } => 1,
        Method::Split { members, rest } => listed(members) + usize::from(*rest),
        Method::Create { members } | Method::CreateGroup { members } => listed(members) + 2,
        Method::Inter { members, .. } => listed(members),
        Method::Grid { members, rows } => listed(members) + rows + 1000,
        Method::Cart { dims, periodic } => {
            2 * dims.len() + periodic.iter().filter(|wraps| **wraps).count()
        }
        Method::Graph { edges } | Method::DistGraph { edges } => edges.len(),
    };
    weight as u64
}

fn transfer_weight(transfer: &Transfer) -> [u64; 10] {
    let call = match transfer.call {
        Call::Pack | Call::ReduceLocal => 0,
        Call::Send => 1,
        Call::Bcast | Call::Reduce => 2,
        call => 3 + call.variety() as u64,
    };
    let switches = [
        transfer.comm != WORLD,
        transfer.root != 0,
        transfer.order != Order::Ascending,
        transfer.hole != 0,
        transfer.buffers != [0, 1],
        transfer.skew != 0,
        transfer.memory != Memory::Reused,
        transfer.seed != 0,
        transfer.repeat != 1,
        transfer.late.is_some(),
        transfer.mode != SendMode::Standard,
        transfer.topology.is_some(),
    ];
    let op = transfer.op.map_or(0, |op| {
        if op == Op::UserCompose { 3 } else { u64::from(op != Op::Sum) + u64::from(op.is_user()) }
    });
    let nodes = transfer.datatypes().flat_map(Datatype::nodes).collect_vec();
    let counts = &transfer.counts;
    [
        u64::from(transfer.form == Form::Blacs),
        call,
        transfer.form as u64
            + op
            + transfer.flags.len() as u64
            + switches.iter().filter(|on| **on).count() as u64,
        nodes.len() as u64,
        nodes.iter().map(|node| node_weight(node)).fold(0, u64::saturating_add),
        counts.iter().unique().count() as u64,
        counts.iter().filter(|count| **count == 0).count() as u64,
        counts.iter().sum(),
        u64::from(transfer.repeat)
            + u64::from(transfer.period)
            + transfer.hole
            + u64::from(transfer.skew),
        transfer.seed.into(),
    ]
}

fn node_weight(node: &Datatype) -> u64 {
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
            exotic(of) + *part as u64 + sum(&mut [*rows, *columns, *leading].into_iter())
        }
    }
}
