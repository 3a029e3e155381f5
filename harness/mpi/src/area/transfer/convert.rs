//! Keeps a transfer valid while its call or its datatypes are changed.

use itertools::Itertools;

use super::flags::allows;
use crate::calls::{Call, Form, Pattern, SendMode, Variety};
use crate::model::{Communicator, Flag, Options, Partitions, Shape, Transfer, common_multiple};

/// The least count above zero that is a whole number of each of the transfer's datatypes.
pub fn least_count(transfer: &Transfer) -> u64 {
    // A read or a write may end inside a filetype.
    let lists = [&transfer.send, &transfer.recv].into_iter();
    let lists = lists.chain(transfer.call.is_one_sided().then_some(&transfer.target));
    let shapes = lists.flatten().filter_map(|datatype| Shape::of(datatype).ok());
    let Partitions { sent, received, .. } = transfer.partitions();
    let halves = if transfer.has(Flag::Twice) { 2 } else { 1 };
    let partitions =
        if sent.is_multiple_of(received) { sent } else { sent.saturating_mul(received) };
    common_multiple(&shapes.collect_vec()).saturating_mul(partitions).saturating_mul(halves)
}

/// Rounds the counts up to what the datatypes can carry.
pub fn round_counts(mut transfer: Transfer) -> Transfer {
    let (least, is_one_element) = (least_count(&transfer), transfer.form.takes_matrix());
    for count in &mut transfer.counts {
        let rounded = count.checked_next_multiple_of(least).unwrap_or(0);
        *count = if is_one_element { least } else { rounded };
    }
    transfer
}

/// The same data through another call, as far as that call can carry it.
pub fn recast(transfer: &Transfer, call: Call, comm: &Communicator) -> Transfer {
    let (old, size) = (transfer.call, comm.size());
    let mut recast =
        Transfer { call, op: transfer.op.filter(|_| call.reduces()), ..transfer.clone() };
    if old.pattern() == Pattern::ReduceScatter && call.pattern() != Pattern::ReduceScatter {
        let shares = if old.variety() == Variety::Uniform { size as u64 } else { 1 };
        recast.counts = vec![transfer.counts.iter().sum::<u64>() * shares; call.count_slots(size)];
    } else if call.count_slots(size) != transfer.counts.len() {
        recast.counts = vec![transfer.largest_count(); call.count_slots(size)];
    }
    if (old.is_one_sided(), old.is_on_file()) != (call.is_one_sided(), call.is_on_file()) {
        recast.comm = comm.parent().unwrap_or(transfer.comm);
        recast.target.clear();
    }
    if call.is_one_sided() {
        recast.op = recast.op.or(Transfer::new(call).op);
    }
    if !call.has_target() && call != old {
        (recast.peers, recast.pieces) = (1, 1);
    }
    if !call.has_root() {
        recast.root = 0;
    }
    recast.options = match (Options::plain(call), transfer.options) {
        (Options::Message { .. }, own @ Options::Message { .. })
        | (Options::Displacements(_), own @ Options::Displacements(_))
        | (Options::Access(_), own @ Options::Access(_))
        | (Options::File(_), own @ Options::File(_))
        | (Options::Partitions(_), own @ Options::Partitions(_))
        | (Options::None, own @ Options::Topology(_)) => own,
        (Options::Message { .. }, _) => {
            let to = comm.peers(recast.root).find(|peer| *peer != recast.root).unwrap_or(0);
            Options::Message { to, mode: SendMode::Standard }
        }
        (plain, _) => plain,
    };
    let nearest = if recast.form == Form::Messages { Form::Nonblocking } else { Form::Blocking };
    let kept = [recast.form, nearest].into_iter().find(|form| call.has_form(*form));
    recast.form = kept.unwrap_or(call.forms()[0]);
    without_unfit_flags(recast, comm)
}

pub fn without_unfit_flags(mut transfer: Transfer, comm: &Communicator) -> Transfer {
    for flag in transfer.flags.clone() {
        if !allows(&transfer, comm, flag) {
            transfer.flags.remove(&flag);
        }
    }
    transfer
}
