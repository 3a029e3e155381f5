//! The arguments of MPI's collectives, and of the two local calls.

use layerfuzz_rank::script::{Arg, Instruction, Script};

use super::transfer::{Action, Site};
use super::{INDEX, call, communicator, constant, int};
use crate::model::{Block, RECV, SEND, Side};
use crate::plan::{Call, Flag, Form, Pattern, Transfer, Variety};

pub fn action(site: &mut Site<'_>) -> Action {
    let Transfer { call: kind, form, comm, .. } = *site.transfer;
    let mut args = match kind.pattern() {
        Pattern::Pack => return Action { start: pack(site), ..Action::default() },
        Pattern::Barrier => Vec::new(),
        Pattern::Bcast => broadcast(site),
        _ if kind.reduces() => reduction(site),
        _ => [one_side(site, SEND), one_side(site, RECV)].concat(),
    };
    args.extend(kind.has_root().then(|| root(site)));
    args.extend(kind.is_collective().then(|| communicator(comm)));
    let function = site.suffixed(kind.function(form));
    if form != Form::Persistent {
        args.extend((form == Form::Nonblocking).then(|| site.new_request()));
        return Action { start: vec![call(function, args)], ..Action::default() };
    }
    let request = site.new_request();
    args.extend([constant("MPI_INFO_NULL"), request.clone()]);
    let function =
        if site.persistent_is_extension { function.replace("MPI_", "MPIX_") } else { function };
    Action {
        init: vec![call(function, args)],
        start: vec![call("MPI_Start", [request])],
        finish: Vec::new(),
    }
}

fn root(site: &Site<'_>) -> Arg {
    let root = site.transfer.root;
    if site.comm.peers(site.member).contains(&root) {
        int(site.comm.mpi_rank(root))
    } else {
        constant(if site.member == root { "MPI_ROOT" } else { "MPI_PROC_NULL" })
    }
}

/// A block whose count and datatype a program would pass, on this rank or where they do not matter.
fn typical_block<'a>(site: &Site<'a>) -> Option<&'a Block> {
    let own = [SEND, RECV].into_iter().filter_map(|which| site.side(which));
    own.flat_map(|side| side.input.iter().chain(&side.blocks)).chain(site.exchange.blocks()).next()
}

fn count_and_datatype(site: &mut Site<'_>, block: Option<&Block>) -> [Arg; 2] {
    let (count, datatype) = block.map_or((0, 0), |block| (block.count, block.datatype));
    [Arg::Int(count as i64), site.datatype(datatype)]
}

fn broadcast(site: &mut Site<'_>) -> Vec<Arg> {
    let which = [SEND, RECV].into_iter().find(|which| site.side(*which).is_some());
    let buffer = which.map_or(Arg::Scratch(1), |which| site.address(which, 0));
    [&[buffer][..], &count_and_datatype(site, typical_block(site))].concat()
}

/// The buffer argument, which is where a call is marked as in place.
fn buffer(site: &Site<'_>, which: usize) -> Arg {
    let Transfer { call, root, .. } = *site.transfer;
    let has_both_roles = !call.has_root() || site.member == root;
    if site.transfer.has(Flag::InPlace) && has_both_roles && site.side(which).is_none() {
        return constant("MPI_IN_PLACE");
    }
    if site.side(which).is_none() && needs_placeholders(site) {
        Arg::Scratch(1)
    } else {
        site.address(which, 0)
    }
}

/// Between two groups, only convention says which arguments of an idle side are ignored.
fn needs_placeholders(site: &Site<'_>) -> bool {
    site.comm.is_inter() && !site.transfer.has(Flag::Nulls)
}

fn reduction(site: &mut Site<'_>) -> Vec<Arg> {
    let result =
        |member: usize| site.exchange.parts[member][RECV].as_ref().map(|side| &side.blocks[0]);
    let [count, datatype] = match site.transfer.call {
        Call::ReduceScatterBlock => count_and_datatype(site, result(site.member)),
        Call::ReduceScatter => {
            let shares =
                site.comm.group(site.member).filter_map(result).map(|block| block.count as i64);
            [counts(site, shares), site.datatype(0)]
        }
        _ => count_and_datatype(site, typical_block(site)),
    };
    vec![
        buffer(site, SEND),
        buffer(site, RECV),
        count,
        datatype,
        site.op.clone().expect("it reduces"),
    ]
}

fn one_side(site: &mut Site<'_>, which: usize) -> Vec<Arg> {
    let kind = site.transfer.call;
    let (has_arrays, has_types) = (kind.has_arrays()[which], kind.variety() == Variety::Types);
    let nulls = site.transfer.has(Flag::Nulls);
    // An in-place all-to-all is usually given the receive arguments twice.
    let twin = site.side(RECV).filter(|_| !nulls && kind.pattern() == Pattern::Alltoall);
    let null = || constant("NULL");
    let described = match site.side(which).or(twin) {
        Some(side) if has_arrays => arrays(site, side),
        Some(side) => {
            // With no neighbours on this side, the count must still match the other ranks'.
            let units = site.exchange.datatypes[side.datatype].1.units;
            let usual = site.transfer.counts[0].checked_div(units).unwrap_or(1);
            let count = side.blocks.first().map_or(usual, |block| block.count);
            vec![Arg::Int(count as i64), site.datatype(side.datatype)]
        }
        None if has_types => vec![null(), null(), null()],
        None if has_arrays && nulls => vec![null(), null(), constant("MPI_DATATYPE_NULL")],
        None if has_arrays && needs_placeholders(site) => {
            let zeros = || site.comm.peers(site.member).map(|_| 0);
            let [counts, displacements] = [counts(site, zeros()), displacements(site, zeros())];
            vec![counts, displacements, count_and_datatype(site, typical_block(site))[1].clone()]
        }
        None if has_arrays => {
            vec![null(), null(), count_and_datatype(site, typical_block(site))[1].clone()]
        }
        None if nulls => vec![int(0), constant("MPI_DATATYPE_NULL")],
        None => count_and_datatype(site, typical_block(site)).to_vec(),
    };
    [vec![buffer(site, which)], described].concat()
}

fn arrays(site: &mut Site<'_>, side: &Side) -> Vec<Arg> {
    let kind = site.transfer.call;
    let displacements = displacements(site, side.blocks.iter().map(|block| block.displacement));
    let datatypes = match kind.variety() {
        Variety::Types => {
            Arg::Datatypes(side.blocks.iter().map(|block| site.datatype(block.datatype)).collect())
        }
        _ => site.datatype(side.datatype),
    };
    vec![counts(site, side.blocks.iter().map(|block| block.count as i64)), displacements, datatypes]
}

fn displacements(site: &Site<'_>, values: impl Iterator<Item = i64>) -> Arg {
    if site.transfer.has(Flag::LargeCount) || site.transfer.call == Call::NeighborAlltoallw {
        Arg::Addresses(values.collect())
    } else {
        counts(site, values)
    }
}

fn counts(site: &Site<'_>, values: impl Iterator<Item = i64>) -> Arg {
    if site.transfer.has(Flag::LargeCount) {
        Arg::Counts(values.collect())
    } else {
        Arg::Ints(values.map(|value| value as i32).collect())
    }
}

/// Packs into the front of a scratch buffer, and unpacks from there.
fn pack(site: &mut Site<'_>) -> Script {
    let [from, to] =
        [SEND, RECV].map(|which| &site.side(which).expect("a pack has both sides").blocks[0]);
    let bytes = from.count * site.exchange.shape(from).size + 64;
    let (room, position) = (Arg::Int(bytes as i64), Arg::Pointer(INDEX));
    let comm = communicator(site.transfer.comm);
    let packed = [Arg::Scratch(bytes), room.clone(), position.clone(), comm.clone()];
    vec![
        Instruction::Zero(INDEX),
        call("MPI_Pack", site.message(SEND, from).into_iter().chain(packed)),
        Instruction::Zero(INDEX),
        call(
            "MPI_Unpack",
            [Arg::LastScratch, room, position]
                .into_iter()
                .chain(site.message(RECV, to))
                .chain([comm]),
        ),
    ]
}
