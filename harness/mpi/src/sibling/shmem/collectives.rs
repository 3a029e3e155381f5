//! Barriers and collectives on active sets.
//!
//! All PEs meet before each one. The arrays of all members are ready by then, and no PE is still
//! using the work arrays.

use itertools::{Itertools, chain};
use layerfuzz_rank::script::{Arg, GUARD_BYTES, Instruction, SYMMETRIC_BYTES, SYMMETRIC_SLOTS};

use super::{barrier_all, call};
use crate::area::transfer::{self, Calls};
use crate::calls::{Call, Form, Op};
use crate::case::members;
use crate::model::{
    Communicator, Datatype, Flag, Memory, Placement, Resolved, Transfer, WORLD, require,
};
use crate::script::{RankScript, constant, int};
use crate::sibling::strides::{Strided, size};

pub const OPERATORS: [(Op, &str); 7] = [
    (Op::Sum, "sum"),
    (Op::Prod, "prod"),
    (Op::Min, "min"),
    (Op::Max, "max"),
    (Op::Band, "and"),
    (Op::Bor, "or"),
    (Op::Bxor, "xor"),
];

/// The types of reductions: their names in a plan, and in the functions.
pub const TYPES: [(&str, &str); 9] = [
    ("int", "int"),
    ("long", "long"),
    ("short", "short"),
    ("long_long", "longlong"),
    ("double", "double"),
    ("float", "float"),
    ("long_double", "longdouble"),
    ("c_float_complex", "complexf"),
    ("c_double_complex", "complexd"),
];

/// The first PE, the logarithm of the stride, and the size.
pub fn active_set(comm: &Communicator) -> Result<[usize; 3], String> {
    let steps = comm.members.iter().tuple_windows().map(|(a, b)| b.saturating_sub(*a));
    match steps.dedup().at_most_one().ok().map(|step| step.unwrap_or(1)) {
        Some(step) if step.is_power_of_two() => {
            Ok([comm.members[0], step.ilog2() as usize, comm.size()])
        }
        _ => Err(format!("active set of the ranks {}", comm.members.iter().join(","))),
    }
}

/// Whether the transfer's own buffers can be the worker's symmetric ones.
pub fn check_symmetric(transfer: &Transfer, resolved: &Resolved) -> Result<(), String> {
    // A skew is at most 255 times the widest alignment.
    const ROOM: u64 = SYMMETRIC_BYTES - 2 * GUARD_BYTES - 255 * 16;
    require!(transfer.memory == Memory::Reused, "symmetric memory that one PE maps anew");
    let mut sides = resolved.exchange.iter().flat_map(|it| it.sides());
    let fits = transfer.buffers.iter().all(|slot| *slot < SYMMETRIC_SLOTS)
        && sides.all(|side| !transfer.buffers.contains(&side.slot) || side.bytes() <= ROOM);
    require!(fits, "room for these buffers in the worker's symmetric memory");
    Ok(())
}

pub fn check(transfer: &Transfer, resolved: &Resolved) -> Result<(), String> {
    let call = transfer.call;
    require!(transfer.form == Form::Blocking, "non-blocking collectives");
    require!(call.reduces() || !transfer.has(Flag::InPlace), "`{call}` in place");
    require!(transfer.placement() == Placement::default(), "displacements in a collective");
    require!(function(transfer).is_some(), "`{call}` on such data");
    check_symmetric(transfer, resolved)
}

/// `None` if no function takes its data.
pub fn function(transfer: &Transfer) -> Option<String> {
    if let Some(op) = transfer.op {
        let name = transfer.send[0].primitive()?.name();
        let (_, of) = TYPES.iter().find(|row| row.0 == name)?;
        return Some(format!("shmem_{of}_{}_to_all", OPERATORS.iter().find(|row| row.0 == op)?.1));
    }
    if transfer.call == Call::Barrier {
        return Some(format!("shmem_barrier{}", if transfer.comm == WORLD { "_all" } else { "" }));
    }
    let [source, dest] = arrays(transfer)?;
    let bits = Some(8 * size(source.primitive)).filter(|bits| [32, 64].contains(bits))?;
    let verb = match (transfer.call, (source.stride, dest.stride) == (1, 1)) {
        (Call::Bcast, true) => "broadcast",
        (Call::Allgather, true) => "fcollect",
        (Call::Allgatherv, true) => "collect",
        (Call::Alltoall, true) => "alltoall",
        (Call::Alltoall, false) => "alltoalls",
        _ => return None,
    };
    Some(format!("shmem_{verb}{bits}"))
}

/// The source and the destination, with all of their blocks.
fn arrays(transfer: &Transfer) -> Option<[Strided; 2]> {
    let whole = |list: &[Datatype]| {
        Strided::one(list.iter().all_equal_value().ok()?, u64::MAX).filter(|it| it.offset == 0)
    };
    Some([whole(&transfer.send)?, whole(&transfer.recv)?])
}

pub fn lower(transfer: &Transfer, resolved: &Resolved, ranks: &mut [RankScript]) {
    let comm = &resolved.comm;
    // The rounds of a barrier may follow each other on one pSync.
    let meets_each_round = transfer.call.has_data();
    for rank in ranks.iter_mut() {
        if meets_each_round && !comm.members.contains(&rank.world_rank) {
            rank.script.push(match transfer.repeat {
                1 => barrier_all(),
                times => Instruction::Repeat { times, shift: 0, body: vec![barrier_all()] },
            });
        } else if !meets_each_round && transfer.comm != WORLD {
            rank.script.push(barrier_all());
        }
    }
    let function = function(transfer).expect("the step was checked");
    transfer::lower(transfer, resolved, &mut members(ranks, comm), |participant| {
        let own = call(&function, arguments(transfer, comm, participant.member));
        let start = chain!(meets_each_round.then(barrier_all), [own]).collect();
        Calls { start, is_symmetric: true, ..Calls::default() }
    });
}

fn arguments(transfer: &Transfer, comm: &Communicator, member: usize) -> Vec<Arg> {
    let set = active_set(comm).expect("its step was checked").map(int);
    let [source, dest] = transfer.buffers.map(|slot| Arg::Buffer { slot, offset: 0 });
    let source = if transfer.has(Flag::InPlace) { dest.clone() } else { source };
    // A broadcast to no other PE has no array to receive in.
    let dest = if transfer.call == Call::Bcast && comm.size() == 1 { source.clone() } else { dest };
    let count = Arg::Int(transfer.counts[member % transfer.counts.len()] as i64);
    let strides = arrays(transfer).map(|[source, dest]| [dest.stride, source.stride]);
    let strides = strides.filter(|it| *it != [1, 1]).into_iter().flatten();
    let data = match transfer.call {
        Call::Barrier if transfer.comm == WORLD => return Vec::new(),
        Call::Barrier => Vec::new(),
        Call::Bcast => vec![dest, source, count, int(transfer.root)],
        _ => chain!([dest, source], strides.map(|it| Arg::Int(it as i64)), [count]).collect(),
    };
    chain!(data, set, transfer.op.map(|_| constant("pwrk")), [constant("psync")]).collect()
}
