//! Simpler transfers.

mod complexity;
mod counts;
mod datatypes;
mod options;

pub use self::complexity::complexity;
pub use self::counts::with_counts_up_to;
use crate::area::Aspect;
use crate::calls::{Pattern, Variety};
use crate::model::{Resolved, Transfer, WORLD};

pub fn simpler(transfer: &Transfer, resolved: &Resolved, aspect: Aspect) -> Vec<Transfer> {
    match aspect {
        Aspect::Resources => vec![transfer.with(|moved| moved.comm = WORLD)],
        Aspect::Options => options::plainer_options(transfer, resolved),
        Aspect::Call => options::simpler_calls(transfer, resolved),
        Aspect::Datatypes => datatypes::simpler_datatypes(transfer, resolved),
        Aspect::UnevenCounts => counts::evener_counts(transfer, resolved),
        Aspect::Counts => counts::smaller_counts(transfer),
        Aspect::Numbers => options::smaller_other_numbers(transfer),
    }
}

pub fn remove_member(transfer: &mut Transfer, gone: usize, size: usize) {
    // The next rank takes over the role of the one that goes.
    let shift = |rank: usize| (rank - usize::from(rank > gone)).min(size.saturating_sub(2));
    (transfer.root, transfer.late) = (shift(transfer.root), transfer.late.map(shift));
    transfer.peers =
        transfer.peers.min(size.saturating_sub(1 + usize::from(transfer.call.is_message()))).max(1);
    if let Some(to) = transfer.options.receiver_mut() {
        *to = shift(*to);
    }
    if transfer.call.variety() != Variety::Uniform {
        let is_matrix = transfer.call.pattern() == Pattern::Alltoall;
        let stays = |at: &usize| at % size != gone && !(is_matrix && at / size == gone);
        transfer.counts =
            (0..transfer.counts.len()).filter(stays).map(|at| transfer.counts[at]).collect();
    }
    for list in [&mut transfer.send, &mut transfer.recv, &mut transfer.target] {
        if list.len() > 1 && size > 1 && transfer.call.variety() != Variety::Types {
            *list = (0..size)
                .filter(|member| *member != gone)
                .map(|member| list[member % list.len()].clone())
                .collect();
        }
    }
}
