//! The rules that hold for every transfer: which fields go together, and on which communicators.

use crate::calls::{Form, Op, Pattern, SendMode, TypeClass};
use crate::model::{
    Communicator, Datatype, Effect, Exchange, Flag, MAX_REPEAT, Pending, Resolved, Scope, Transfer,
    require,
};

const MAX_PENDING: usize = 16;
const MAX_DATATYPES: usize = 16;
const MAX_PERIOD: u32 = 4096;
/// Beyond this many ranks, a product of complex floats is not exact.
const MAX_COMPLEX_FACTORS: usize = 16;

pub fn resolve(
    transfer: &Transfer,
    scope: &Scope,
    check_area: impl FnOnce(&Communicator) -> Result<(), String>,
) -> Result<Resolved, String> {
    let Transfer { call, form, comm, buffers, .. } = *transfer;
    let mut resolved = scope.step_on(comm)?;
    let is_busy = buffers.iter().any(|slot| scope.is_busy(*slot));
    require!(!is_busy, "a pending transfer still uses one of these buffers");
    if transfer.has(Flag::Pending) {
        require!(
            scope.pending.len() < MAX_PENDING,
            "at most {MAX_PENDING} transfers may be pending"
        );
        resolved.effect = Effect::LeavePending(Pending { call, form, comm, buffers });
    }
    require!(call.has_form(form), "`{call}` has no form `{form}`");
    check_ranks(transfer, &resolved.comm)?;
    check_options(transfer, &resolved.comm)?;
    check_area(&resolved.comm)?;
    resolved.exchange = Some(Exchange::new(transfer, &resolved.comm)?);
    Ok(resolved)
}

fn check_ranks(transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
    let (Transfer { call, form, root, late, .. }, size) = (transfer, comm.size());
    require!(
        form.takes_matrix() == comm.grid().is_some(),
        "calls on matrices and grids go together"
    );
    let highest = transfer.receiver().max(*root).max(late.unwrap_or(0));
    require!(highest < size, "the communicator has {size} ranks");
    require!(*root == 0 || call.has_root(), "`{call}` has no root");
    let slots = call.count_slots(size);
    require!(transfer.counts.len() == slots, "`{call}` on {size} ranks takes {slots} counts");
    Ok(())
}

fn check_options(transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
    require!((1..=MAX_REPEAT).contains(&transfer.repeat), "`repeat` is from 1 to {MAX_REPEAT}");
    require!((1..=MAX_PERIOD).contains(&transfer.period), "`period` is from 1 to {MAX_PERIOD}");
    require!(transfer.buffers[0] != transfer.buffers[1], "the two buffers must differ");
    let lists = [&transfer.send, &transfer.recv];
    let fit = lists.iter().all(|list| (1..=MAX_DATATYPES).contains(&list.len()));
    require!(fit, "a list has 1 to {MAX_DATATYPES} datatypes");
    if let Some(letter) = transfer.topology() {
        require!(transfer.form.takes_matrix(), "`topology={letter}` does not fit this step");
    }
    let is_one_int = || transfer.counts == [1] && lists.iter().all(|it| **it == [Datatype::INT]);
    require!(transfer.call.has_data() || is_one_int(), "a barrier has no data");
    for flag in &transfer.flags {
        require!(allows(transfer, comm, *flag), "`{flag}` does not fit this step");
    }
    require!(transfer.op.is_some() == transfer.call.reduces(), "only reductions take an operator");
    transfer.op.map_or(Ok(()), |op| check_operator(transfer, op, comm))
}

pub fn allows(transfer: &Transfer, comm: &Communicator, flag: Flag) -> bool {
    let Transfer { call, form, repeat, .. } = *transfer;
    let is_collective = call.is_collective() && form.is_direct();
    let is_message = call.is_message() && form.is_direct();
    match flag {
        Flag::InPlace => is_collective && call.can_be_in_place() && !comm.is_inter(),
        // A process has only one buffer for buffered sends.
        Flag::Pending => form.has_request() && repeat == 1 && transfer.mode() != SendMode::Buffered,
        Flag::Poll => {
            (form.has_request() || form == Form::Messages) && !transfer.has(Flag::Pending)
        }
        Flag::FreeEarly => form == Form::Nonblocking && repeat == 1 && call.has_data(),
        // Between two groups, the standard names the insignificant arguments of a reduce only.
        Flag::Nulls => {
            let has_idle_side = call.pattern() != Pattern::Bcast
                && call.has_root()
                && (call.reduces() || !comm.is_inter());
            is_collective && (has_idle_side || transfer.has(Flag::InPlace))
        }
        Flag::LargeCount => call.has_data() && (is_collective || is_message),
        Flag::AnySource => is_message,
        // With both wildcards, a later message could match first.
        Flag::AnyTag => is_message && !transfer.has(Flag::AnySource),
    }
}

fn check_operator(transfer: &Transfer, op: Op, comm: &Communicator) -> Result<(), String> {
    require!(
        transfer.send.len() == 1 && transfer.recv == transfer.send,
        "a reduction takes one `type`"
    );
    let applies = match &transfer.send[0] {
        // The upper library has rules of its own.
        Datatype::Matrix { .. } if transfer.form.takes_matrix() => true,
        datatype if op.is_user() => datatype.nodes().iter().all(|node| match node {
            Datatype::Primitive(primitive) => op.applies_to(*primitive),
            _ => true,
        }),
        Datatype::Primitive(primitive) => {
            let is_inexact = (op, primitive.class()) == (Op::Prod, TypeClass::Complex)
                && comm.size() > MAX_COMPLEX_FACTORS;
            op.is_predefined() && op.applies_to(*primitive) && !is_inexact
        }
        _ => false,
    };
    require!(applies, "`{op}` does not apply to `{}` here", transfer.send[0]);
    Ok(())
}
