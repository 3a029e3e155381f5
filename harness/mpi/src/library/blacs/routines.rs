//! The routines that send, broadcast and combine matrices, and the barrier.

use layerfuzz_core::Layer;
use layerfuzz_rank::script::{Arg, Returns};
use strum::IntoEnumIterator;

use super::CAPABILITY;
use super::grids::context;
use crate::area::transfer::{Calls, Participant, TransferArea, address};
use crate::area::{Alternatives, Proposal};
use crate::calls::{Call, Capability, Direction, Form, Op, Pattern, Primitive, SendMode};
use crate::model::features::Tag;
use crate::model::{
    Communicator, Datatype, GridScope, MatrixPart, Options, Shape, Structure, Transfer, require,
};
use crate::random::Choices;
use crate::script::{constant, int, returning};

const TOPOLOGIES: &str = "idsmhft123456789";
const OPERATORS: [Op; 3] = [Op::Sum, Op::AbsMax, Op::AbsMin];

pub struct Routines;

impl TransferArea for Routines {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        let (random, comm) = (&mut *proposal.random, &proposal.scope.comms[&proposal.comm]);
        comm.grid()?;
        let call = random.pick(Call::iter().filter(|call| call.has_form(Form::Blacs)));
        let root = if call.has_root() { random.below(comm.size()) } else { 0 };
        let options = if call.is_message() {
            Options::Message { to: random.below(comm.size()), mode: SendMode::Standard }
        } else if call.has_data() && random.percent(80) {
            Options::Topology(random.pick(TOPOLOGIES.chars()))
        } else {
            Options::None
        };
        Some(Transfer {
            form: Form::Blacs,
            comm: proposal.comm,
            root,
            options,
            ..Transfer::new(call)
        })
    }

    fn propose_data(
        &self,
        proposal: &mut Proposal<'_, '_, '_>,
        transfer: &mut Transfer,
        bytes: u64,
    ) {
        let reduces = transfer.call.reduces();
        transfer.send = matrices(proposal.random, bytes, reduces);
        transfer.recv = transfer.send.clone();
        transfer.op = reduces.then(|| proposal.random.pick(OPERATORS));
        transfer.counts = vec![Shape::of(&transfer.send[0]).map_or(0, |shape| shape.units)];
    }

    fn check(&self, transfer: &Transfer, _: &Communicator) -> Result<(), String> {
        let call = transfer.call;
        let is_to_self = call.is_message() && transfer.root == transfer.receiver();
        require!(!is_to_self, "a rank cannot make a blocking send to itself");
        require!(transfer.mode() == SendMode::Standard, "BLACS has no send modes");
        if let Some(letter) = transfer.topology() {
            let fits = call.has_data() && TOPOLOGIES.contains(letter);
            require!(fits, "`topology={letter}` does not fit this step");
        }
        if call.has_data() { check_matrices(transfer) } else { Ok(()) }
    }

    fn function_name(&self, transfer: &Transfer) -> String {
        routine(transfer, true)
    }

    fn capability(&self, _: &Transfer) -> Option<Capability> {
        Some(CAPABILITY)
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        let Participant { transfer, exchange, comm, .. } = *participant;
        let Structure::Grid { grid, scope, places } = &comm.structure else {
            unreachable!("a grid")
        };
        let side = participant.first_side();
        let sends = side.is_some_and(|(direction, _)| direction == Direction::Send);
        let mut args = vec![Arg::Value(context(*grid))];
        if transfer.call.is_collective() {
            args.push(Arg::Letter(scope_letter(*scope)));
            let topology = Arg::Letter(transfer.topology().unwrap_or(' ') as u8);
            args.extend(transfer.call.has_data().then_some(topology));
        } else if side.is_none() {
            return Calls::default();
        }
        if let Some((_, side)) = side {
            args.extend(matrix_arguments(&exchange.datatypes[side.datatype].0, address(side, 0)));
            if matches!(transfer.op, Some(Op::AbsMin | Op::AbsMax)) {
                // A leading dimension of -1 asks for no locations.
                args.extend([constant("NULL"), constant("NULL"), Arg::Int(-1)]);
            }
            match transfer.call.pattern() {
                Pattern::Bcast if sends => {}
                Pattern::Send if sends => args.extend(places[transfer.receiver()].map(int)),
                Pattern::Allreduce => args.extend([-1, -1].map(Arg::Int)),
                _ => args.extend(places[transfer.root].map(int)),
            }
        }
        let start = vec![returning(Returns::Nothing, &routine(transfer, sends), args)];
        Calls { start, ..Calls::default() }
    }

    fn own_layers(&self, transfer: &Transfer) -> &'static [Layer] {
        match transfer.call.is_collective() {
            true => &[Layer::Collective, Layer::PointToPoint, Layer::Transport],
            false => &[Layer::PointToPoint, Layer::Transport],
        }
    }

    /// Several topologies share their code.
    fn other_options(&self, transfer: &Transfer) -> Option<Alternatives<Transfer>> {
        let own = transfer.topology()?;
        let with = |it| (Tag::Topology(it), transfer.with(|to| to.options = Options::Topology(it)));
        let others = TOPOLOGIES.chars().filter(|other| *other != own).map(with).collect();
        Some(Alternatives { own: Tag::Topology(own), others })
    }
}

/// One matrix for a combine, and else two that differ in their leading dimension.
fn matrices(random: &mut Choices<'_, '_>, bytes: u64, reduces: bool) -> Vec<Datatype> {
    let of = random.pick(Primitive::all().filter(|primitive| primitive.blas_letter().is_some()));
    let columns = random.number(1, 6);
    let rows = ((bytes / of.width()) as i64 / columns).max(random.number(1, 6));
    let is_general = reduces || random.percent(40);
    let part = if is_general { MatrixPart::General } else { random.pick(MatrixPart::iter()) };
    let matrix = |_| {
        let leading = rows + random.number(-2, 3).max(0);
        Datatype::Matrix { rows, columns, leading, part, of }
    };
    (0..if reduces { 1 } else { 2 }).map(matrix).collect()
}

fn check_matrices(transfer: &Transfer) -> Result<(), String> {
    let outline = |datatype: &Datatype| match *datatype {
        Datatype::Matrix { rows, columns, part, of, .. } => Some((rows, columns, part, of)),
        _ => None,
    };
    let first = outline(&transfer.send[0]);
    let are_alike = transfer.datatypes().all(|datatype| outline(datatype) == first);
    let Some((_, _, part, _)) = first.filter(|_| are_alike) else {
        return Err("BLACS takes matrices that differ only in their leading dimension".to_owned());
    };
    if let Some(op) = transfer.op {
        let applies = part == MatrixPart::General && OPERATORS.contains(&op);
        require!(applies, "`{op}` does not apply to `{}` here", transfer.send[0]);
    }
    let entries = Shape::of(&transfer.send[0])?.units;
    require!(transfer.counts == [entries], "the count must be that of one matrix");
    Ok(())
}

fn scope_letter(scope: GridScope) -> u8 {
    match scope {
        GridScope::All => b'A',
        GridScope::Row => b'R',
        GridScope::Column => b'C',
    }
}

fn matrix_arguments(matrix: &Datatype, address: Arg) -> Vec<Arg> {
    let &Datatype::Matrix { rows, columns, leading, part, .. } = matrix else {
        unreachable!("a matrix")
    };
    let mut args = Vec::new();
    if part != MatrixPart::General {
        args.push(Arg::Letter(if part.is_upper() { b'U' } else { b'L' }));
        args.push(Arg::Letter(if part.is_strict() { b'U' } else { b'N' }));
    }
    args.extend([Arg::Int(rows), Arg::Int(columns), address, Arg::Int(leading)]);
    args
}

/// The routine that a sender or a receiver calls.
fn routine(transfer: &Transfer, sends: bool) -> String {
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
    format!("C{}{stem}2d", of.blas_letter().expect("the rules allow only BLACS's precisions"))
}
