//! Which fields of a transfer go together, and on which communicators.

use strum::IntoEnumIterator;

use super::{Communicator, MAX_REPEAT, Structure, require};
use crate::plan::{
    Call, Class, Datatype, Flag, Form, MatrixPart, Op, Order, Pattern, SendMode, Transfer, Variety,
};

pub const BLACS_TOPOLOGIES: &str = "idsmhft123456789";
const MAX_DATATYPES: usize = 16;
const MAX_PERIOD: u32 = 4096;
/// Beyond this many ranks, a product of complex floats is not exact.
const MAX_COMPLEX_FACTORS: usize = 16;

pub fn check(transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
    let Transfer { call, form, .. } = *transfer;
    require!(call.has_form(form), "`{call}` has no form `{form}`");
    check_ranks(transfer, comm)?;
    check_options(transfer)?;
    for flag in Flag::iter().filter(|flag| transfer.has(*flag)) {
        require!(allows(transfer, comm, flag), "`{flag}` does not fit this step");
    }
    require!(transfer.op.is_some() == call.reduces(), "only reductions take an operator");
    if let Some(op) = transfer.op {
        check_operator(transfer, op, comm)?;
    }
    if form == Form::Blacs && call != Call::Barrier {
        check_matrices(transfer)?;
    }
    Ok(())
}

fn check_ranks(transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
    let Transfer { call, form, root, to, .. } = *transfer;
    let size = comm.size();
    require!((form == Form::Blacs) == comm.grid().is_some(), "BLACS calls and grids go together");
    let has_topology = matches!(comm.structure, Structure::Topology { .. });
    require!(has_topology || !call.is_neighborhood(), "`{call}` needs a topology");
    let is_scan = matches!(call, Call::Scan | Call::Exscan);
    require!(!(is_scan && comm.is_inter()), "an inter-communicator has no `{call}`");
    require!(
        root.max(to).max(transfer.late.unwrap_or(0)) < size,
        "the communicator has {size} ranks"
    );
    require!(root == 0 || call.has_root(), "`{call}` has no root");
    if call == Call::Send {
        require!(comm.peers(root).contains(&to), "a message goes to the other group");
        let blocks = matches!(form, Form::Blocking | Form::Blacs);
        require!(root != to || !blocks, "a rank cannot make a blocking send to itself");
    } else {
        require!(
            to == 0 && transfer.mode == SendMode::Standard,
            "only `send` takes `to` and `mode`"
        );
    }
    let slots = call.count_slots(size);
    require!(transfer.counts.len() == slots, "`{call}` on {size} ranks takes {slots} counts");
    Ok(())
}

fn check_options(transfer: &Transfer) -> Result<(), String> {
    let Transfer { call, form, .. } = *transfer;
    require!((1..=MAX_REPEAT).contains(&transfer.repeat), "`repeat` is from 1 to {MAX_REPEAT}");
    require!((1..=MAX_PERIOD).contains(&transfer.period), "`period` is from 1 to {MAX_PERIOD}");
    require!(transfer.buffers[0] != transfer.buffers[1], "the two buffers must differ");
    let lists = [&transfer.send, &transfer.recv];
    let fit = lists.iter().all(|list| (1..=MAX_DATATYPES).contains(&list.len()));
    require!(fit, "a list has 1 to {MAX_DATATYPES} datatypes");
    let is_packed = transfer.order == Order::Ascending && transfer.hole == 0;
    let has_displacements = call.has_arrays().contains(&true);
    require!(is_packed || has_displacements, "`{call}` has no displacements");
    require!(transfer.mode == SendMode::Standard || form != Form::Blacs, "BLACS has no send modes");
    if let Some(letter) = transfer.topology {
        let is_scoped = form == Form::Blacs && !matches!(call, Call::Barrier | Call::Send);
        require!(
            is_scoped && BLACS_TOPOLOGIES.contains(letter),
            "`topology={letter}` does not fit this step"
        );
    }
    let swaps_in_place = transfer.has(Flag::InPlace)
        && call.pattern() == Pattern::Alltoall
        && call.variety() != Variety::Types;
    require!(
        !swaps_in_place || transfer.recv.len() == 1,
        "in place, ranks swap data of one type map"
    );
    let plain = Transfer::new(call);
    let has_data = (&transfer.counts, lists) != (&plain.counts, [&plain.send, &plain.recv]);
    require!(!has_data || call != Call::Barrier, "a barrier has no data");
    Ok(())
}

pub fn allows(transfer: &Transfer, comm: &Communicator, flag: Flag) -> bool {
    let Transfer { call, form, .. } = *transfer;
    let has_request = matches!(form, Form::Nonblocking | Form::Persistent);
    let is_mpi_collective = call.is_collective() && (has_request || form == Form::Blocking);
    match flag {
        Flag::InPlace => is_mpi_collective && call.can_be_in_place() && !comm.is_inter(),
        // A process has only one buffer for buffered sends.
        Flag::Pending => has_request && transfer.repeat == 1 && transfer.mode != SendMode::Buffered,
        Flag::Poll => (has_request || form == Form::Messages) && !transfer.has(Flag::Pending),
        Flag::FreeEarly => {
            form == Form::Nonblocking && transfer.repeat == 1 && call != Call::Barrier
        }
        // Between two groups, the standard names the insignificant arguments of a reduce only.
        Flag::Nulls => {
            let has_idle_side = call.pattern() != Pattern::Bcast
                && call.has_root()
                && (call.reduces() || !comm.is_inter());
            is_mpi_collective && (has_idle_side || transfer.has(Flag::InPlace))
        }
        Flag::LargeCount => {
            call != Call::Barrier
                && (is_mpi_collective || call == Call::Send && form != Form::Blacs)
        }
        Flag::AnySource => call == Call::Send && form != Form::Blacs,
        // With both wildcards, a later message could match first.
        Flag::AnyTag => call == Call::Send && form != Form::Blacs && !transfer.has(Flag::AnySource),
    }
}

fn check_operator(transfer: &Transfer, op: Op, comm: &Communicator) -> Result<(), String> {
    require!(
        transfer.send.len() == 1 && transfer.recv == transfer.send,
        "a reduction takes one `type`"
    );
    let applies = match (&transfer.send[0], transfer.form) {
        (Datatype::Matrix { part, .. }, Form::Blacs) => {
            *part == MatrixPart::General && matches!(op, Op::Sum | Op::AbsMin | Op::AbsMax)
        }
        (datatype, _) if op.is_user() => datatype.nodes().iter().all(|node| match node {
            Datatype::Primitive(primitive) => op.applies_to(*primitive),
            _ => true,
        }),
        (Datatype::Primitive(primitive), _) => {
            let is_inexact = (op, primitive.class()) == (Op::Prod, Class::Complex)
                && comm.size() > MAX_COMPLEX_FACTORS;
            op.is_predefined() && op.applies_to(*primitive) && !is_inexact
        }
        _ => false,
    };
    require!(applies, "`{op}` does not apply to `{}` here", transfer.send[0]);
    Ok(())
}

fn check_matrices(transfer: &Transfer) -> Result<(), String> {
    let outline = |datatype: &Datatype| match *datatype {
        Datatype::Matrix { rows, columns, part, of, .. } => Some((rows, columns, part, of)),
        _ => None,
    };
    let first = outline(&transfer.send[0]);
    let are_alike = transfer.datatypes().all(|datatype| outline(datatype) == first);
    require!(
        first.is_some() && are_alike,
        "BLACS takes matrices that differ only in their leading dimension"
    );
    Ok(())
}
