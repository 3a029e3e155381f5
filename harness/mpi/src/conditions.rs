//! The documented conditions of algorithms. One that is forced outside them gives no finding.

use itertools::Itertools;

use crate::model::Resolved;
use crate::plan::{Call, Op, Settings, Step, settings};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Condition {
    Commutative,
    TwoRanks,
    PowerOfTwo,
    EqualCounts,
}

/// What the forced algorithms of some settings need, each with its collective.
#[derive(Clone, Debug, Default)]
pub struct Conditions(Vec<(Call, Condition)>);

impl Conditions {
    pub fn of(settings: &Settings) -> Self {
        let forced = settings.iter().filter(|(name, _)| settings::is_algorithm(name));
        Self(forced.flat_map(|(name, value)| look_up(name, value)).collect())
    }

    /// The library makes calls of its own on every communicator, so a size binds the whole world.
    pub fn allow_world(&self, ranks: usize) -> bool {
        ranks <= 2 || self.0.iter().all(|entry| entry.1 != Condition::TwoRanks)
    }

    pub fn broken_by(&self, step: &Step, resolved: &Resolved) -> Option<String> {
        let Step::Transfer(transfer) = step else { return None };
        let is_broken = |(call, condition): &&(Call, Condition)| {
            // The other reductions may be built on the forced reduce.
            let applies = transfer.call == *call || *call == Call::Reduce;
            applies
                && match condition {
                    Condition::Commutative => transfer.op == Some(Op::UserCompose),
                    Condition::TwoRanks => resolved.comm.size() > 2,
                    Condition::PowerOfTwo => !resolved.comm.size().is_power_of_two(),
                    Condition::EqualCounts => !transfer.counts.iter().all_equal(),
                }
        };
        let (call, condition) = self.0.iter().find(is_broken)?;
        Some(format!("the forced {call} algorithm is documented to need: {condition}"))
    }
}

fn look_up(name: &str, algorithm: &str) -> Vec<(Call, Condition)> {
    let Some((call, nonblocking)) = settings::subject(name) else { return Vec::new() };
    let library = if name.starts_with("MPIR_") { "mpich" } else { "openmpi" };
    let key = format!("{library}\t{}{call}\t{algorithm}\t", if nonblocking { "i" } else { "" });
    let rows = include_str!("conditions.tsv").lines().filter_map(|row| row.strip_prefix(&key));
    let words = rows.filter_map(|rest| rest.split('\t').next()).flat_map(|words| words.split(','));
    words.map(|word| (call, word.parse().expect("the table uses known words"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Plan;

    #[test]
    fn a_forced_reduce_binds_the_reductions_built_on_it() {
        let broken = |text: &str| {
            let plan: Plan = format!("layerfuzz plan 1\nranks 3\n{text}").parse().unwrap();
            let resolved = crate::model::validate(&plan).unwrap();
            Conditions::of(&plan.settings).broken_by(&plan.steps[0], &resolved[0]).is_some()
        };
        assert!(broken("set coll_tuned_reduce_algorithm=chain\nallreduce op=user-compose"));
        assert!(!broken("set coll_tuned_reduce_algorithm=chain\nallreduce op=user-add"));
        assert!(!broken("set coll_tuned_reduce_algorithm=linear\nallreduce op=user-compose"));
    }
}
