//! Which flags a transfer may have.

use crate::calls::{
    Call, Class, Etype, FilePointer, Flush, Form, Op, Parameter, Pattern, Primitive, SendMode,
    Synchronization, TypeClass, Variety,
};
use crate::model::{Access, Communicator, Flag, Lineage, Shape, Transfer};

pub fn allows(transfer: &Transfer, comm: &Communicator, flag: Flag) -> bool {
    let Transfer { call, form, repeat, peers, pieces, .. } = *transfer;
    let has = |flag| transfer.has(flag);
    let is_collective = call.is_collective() && form.is_direct();
    let is_message = call.is_message() && form.is_direct();
    let (is_send, is_access) = (is_message && call == Call::Send, call.is_one_sided());
    let is_to_another = transfer.root != transfer.receiver();
    // It takes counts and datatypes, and not single elements.
    let takes_blocks = call.has_data()
        && form.is_direct()
        && [Some(call), transfer.access().beside]
            .into_iter()
            .flatten()
            .all(|it| !it.takes(Parameter::TargetElement));
    let may_round = (is_collective || form == Form::Messages) && !has(Flag::Pending);
    let is_packed = is_message
        || (form == Form::Messages && call.has_data())
        || (form.is_direct() && matches!(call, Call::Bcast | Call::Pack));
    let is_put_or_get = is_access && !call.reduces();
    let is_allowed = match flag {
        Flag::InPlace => is_collective && call.can_be_in_place() && !comm.is_inter(),
        Flag::Pending => can_be_pending(transfer, comm),
        Flag::Poll => {
            (form.has_request() || form == Form::Messages || is_access) && !has(Flag::Pending)
        }
        Flag::FreeEarly => {
            (form == Form::Nonblocking || is_access) && repeat == 1 && call.has_data()
        }
        Flag::Nulls if is_access => transfer.op == Some(Op::NoOp) && call != Call::CompareAndSwap,
        // Between two groups, the standard names the insignificant arguments of a reduce only.
        Flag::Nulls => {
            let has_idle_side = call.pattern() != Pattern::Bcast
                && call.has_root()
                && (call.reduces() || !comm.is_inter());
            is_collective && (has_idle_side || has(Flag::InPlace))
        }
        Flag::LargeCount => takes_blocks && (is_collective || is_message || call.has_target()),
        Flag::AnySource => is_message,
        // With both wildcards, a later message could match first.
        Flag::AnyTag => is_message && !has(Flag::AnySource),
        // The standard does not define the status of MPI_Isendrecv.
        Flag::Status => {
            (is_send || (is_message && form == Form::Blocking) || call.is_on_file())
                && ![Flag::Pending, Flag::FreeEarly].into_iter().any(has)
                && i32::try_from(transfer.largest_count()).is_ok()
        }
        Flag::Probe => is_send && is_to_another && transfer.mode() != SendMode::Ready,
        Flag::Matched => has(Flag::Probe) && form != Form::Persistent,
        Flag::PolledProbe => has(Flag::Probe),
        Flag::Cancel => is_send && peers == 1,
        Flag::ProcNull if is_access => true,
        Flag::ProcNull => {
            is_message && is_to_another && !has(Flag::AnySource) && !has(Flag::Cancel)
        }
        Flag::Roomy => is_message && !call.takes(Parameter::OneBuffer),
        Flag::Ring => is_access && peers > 1,
        Flag::Asserts | Flag::EmptyGroups => is_access,
        // Only typed data is converted.
        Flag::External32 => call.is_on_file() && transfer.file_access().etype != Etype::Byte,
        Flag::Arrived => call.class() == Class::Partitioned,
        // A predefined operator takes no derived type, and a partition no absolute address.
        Flag::Bottom => {
            takes_blocks
                && (is_access || !call.reduces())
                && call.class() != Class::Partitioned
                && !has_empty_type(transfer)
        }
        Flag::NullBuffers => takes_blocks && !has(Flag::Bottom),
        Flag::Twice => {
            use Pattern::{Allgather, Gather, Pack, Put, Send, Write};
            matches!(call.pattern(), Send | Gather | Allgather | Pack | Put | Write)
                && takes_blocks
                && (pieces, peers) == (1, 1)
                && !has(Flag::InPlace)
                && !has_empty_type(transfer)
                && (call.variety() == Variety::Uniform
                    || transfer.counts.iter().all(|it| *it == transfer.counts[0]))
        }
        Flag::LargeTypes => takes_blocks,
        Flag::ManyTypes => takes_blocks && !has(Flag::Pending),
        Flag::Narrow => call.has_data() && !call.has_target(),
        Flag::Raw => is_packed && !has(Flag::OneCall),
        // Such a buffer can only be sent, and not unpacked.
        Flag::DataInPlace => {
            is_packed && call != Call::Pack && !has(Flag::Raw) && !has(Flag::OneCall)
        }
        Flag::Multicast => call == Call::Bcast && form == Form::Blocking,
        Flag::OneCall => is_message && form == Form::Blocking,
        Flag::Typed => is_put_or_get,
        Flag::Sized => is_put_or_get && !has(Flag::Typed),
        Flag::LoadStore => is_put_or_get && !has(Flag::Typed) && !has(Flag::Sized),
        Flag::RoundUp => may_round,
        // Rounded down, a sum that cancels is minus zero.
        Flag::RoundDown => {
            let is_float =
                |it: Primitive| matches!(it.class(), TypeClass::Real | TypeClass::Complex);
            let may_cancel = transfer.op.is_some() && transfer.primitives().any(is_float);
            may_round && !has(Flag::RoundUp) && !may_cancel
        }
    };
    is_allowed && (!is_access || fits_epoch(transfer, flag))
}

fn has_empty_type(transfer: &Transfer) -> bool {
    transfer.datatypes().any(|datatype| Shape::of(datatype).is_ok_and(|shape| shape.is_empty()))
}

fn can_be_pending(transfer: &Transfer, comm: &Communicator) -> bool {
    let Transfer { call, form, repeat, pieces, .. } = *transfer;
    let takes_turns =
        call.file_pointer() == Some(FilePointer::Shared) && call.class() == Class::File;
    (form.has_request() || call.is_one_sided() || (form, pieces) == (Form::Split, 1))
        && repeat == 1
        && !takes_turns
        // A process has only one buffer for buffered sends.
        && transfer.mode() != SendMode::Buffered
        // One wait of the main thread completes all, and it must not mix sessions.
        && comm.lineage == Lineage::default()
}

/// The flags that depend on how the epoch is synchronized.
fn fits_epoch(transfer: &Transfer, flag: Flag) -> bool {
    let Access { sync, flush, .. } = transfer.access();
    // One origin waits for the lock that another holds.
    let is_contended =
        sync == Synchronization::Lock && transfer.peers > 1 && !transfer.has(Flag::Ring);
    match flag {
        Flag::Pending | Flag::Asserts => !is_contended,
        Flag::Poll => sync == Synchronization::Pscw || transfer.form == Form::Nonblocking,
        Flag::EmptyGroups => sync == Synchronization::Pscw,
        // The standard allows this rank in the accesses, and not in the calls around them.
        Flag::ProcNull => {
            matches!(sync, Synchronization::Fence | Synchronization::LockAll)
                && !matches!(flush, Flush::Target | Flush::Local)
        }
        _ => true,
    }
}
