//! Mutates a transfer from the corpus. The result may break a rule, as any proposal may.

use strum::IntoEnumIterator;

use super::data::{choose, draw_bytes};
use super::{recast, round_counts};
use crate::area::Proposal;
use crate::calls::{Call, Form};
use crate::model::{Flag, Transfer};

/// `old` must be valid in the proposal's scope.
pub fn varied(proposal: &mut Proposal<'_, '_, '_>, old: &Transfer) -> Transfer {
    let (random, comm) = (&mut *proposal.random, &proposal.scope.comms[&old.comm]);
    let mut new = Transfer { seed: random.seed(), ..old.clone() };
    match random.below(8) {
        0 => new.root = if new.call.has_root() { random.below(comm.size()) } else { 0 },
        1 => {
            let flag = random.pick(Flag::of_mpi().chain([Flag::InPlace; 3]));
            new.flags = &new.flags ^ &[flag].into();
        }
        2 => {
            new.form = random.pick([Form::Blocking, Form::Nonblocking, Form::Persistent]);
            new = recast(&new, new.call, comm);
        }
        3 => {
            let kind = |call: Call| {
                (call.reduces(), call.is_neighborhood(), call.is_one_sided(), call.is_on_file())
            };
            let call = random.pick(Call::iter().filter(|call| kind(*call) == kind(old.call)));
            new = recast(&new, call, comm);
        }
        4 | 5 => {
            let (times, parts) = random.pick([(2, 1), (8, 1), (64, 1), (1, 2), (1, 8), (9, 8)]);
            new = round_counts(new.with_counts(|count| (count * times).div_ceil(parts)));
        }
        _ if new.call.has_data() && !new.form.takes_matrix() => {
            let bytes = draw_bytes(proposal);
            choose(proposal, &mut new, bytes);
        }
        _ => {}
    }
    new
}
