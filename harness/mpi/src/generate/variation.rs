//! Varies the transfers of a plan from the corpus. What comes out may break a rule, as any proposal may.

use strum::IntoEnumIterator;

use super::transfers::{self, Swarm};
use super::{Dice, Profile};
use crate::model::Communicator;
use crate::plan::{Call, Flag, Form, Transfer};
use crate::shrink::{recast, refit};

pub fn varied(
    dice: &mut Dice<'_, '_>,
    swarm: &Swarm,
    profile: &Profile,
    old: &Transfer,
    comm: &Communicator,
) -> Transfer {
    let mut new = Transfer { seed: dice.seed(), ..old.clone() };
    match dice.below(8) {
        0 => new.root = if new.call.has_root() { dice.below(comm.size()) } else { 0 },
        1 => {
            let flag = dice.pick(Flag::iter().chain([Flag::InPlace; 3]));
            new.flags = &new.flags ^ &[flag].into();
        }
        2 => {
            new.form = dice.pick([Form::Blocking, Form::Nonblocking, Form::Persistent]);
            new = recast(&new, new.call, comm);
        }
        3 => {
            let is_alike = |call: &Call| {
                (call.reduces(), call.is_neighborhood())
                    == (old.call.reduces(), old.call.is_neighborhood())
            };
            new = recast(&new, dice.pick(Call::iter().filter(is_alike)), comm);
        }
        4 | 5 => {
            let (times, parts) = dice.pick([(2, 1), (8, 1), (64, 1), (1, 2), (1, 8), (9, 8)]);
            new.counts.iter_mut().for_each(|count| *count = (*count * times).div_ceil(parts));
            new = refit(new);
        }
        _ if new.call == Call::Barrier => {}
        _ => {
            let bytes = swarm.bytes(dice, profile);
            transfers::choose_data(dice, swarm, &mut new, comm, bytes);
        }
    }
    new
}
