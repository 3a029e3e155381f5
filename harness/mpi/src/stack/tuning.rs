//! What a library lets a plan force, found from its control variables at run time.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::Itertools;
use layerfuzz_rank::protocol::Variable;
use regex::Regex;

use super::Family;
use crate::conditions::Conditions;
use crate::generate::Dice;
use crate::plan::Settings;
use crate::plan::settings::{self, NODES, TRANSPORT, Transport};

/// MPICH's own collectives run only when its device's are switched off.
pub const DEVICE_COLLECTIVES: &str = "MPIR_CVAR_DEVICE_COLLECTIVES";
/// The priority that puts a component before all others.
const PREFERRED: &str = "100";
const SEGMENTS: &[&str] = &["64", "100", "1024", "8192"];

/// Legal values for a number, by how its name ends. The first row that fits holds.
const RANGES: [(&[&str], &[&str]); 10] = [
    (&["segmentsize", "segsize", "segment_size", "CHUNK_SIZE", "PIPELINE_MSG_SIZE"], SEGMENTS),
    (&["fanout", "tree_degree"], &["1", "2", "3"]),
    (&["radix", "KVAL"], &["2", "3", "4", "5"]),
    (&["requests", "ALLTOALL_THROTTLE", "BATCH_SIZE"], &["1", "2", "3"]),
    (&["PER_CHILD", "PER_NBR", "PHASE_RECV", "PRE_POST", "NUM_COLLS_THRESHOLD"], &["1"]),
    (&["barrier_before", "barrier_after", "crossover", "BCAST_MIN_PROCS"], &["1", "2"]),
    (&["TREE_TYPE"], &["knomial_1", "knomial_2"]),
    (&["SHORT_MSG_SIZE", "LONG_MSG_SIZE", "MEDIUM_MSG_SIZE", "VSMALL_MSG_SIZE"], &["16", "256"]),
    (&["vader_eager_limit", "sm_eager_limit", "tcp_eager_limit"], &["256", "1024", "16384"]),
    (&["fragment_size"], &["4096"]),
];

#[derive(Clone, Debug)]
pub struct Knob {
    pub name: String,
    pub values: Vec<String>,
}

impl Knob {
    pub fn is_segment_size(&self) -> bool {
        is_segment_size(&self.name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tuning {
    pub algorithms: Vec<Knob>,
    pub parameters: Vec<Knob>,
    /// The variables that give a collective component its priority.
    pub components: Vec<String>,
    pub transports: Vec<Transport>,
    pub simulates_nodes: bool,
    has_device_collectives: bool,
    /// Sizes at which something changes.
    limits: BTreeSet<u64>,
}

impl Tuning {
    pub fn new(family: Family, variables: &[Variable], library: &str) -> Self {
        let mut tuning = Self::default();
        let has = |prefix: &str| variables.iter().any(|variable| variable.name.starts_with(prefix));
        for variable in variables {
            let name = &variable.name;
            let is_size = ["limit", "size", "threshold", "msg"]
                .iter()
                .any(|end| name.to_lowercase().ends_with(end));
            tuning.limits.extend(
                variable
                    .value
                    .filter(|value| is_size && (64..1 << 31).contains(value))
                    .map(i64::cast_unsigned),
            );
            // Devices and fault tolerance are not under test, and `inter` and `self` have no rival.
            let is_beside_the_point = [
                "_OFI_",
                "_GPU_",
                "cuda",
                "ucc",
                "hcoll",
                "ftagree",
                "monitoring",
                "_inter_",
                "_self_",
            ];
            if !family.understands(name)
                || settings::check(name, "1").is_err()
                || is_beside_the_point.iter().any(|part| name.contains(part))
            {
                continue;
            }
            let knob = |values: Vec<String>| {
                (!values.is_empty()).then(|| Knob { name: name.clone(), values })
            };
            if settings::is_algorithm(name) {
                tuning.algorithms.extend(
                    knob(algorithm_names(variable)).filter(|_| settings::subject(name).is_some()),
                );
            } else if settings::is_component(name) {
                // These two are picked anyway.
                let is_default = ["_tuned_", "_libnbc_"].iter().any(|part| name.contains(part));
                tuning.components.extend((!is_default).then(|| name.clone()));
            } else if let Some((_, values)) =
                RANGES.iter().find(|(ends, _)| ends.iter().any(|end| name.ends_with(end)))
            {
                tuning.parameters.extend(knob(values.iter().map(ToString::to_string).collect()));
            }
        }
        let has_ucx = has("pml_ucx") || library.contains("ucx");
        if family != Family::Other {
            tuning.transports = vec![Transport::NoSingleCopy, Transport::Tcp];
            tuning.transports.extend(has_ucx.then_some(Transport::Ucx));
            let values = ["256", "4096", "65536"].map(String::from).to_vec();
            tuning
                .parameters
                .extend(has_ucx.then(|| Knob { name: "UCX_RNDV_THRESH".to_owned(), values }));
        }
        tuning.simulates_nodes = family.understands(NODES) && has("MPIR_CVAR_NUM_CLIQUES");
        tuning.has_device_collectives = has(DEVICE_COLLECTIVES);
        tuning
    }

    /// Settings for one pool, which force many things at once, since a launch costs much.
    /// `wear` says how much a setting has been tried, and the least worn values mostly win.
    pub fn draw(
        &self,
        dice: &mut Dice<'_, '_>,
        ranks: usize,
        wear: impl Fn(&str, &str) -> u64,
    ) -> Settings {
        let mut settings = Settings::new();
        if !self.transports.is_empty() && dice.percent(25) {
            settings.insert(TRANSPORT.to_owned(), dice.pick(&self.transports).to_string());
        }
        if self.simulates_nodes && ranks > 2 && dice.percent(30) {
            settings.insert(NODES.to_owned(), dice.between(2, 3).to_string());
        }
        if !self.components.is_empty() && dice.percent(25) {
            let least_worn = self.components.iter().min_set_by_key(|name| wear(name, PREFERRED));
            settings.insert(dice.pick(least_worn).clone(), PREFERRED.to_owned());
        }
        if self.has_device_collectives && dice.percent(75) {
            settings.insert(DEVICE_COLLECTIVES.to_owned(), "none".to_owned());
        }
        let share_of_parameters = dice.pick([0, 15, 50]);
        let mut knobs = dice.some(85, &self.algorithms);
        knobs.extend(dice.some(share_of_parameters, &self.parameters));
        // With no segment size, a segmented algorithm falls back to a plain one.
        if dice.percent(25) {
            knobs.extend(self.parameters.iter().filter(|knob| knob.is_segment_size()));
        }
        for knob in knobs {
            // A value that cannot be used would stay the least worn, and keep its rivals out.
            let is_allowed = |value: &&String| {
                let setting = Settings::from([(knob.name.clone(), (*value).clone())]);
                Conditions::of(&setting).broken_by_launch(ranks).is_none()
            };
            let mut values = Vec::from_iter(knob.values.iter().filter(is_allowed));
            if dice.percent(85) {
                values = values.into_iter().min_set_by_key(|value| wear(&knob.name, value));
            }
            if !values.is_empty() {
                settings.insert(knob.name.clone(), dice.pick(values).clone());
            }
        }
        settings
    }

    pub fn limits(&self, settings: &Settings) -> Vec<u64> {
        let forced =
            settings.values().filter_map(|value| value.parse().ok()).filter(|size| *size >= 64);
        self.limits.iter().copied().chain(forced).unique().collect()
    }

    /// Tiny segments make a large message take so long that it would look like a hang.
    pub fn largest_message(settings: &Settings) -> u64 {
        const MOST_SEGMENTS: u64 = 2048;
        let segments = settings.iter().filter(|(name, _)| is_segment_size(name));
        segments
            .filter_map(|(_, size)| size.parse::<u64>().ok())
            .min()
            .map_or(u64::MAX, |size| size * MOST_SEGMENTS)
    }
}

fn is_segment_size(name: &str) -> bool {
    RANGES[0].0.iter().any(|end| name.ends_with(end))
}

/// Open MPI lists algorithms as an enumeration, and MPICH only in the description.
pub(super) fn algorithm_names(variable: &Variable) -> Vec<String> {
    // MPICH 4 runs the lines of a description together, so a name follows the last word before it.
    static LISTED: LazyLock<Regex> = LazyLock::new(|| {
        let last_words = r"\)|algorithms?\b|based algorithms|algorithm|Allgather|Tree|phase|receives|primitives|collectives";
        Regex::new(&format!(r"(?:\n|{last_words})([a-z][a-z0-9_]*) +- "))
            .expect("the pattern is fixed")
    });
    let Variable { name, description, choices, .. } = variable;
    let names: Vec<&str> = if name.ends_with("_COMPOSITION") {
        description
            .split_whitespace()
            .filter(|word| word.parse::<u8>().is_ok_and(|number| number > 0))
            .collect()
    } else if choices.is_empty() {
        LISTED.captures_iter(description).map(|found| found.extract::<1>().1[0]).collect()
    } else {
        choices.iter().skip(1).map(|(_, name)| name.as_str()).collect()
    };
    names.into_iter().filter(|name| *name != "auto").unique().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_algorithm_that_cannot_run_gives_its_turn_to_another() {
        let name = "coll_tuned_alltoall_algorithm".to_owned();
        let knob = Knob { name: name.clone(), values: vec!["two_proc".into(), "pairwise".into()] };
        let tuning = Tuning { algorithms: vec![knob], ..Tuning::default() };
        let mut entropy = layerfuzz_core::Entropy::new(1);
        let forced = (0..100).filter_map(|_| {
            let wear = |_: &str, value: &str| u64::from(value == "pairwise");
            tuning.draw(&mut Dice(&mut entropy.draw(64)), 5, wear).remove(&name)
        });
        let forced = forced.collect_vec();
        assert!(forced.len() > 70 && forced.iter().all(|it| it == "pairwise"), "{forced:?}");
    }

    #[test]
    fn algorithms_are_read_from_descriptions_with_or_without_line_ends() {
        let lines = [
            "Variable to select bcast algorithm",
            "auto - Internal algorithm selection (see X)",
            "sched_auto - Selection for sched-based algorithms",
            "sched_ring   - Force ring algorithm",
            "smp - Force Binomial Tree",
            "nb - Force nonblocking algorithm",
        ];
        for separator in ["\n", ""] {
            let variable = Variable { description: lines.join(separator), ..Variable::default() };
            assert_eq!(algorithm_names(&variable), ["sched_auto", "sched_ring", "smp", "nb"]);
        }
    }
}
