//! The rules that hold for every transfer: which fields go together, and on which communicators.

use itertools::Itertools;

use super::flags::allows;
use crate::calls::{Call, Class, Op, Primitive, TypeClass};
use crate::model::{
    Communicator, Datatype, Effect, Exchange, Flag, MAX_REPEAT, Pending, Resolved, Scope, Transfer,
    require,
};

const MAX_PENDING: usize = 16;
const MAX_DATATYPES: usize = 16;
const MAX_PIECES: usize = 512;
/// With a small buffer in its hints, a longer access takes so many rounds that it looks hung.
const MAX_BYTES_IN_SMALL_BUFFERS: u64 = 256 << 10;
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
    require!(!is_busy, "a pending transfer, a window or a file still uses one of these buffers");
    let is_in_use = call.has_target() && scope.pending.iter().any(|pending| pending.comm == comm);
    require!(!is_in_use, "an access to this window or file is still pending");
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
    let exchange = Exchange::new(transfer, &resolved.comm)?;
    if let Some((file, layout)) = resolved.comm.file().zip(exchange.file.as_ref()) {
        let is_quick = layout.bytes <= MAX_BYTES_IN_SMALL_BUFFERS
            || !file.hints.iter().any(|hint| hint.shrinks_a_buffer());
        require!(is_quick, "with a small buffer in its hints, a file is limited to 256 KiB");
    }
    resolved.exchange = Some(exchange);
    Ok(resolved)
}

fn check_ranks(transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
    let (Transfer { call, form, root, late, .. }, size) = (transfer, comm.size());
    require!(
        form.takes_matrix() == comm.grid().is_some(),
        "calls on matrices and grids go together"
    );
    require!(
        call.is_one_sided() == comm.window().is_some(),
        "one-sided calls and windows go together"
    );
    require!(call.is_on_file() == comm.file().is_some(), "reads and writes go together with files");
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
    let Transfer { call, form, peers, pieces, .. } = *transfer;
    let takes_pieces = form.is_direct() && (call.is_message() || call.has_target());
    require!(pieces == 1 || takes_pieces, "`{call}` takes no `pieces`");
    require!(peers == 1 || (form.is_direct() && call.has_receiver()), "`{call}` takes no `peers`");
    let calls = pieces.saturating_mul(peers);
    require!((1..=MAX_PIECES).contains(&calls), "a step has from 1 to {MAX_PIECES} pieces in all");
    require!(
        transfer.repeat == 1 || !call.is_on_file(),
        "`{call}` takes `pieces`, and no `repeat`"
    );
    require!(call.has_target() != transfer.target.is_empty(), "`{call}` has no `target`");
    let has_one_buffer = call.has_target() && call != Call::GetAccumulate;
    require!(!has_one_buffer || transfer.send == transfer.recv, "`{call}` takes one `type`");
    if let Some(unfit) = transfer.primitives().find(|it| !takes_primitive(transfer, *it)) {
        return Err(format!("`{call}` does not take `{}` here", unfit.name()));
    }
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

/// The rules on predefined types, besides those of the operators.
pub fn takes_primitive(transfer: &Transfer, primitive: Primitive) -> bool {
    use TypeClass::{Address, Bool, Byte, Signed, Text, Unsigned};
    let is_converted = transfer.has(Flag::External32) || transfer.call == Call::PackExternal;
    let is_integer = matches!(primitive.class(), Signed | Unsigned | Address | Bool | Byte);
    (!is_converted || primitive.keeps_size_in_external32())
        && (!transfer.call.is_on_file() || primitive.is_dense())
        && (transfer.call != Call::CompareAndSwap || is_integer)
        // The standard can be read to bar text from MPI_REPLACE, as from all other operators.
        && !(transfer.call.is_one_sided() && transfer.call.reduces() && primitive.class() == Text)
}

fn check_atomic_operator(transfer: &Transfer, op: Op) -> Result<(), String> {
    let takes_it =
        op.is_one_sided() || (op.is_predefined() && transfer.call != Call::CompareAndSwap);
    require!(takes_it, "`{}` does not take `{op}`", transfer.call);
    let element = transfer.primitives().all_equal_value().ok();
    let element = element.ok_or("an atomic call works on one predefined type")?;
    let is_inexact = (op, element.class()) == (Op::Prod, TypeClass::Complex)
        && transfer.peers * transfer.pieces >= MAX_COMPLEX_FACTORS;
    require!(
        op.applies_to(element) && !is_inexact,
        "`{op}` does not apply to `{}` here",
        element.name()
    );
    Ok(())
}

fn check_operator(transfer: &Transfer, op: Op, comm: &Communicator) -> Result<(), String> {
    if transfer.call.class() == Class::OneSided {
        return check_atomic_operator(transfer, op);
    }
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
