//! The documented conditions of algorithms. One that is forced outside them gives no finding.

use std::sync::LazyLock;

use super::Step;
use crate::calls::{Call, Constructor, Op, WindowKind};
use crate::model::settings::{self, Collective, NODES, OSC, TRANSPORT};
use crate::model::{Flag, Resolved, Settings, Transfer};
use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Condition {
    Commutative,
    TwoRanks,
    PowerOfTwo,
    EqualCounts,
    SameDatatypes,
    NotInPlace,
    CountAtLeastSize,
    TreeFanoutAboveOne,
    ChainFanoutAboveOne,
}

#[derive(Clone, Copy, Debug)]
struct Requirement {
    call: Call,
    /// Open MPI's blocking calls never use the algorithms of its non-blocking ones.
    needs_request: bool,
    condition: Condition,
}

/// What the forced algorithms of some settings need.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    requirements: Vec<Requirement>,
    /// Settings that a forced algorithm takes for its radix, and that are below 2.
    pub unfit_fan_outs: Vec<String>,
    /// The forced component for windows.
    osc: Option<String>,
    /// The library may be told that the ranks are on different nodes.
    may_span_nodes: bool,
}

impl Conditions {
    pub fn of(settings: &Settings) -> Self {
        let may_span_nodes = [NODES, TRANSPORT].iter().any(|it| settings.contains_key(*it));
        let mut conditions =
            Self { osc: settings.get(OSC).cloned(), may_span_nodes, ..Self::default() };
        for (name, algorithm) in settings.iter().filter(|(name, _)| settings::is_algorithm(name)) {
            for requirement in look_up(name, algorithm) {
                let fan_out = match requirement.condition {
                    Condition::TreeFanoutAboveOne => Some(format!("{name}_tree_fanout")),
                    Condition::ChainFanoutAboveOne => Some(format!("{name}_chain_fanout")),
                    _ => None,
                };
                let is_unfit =
                    |name: &String| settings.get(name).is_some_and(|it| it == "0" || it == "1");
                conditions.unfit_fan_outs.extend(fan_out.filter(is_unfit));
                conditions.requirements.push(requirement);
            }
        }
        conditions
    }

    /// The library makes calls of its own on every communicator, so these apply to the whole
    /// launch.
    pub fn broken_by_launch(&self, ranks: usize) -> Option<String> {
        if let Some(fan_out) = self.unfit_fan_outs.first() {
            return Some(format!(
                "the forced algorithm is documented to need {fan_out} of 2 or more"
            ));
        }
        let needs_two = self.requirements.iter().any(|it| it.condition == Condition::TwoRanks);
        (needs_two && ranks > 2)
            .then(|| "a forced algorithm is documented to need two ranks".to_owned())
    }

    pub fn broken_by(&self, step: &Step, resolved: &Resolved) -> Option<String> {
        let Step::Transfer(transfer) = step else { return self.broken_by_creation(step) };
        let mut applying = self.requirements.iter().filter(|it| it.applies_to(transfer));
        let Requirement { call, condition, .. } =
            applying.find(|it| it.condition.is_broken_by(transfer, resolved))?;
        Some(format!("the forced {call} algorithm is documented to need: {condition}"))
    }

    fn broken_by_creation(&self, step: &Step) -> Option<String> {
        let kind = if let Step::Window(create) = step { Some(create.method.kind) } else { None };
        let is_shared = kind == Some(WindowKind::Shared);
        if self.may_span_nodes && (is_shared || step.constructor() == Some(Constructor::SplitType))
        {
            return Some("under these settings, the ranks need not share memory".to_owned());
        }
        let (component, kind) = self.osc.as_deref().zip(kind)?;
        let is_made = if component == "sm" { kind.is_allocated_by_mpi() } else { !is_shared };
        (!is_made).then(|| format!("the forced component {component} makes no such window: {kind}"))
    }
}

impl Requirement {
    fn applies_to(&self, transfer: &Transfer) -> bool {
        // The other reductions may be built on the forced reduce.
        (transfer.call == self.call || self.call == Call::Reduce)
            && (transfer.form.has_request() || !self.needs_request)
    }
}

impl Condition {
    fn is_broken_by(self, transfer: &Transfer, resolved: &Resolved) -> bool {
        let size = resolved.comm.size();
        let mut blocks = resolved.exchange.iter().flat_map(|exchange| exchange.blocks());
        match self {
            Self::Commutative => transfer.op == Some(Op::UserCompose),
            Self::TwoRanks => size > 2,
            Self::PowerOfTwo => !size.is_power_of_two(),
            Self::EqualCounts => !transfer.counts.iter().all_equal(),
            Self::SameDatatypes => !blocks.map(|block| block.datatype).all_equal(),
            Self::NotInPlace => transfer.has(Flag::InPlace),
            Self::CountAtLeastSize => blocks.any(|block| block.count < size as u64),
            Self::TreeFanoutAboveOne | Self::ChainFanoutAboveOne => false,
        }
    }
}

fn look_up(name: &str, algorithm: &str) -> Vec<Requirement> {
    static ROWS: LazyLock<Vec<Vec<&str>>> = LazyLock::new(|| {
        let rows = include_str!("conditions.tsv").lines().filter(|row| !row.starts_with('#'));
        rows.map(|row| row.split('\t').collect()).collect()
    });
    let library = if name.starts_with("MPIR_") { "mpich" } else { "openmpi" };
    let mut requirements = Vec::new();
    for row in ROWS.iter().filter(|row| row[0] == library && row[2] == algorithm) {
        let collective = settings::collective(name).filter(|it| it.to_string() == row[1]);
        let Some(Collective { call, has_request }) = collective else { continue };
        requirements.extend(row[3].split(',').map(|word| Requirement {
            call,
            needs_request: has_request && library == "openmpi",
            condition: word.parse().expect("the table uses known words"),
        }));
    }
    requirements
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Plan;

    /// `forced` is a setting of Open MPI without `coll_` and `_algorithm`.
    fn is_broken(forced: &str, lines: &str) -> bool {
        let setting = forced.replacen('=', "_algorithm=", 1);
        let plan: Plan =
            format!("layerfuzz plan 1\nranks 3\nset coll_{setting}\n{lines}").parse().unwrap();
        let conditions = Conditions::of(&plan.settings);
        let by_step = conditions.broken_by(&plan.steps[0], &plan.resolve()[0]);
        by_step.or(conditions.broken_by_launch(plan.ranks)).is_some()
    }

    #[test]
    fn each_condition_rules_out_only_what_its_source_does() {
        let fan_out = |name, value| format!("set coll_tuned_{name}_fanout={value}\nbarrier");
        for (forced, broken, allowed) in [
            ("tuned_reduce=chain", "allreduce op=user-compose", "allreduce op=user-add"),
            ("tuned_reduce=knomial", "reduce op=user-compose", "reduce"),
            ("tuned_bcast=scatter_allgather", "bcast count=2", "bcast count=3"),
            (
                "tuned_bcast=scatter_allgather_ring",
                "bcast count=4 send=contiguous(2,int)",
                "bcast count=6 send=contiguous(2,int)",
            ),
            (
                "libnbc_ibcast=chain",
                "bcast form=nonblocking count=2 send=contiguous(2,int)",
                "bcast count=2 send=contiguous(2,int)",
            ),
            (
                "libnbc_iallreduce=rabenseifner",
                "allreduce form=persistent in-place",
                "allreduce form=persistent",
            ),
            (
                "tuned_allgather=bruck-k-fanout",
                &fan_out("allgather_algorithm_tree", 1),
                &fan_out("allgather_algorithm_tree", 2),
            ),
            (
                "tuned_reduce=knomial",
                &fan_out("reduce_algorithm_chain", 1),
                &fan_out("reduce_algorithm_tree", 1),
            ),
        ] {
            assert!(is_broken(forced, broken), "{forced}: {broken}");
            assert!(!is_broken(forced, allowed), "{forced}: {allowed}");
        }
        assert!(!is_broken("tuned_reduce=linear", "allreduce op=user-compose"));
    }
}
