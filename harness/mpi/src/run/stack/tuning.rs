//! What a library lets a plan force, found from its control variables at run time.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::Family;
use crate::model::settings::{self, DEVICE_COLLECTIVES, NODES, Transport, UCX_THRESHOLD};
use crate::model::{Selection, Settings};
use crate::sibling::Description;
use itertools::{Itertools, chain};
use layerfuzz_rank::protocol::Variable;
use regex::Regex;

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

/// A setting, and the values that are worth forcing.
#[derive(Clone, Debug)]
pub struct Tunable {
    pub name: String,
    pub values: Vec<String>,
}

impl Tunable {
    pub fn is_segment_size(&self) -> bool {
        is_segment_size(&self.name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tuning {
    pub algorithms: Vec<Tunable>,
    pub parameters: Vec<Tunable>,
    /// The variables that give a collective component its priority.
    pub components: Vec<String>,
    /// Those for windows and files, each with the components that it has.
    pub frameworks: Vec<Tunable>,
    pub framework_parameters: Vec<Tunable>,
    pub transports: Vec<Transport>,
    pub simulates_nodes: bool,
    pub has_device_collectives: bool,
    /// Message sizes at which the library switches protocol or algorithm.
    pub thresholds: BTreeSet<u64>,
}

impl Tuning {
    pub fn new(family: Family, variables: &[Variable], library: &str) -> Self {
        if let Some(sibling) = family.api().description() {
            return Self::of_sibling(sibling);
        }
        let mut tuning = Self::default();
        let has = |prefix: &str| variables.iter().any(|variable| variable.name.starts_with(prefix));
        for variable in variables {
            let name = &variable.name;
            let is_size = ["limit", "size", "threshold", "msg"]
                .iter()
                .any(|end| name.to_lowercase().ends_with(end));
            tuning.thresholds.extend(
                variable
                    .value
                    .filter(|value| is_size && (64..1 << 31).contains(value))
                    .map(i64::cast_unsigned),
            );
            // Devices and fault tolerance are not under test, and `inter` and `self` have no
            // substitute.
            let ignored_parts =
                ["_OFI_", "_GPU_", "cuda", "hcoll", "ftagree", "monitoring", "_inter_", "_self_"];
            if !family.understands(name)
                || settings::check(name, "1").is_err()
                || ignored_parts.iter().any(|part| name.contains(part))
            {
                continue;
            }
            let tunable = |values: Vec<String>| {
                (!values.is_empty()).then(|| Tunable { name: name.clone(), values })
            };
            if settings::is_algorithm(name) {
                tuning.algorithms.extend(
                    tunable(algorithm_names(variable))
                        .filter(|_| settings::collective(name).is_some()),
                );
            } else if settings::is_component(name) {
                // These two are picked anyway.
                let is_default = ["_tuned_", "_libnbc_"].iter().any(|part| name.contains(part));
                tuning.components.extend((!is_default).then(|| name.clone()));
            } else if settings::is_for_windows(name) || settings::is_for_files(name) {
                continue;
            } else if let Some((_, values)) =
                RANGES.iter().find(|(ends, _)| ends.iter().any(|end| name.ends_with(end)))
            {
                tuning.parameters.extend(tunable(values.iter().map(ToString::to_string).collect()));
            }
        }
        let tunable = |name: &str, values: Vec<&&str>| Tunable {
            name: name.to_owned(),
            values: values.iter().map(ToString::to_string).collect(),
        };
        let frameworks = settings::FRAMEWORKS.map(|(name, components)| {
            // The name of ROMIO's component has its version in it.
            let is_there = |it: &&&str| {
                has(&format!("{name}_{it}_major_version")) || (**it == "romio" && has("io_romio"))
            };
            tunable(name, components.iter().filter(is_there).collect())
        });
        tuning.frameworks = frameworks.into_iter().filter(|it| !it.values.is_empty()).collect();
        let parameters = settings::FRAMEWORK_PARAMETERS.into_iter().filter(|(name, _)| has(name));
        tuning.framework_parameters =
            parameters.map(|(name, values)| tunable(name, values.iter().collect())).collect();
        let has_ucx = has("pml_ucx") || library.contains("ucx");
        if family != Family::Other {
            tuning.transports = vec![Transport::NoSingleCopy, Transport::Tcp];
            tuning.transports.extend(has_ucx.then_some(Transport::Ucx));
            let values = ["256", "4096", "65536"].map(String::from).to_vec();
            tuning
                .parameters
                .extend(has_ucx.then(|| Tunable { name: UCX_THRESHOLD.to_owned(), values }));
        }
        tuning.simulates_nodes = family.understands(NODES) && has("MPIR_CVAR_NUM_CLIQUES");
        tuning.has_device_collectives = has(DEVICE_COLLECTIVES);
        tuning
    }

    fn of_sibling(sibling: &Description) -> Self {
        let tunable = |(name, values): &(&str, &[&str])| Tunable {
            name: name.to_string(),
            values: values.iter().map(ToString::to_string).collect(),
        };
        Self {
            parameters: sibling.tunables.iter().map(tunable).collect(),
            transports: sibling.transports.to_vec(),
            ..Self::default()
        }
    }

    /// Drops what would tune a call that the user has not selected, or would take a call away from
    /// the algorithm that the user forces.
    pub fn narrow(&mut self, selection: &Selection, forced: &Settings) {
        let chosen = forced.keys().filter_map(|name| settings::selects_algorithm_of(name));
        let chosen = chosen.collect_vec();
        let is_selected = |it: &Tunable| {
            let tuned = settings::collective(&it.name).filter(|_| selection.names_only_calls());
            tuned.is_none_or(|tuned| selection.wants_call(tuned.call))
        };
        let is_free = |it: &Tunable| {
            !settings::selects_algorithm_of(&it.name).is_some_and(|own| chosen.contains(&own))
        };
        self.algorithms.retain(|it| is_selected(it) && is_free(it));
        self.parameters.retain(is_selected);
        if !chosen.is_empty() || forced.keys().any(|name| settings::is_component(name)) {
            self.components.clear();
        }
    }

    /// Drops what `other` cannot force.
    pub fn keep_shared_with(&mut self, other: &Self) {
        for (ours, theirs) in [
            (&mut self.algorithms, &other.algorithms),
            (&mut self.parameters, &other.parameters),
            (&mut self.frameworks, &other.frameworks),
            (&mut self.framework_parameters, &other.framework_parameters),
        ] {
            ours.retain_mut(|Tunable { name, values }| {
                let same = theirs.iter().find(|it| it.name == *name);
                values.retain(|value| same.is_some_and(|it| it.values.contains(value)));
                !values.is_empty()
            });
        }
        self.components.retain(|it| other.components.contains(it));
        self.transports.retain(|it| other.transports.contains(it));
        self.simulates_nodes &= other.simulates_nodes;
    }

    /// Whether the setting forces a component that the library does not have.
    pub fn lacks(&self, name: &str, value: &str) -> bool {
        let mut own = self.frameworks.iter().filter(|it| it.name == name).flat_map(|it| &it.values);
        settings::components_of(name).is_some() && !own.any(|it| it == value)
    }

    pub fn thresholds(&self, settings: &Settings) -> Vec<u64> {
        let forced =
            settings.values().filter_map(|value| value.parse().ok()).filter(|size| *size >= 64);
        self.thresholds.iter().copied().chain(forced).unique().collect()
    }

    /// Tiny segments make a large message take so long that it would look like a hang.
    pub fn largest_message(settings: &Settings) -> u64 {
        const MOST_SEGMENTS: u64 = 2048;
        let segments = settings.iter().filter(|(name, _)| is_segment_size(name));
        // A round of a collective read or write costs far more than a segment.
        const MOST_ROUNDS: u64 = 32;
        let rounds = settings
            .iter()
            .filter(|(name, _)| name.ends_with("_per_agg") || name.ends_with("_cycle_buffer_size"));
        let limits =
            chain!(segments.map(|it| (it.1, MOST_SEGMENTS)), rounds.map(|it| (it.1, MOST_ROUNDS)));
        limits
            .filter_map(|(size, most)| size.parse::<u64>().ok()?.checked_mul(most))
            .min()
            .unwrap_or(u64::MAX)
    }
}

fn is_segment_size(name: &str) -> bool {
    RANGES[0].0.iter().any(|end| name.ends_with(end))
}

/// Open MPI lists algorithms as an enumeration, and MPICH only in the description.
pub(super) fn algorithm_names(variable: &Variable) -> Vec<String> {
    // MPICH 4 runs the lines of a description together, so a name follows the last word before it.
    static LISTED: LazyLock<Regex> = LazyLock::new(|| {
        let last_words = concat!(
            r"\)|algorithms?\b|based algorithms|algorithm|Allgather|Tree|phase|receives|",
            "primitives|collectives",
        );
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
