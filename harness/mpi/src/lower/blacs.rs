//! Calls to BLACS, the upper library, through its C interface.

use layerfuzz_rank::script::{Arg, Handle, Kind, Returns, Script};

use super::transfer::{Action, Site};
use super::{communicator, constant, int, ints, returning};
use crate::model::{RECV, SEND, Structure};
use crate::plan::{Call, CommId, Create, Datatype, MatrixPart, Op, Transfer};

/// The ints before these are [`super::FLAG`] and [`super::INDEX`]. No grid has the world's id.
fn context(grid: CommId) -> Handle {
    Handle(Kind::Int, 1 + u16::from(grid))
}

/// The calls that make a grid, and those that free it.
pub fn grid(create: &Create, members: &[usize], rows: usize) -> (Script, Script) {
    let (context, columns) = (context(create.id), members.len() / rows);
    let by_column = (0..members.len()).map(|at| members[at % rows * columns + at / rows]);
    let map = [Arg::Pointer(context), ints(by_column), int(rows), int(rows), int(columns)];
    let make = vec![
        returning(Returns::Int(context), "Csys2blacs_handle", [communicator(create.parent)]),
        returning(Returns::Nothing, "Cblacs_gridmap", map),
    ];
    let free = vec![
        returning(Returns::Nothing, "Cblacs_freebuff", [Arg::Value(context), int(1)]),
        returning(Returns::Nothing, "Cblacs_gridexit", [Arg::Value(context)]),
    ];
    (make, free)
}

/// The routine that a sender or a receiver calls.
pub fn routine(transfer: &Transfer, sends: bool) -> String {
    let Datatype::Matrix { part, of, .. } = transfer.send[0] else {
        return "Cblacs_barrier".to_owned();
    };
    let shape = if part == MatrixPart::General { "ge" } else { "tr" };
    let stem = match (transfer.op, transfer.call) {
        (Some(Op::AbsMax), _) => "gamx".to_owned(),
        (Some(Op::AbsMin), _) => "gamn".to_owned(),
        (Some(_), _) => "gsum".to_owned(),
        (None, Call::Send) => format!("{shape}{}", if sends { "sd" } else { "rv" }),
        (None, _) => format!("{shape}{}", if sends { "bs" } else { "br" }),
    };
    format!("C{}{stem}2d", of.blacs_letter().expect("the rules allow only BLACS's precisions"))
}

pub fn action(site: &Site<'_>) -> Action {
    let Transfer { call, root, to, op, topology, .. } = *site.transfer;
    let Structure::Blacs { grid, scope, places } = &site.comm.structure else {
        unreachable!("a grid")
    };
    let which = [SEND, RECV].into_iter().find(|which| site.side(*which).is_some());
    let mut args = vec![Arg::Value(context(*grid))];
    match call {
        Call::Send if which.is_none() => return Action::default(),
        Call::Send => {}
        Call::Barrier => args.push(Arg::Letter(*scope)),
        _ => args.extend([*scope, topology.unwrap_or(' ') as u8].map(Arg::Letter)),
    }
    if let Some((which, side)) = which.and_then(|which| Some((which, site.side(which)?))) {
        let datatype = &site.exchange.datatypes[side.datatype].0;
        let &Datatype::Matrix { rows, columns, leading, part, .. } = datatype else {
            unreachable!("a matrix")
        };
        if part != MatrixPart::General {
            let letters = [
                if part.is_upper() { b'U' } else { b'L' },
                if part.is_strict() { b'U' } else { b'N' },
            ];
            args.extend(letters.map(Arg::Letter));
        }
        args.extend([Arg::Int(rows), Arg::Int(columns), site.address(which, 0), Arg::Int(leading)]);
        if matches!(op, Some(Op::AbsMin | Op::AbsMax)) {
            // A leading dimension of -1 asks for no locations.
            args.extend([constant("NULL"), constant("NULL"), Arg::Int(-1)]);
        }
        match call {
            Call::Bcast if which == SEND => {}
            Call::Send if which == SEND => args.extend(places[to].map(int)),
            Call::Allreduce => args.extend([-1, -1].map(Arg::Int)),
            _ => args.extend(places[root].map(int)),
        }
    }
    let start =
        vec![returning(Returns::Nothing, routine(site.transfer, which == Some(SEND)), args)];
    Action { start, ..Action::default() }
}
