//! Counts what was exercised: call by algorithm by size class.

use std::collections::BTreeMap;

use crate::calls::{Call, Capability, Form};
use crate::case::coverage_keys::size_class;
use crate::case::{Lowered, Step};
use crate::library;
use crate::model::settings::{self, Collective, DEVICE_COLLECTIVES, framework_of};
use crate::model::{Settings, Transfer};
use crate::run::stack::{Family, Stack};
use crate::sibling::Api;
use layerfuzz_core::CoverageTable;
use strum::IntoEnumIterator;

/// What a launch adds to the use count of each algorithm that it forces. It is about half of the
/// steps that an algorithm gets in an epoch.
const USES_OF_A_LAUNCH: u64 = 20;
const USES_OF_A_FAILURE: u64 = 20 * USES_OF_A_LAUNCH;
const DEFAULT: &str = "the library's choice";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    call: Call,
    form: Form,
    is_inter: bool,
    /// On one rank, or with nothing to move, a library may return before it picks an algorithm.
    is_trivial: bool,
    size: &'static str,
}

/// What the plans of one epoch did.
#[derive(Default)]
pub struct Exercised(BTreeMap<Use, Uses>);

#[derive(Default)]
struct Uses {
    steps: u64,
    calls: u64,
}

impl Exercised {
    /// Counts the first `reached` steps.
    pub fn add(&mut self, plan: &Lowered, reached: usize) {
        for (step, resolved) in plan.steps.iter().zip(&plan.resolved).take(reached) {
            let (Step::Transfer(transfer), Some(exchange)) = (step, &resolved.exchange) else {
                continue;
            };
            let Transfer { call, form, repeat, .. } = *transfer;
            let bytes = exchange.largest_block();
            let size = size_class(bytes);
            let is_trivial = resolved.comm.size() == 1 || (bytes == 0 && call.has_data());
            let used = Use { call, form, is_inter: resolved.comm.is_inter(), is_trivial, size };
            let uses = self.0.entry(used).or_default();
            uses.steps += 1;
            uses.calls += u64::from(repeat);
        }
    }
}

pub struct Coverage {
    asked: CoverageTable,
    known_to_run: CoverageTable,
    /// For each forced algorithm or component, its launches. An algorithm adds its steps that were
    /// not trivial.
    use_counts: BTreeMap<String, u64>,
}

impl Coverage {
    /// Starts with an empty row for all that could be reached.
    pub fn new(stack: &Stack) -> Self {
        let table = |title: &str| CoverageTable {
            target: stack.name.clone(),
            title: title.to_owned(),
            rows: BTreeMap::new(),
        };
        let mut asked = table("Calls by the algorithm asked for, and by message size");
        let api = stack.api();
        let row = |call, form, algorithm: &str| row(api, call, form, algorithm);
        let of_sibling = api.description().into_iter().flat_map(|it| it.calls);
        asked.rows.extend(of_sibling.map(|call| (row(*call, Form::Blocking, ""), BTreeMap::new())));
        let of_mpi = Call::iter().filter(|_| api == Api::Mpi);
        for (call, form) in of_mpi.flat_map(|call| Form::iter().map(move |form| (call, form))) {
            if !can_call(&stack.capabilities, call, form) {
                continue;
            }
            asked.rows.insert(row(call, form, DEFAULT), BTreeMap::new());
            let tunables =
                stack.tuning.algorithms.iter().filter(|tunable| {
                    !stack.options.as_installed && tunes(&tunable.name, call, form)
                });
            let frameworks = stack.tuning.frameworks.iter();
            let frameworks = frameworks
                .filter(|it| !stack.options.as_installed && framework_of(call) == Some(&it.name));
            let choices = tunables.chain(frameworks).flat_map(|tunable| {
                tunable.values.iter().map(|value| format!("{}={value}", tunable.name))
            });
            asked.rows.extend(choices.map(|choice| (row(call, form, &choice), BTreeMap::new())));
        }
        let known_to_run = table("Calls whose forced algorithm is known to have run");
        Self { asked, known_to_run, use_counts: BTreeMap::new() }
    }

    pub fn use_count(&self, name: &str, value: &str) -> u64 {
        self.use_counts.get(&format!("{name}={value}")).copied().unwrap_or(0)
    }

    /// The algorithms of a step that failed go to the back, so that the failure is triaged before
    /// it ends more epochs.
    pub fn add_failure(&mut self, settings: &Settings, transfer: Option<&Transfer>) {
        let Some(own) = transfer.map(Collective::of) else { return };
        for (name, value) in settings {
            if settings::selects_algorithm_of(name) == Some(own) {
                *self.use_counts.entry(format!("{name}={value}")).or_default() += USES_OF_A_FAILURE;
            }
        }
    }

    /// An algorithm that is never called must count too, or it would be forced again and again.
    pub fn add_launch(&mut self, settings: &Settings) {
        for (name, value) in settings {
            let uses = if settings::is_algorithm(name) { USES_OF_A_LAUNCH } else { 1 };
            if settings::is_algorithm(name)
                || settings::is_component(name)
                || settings::components_of(name).is_some()
            {
                *self.use_counts.entry(format!("{name}={value}")).or_default() += uses;
            }
        }
    }

    pub fn add(&mut self, stack: &Stack, exercised: &Exercised, settings: &Settings, output: &str) {
        // Only MPICH tells, by naming each collective whose forced algorithm it could not apply.
        let reports_fallbacks =
            stack.family == Family::Mpich && settings.contains_key(DEVICE_COLLECTIVES);
        let fell_back = output.lines().filter(|line| line.ends_with("cannot be applied."));
        let fell_back = std::collections::BTreeSet::from_iter(
            fell_back.filter_map(|line| Some(line.split_once(' ')?.0.to_lowercase())),
        );
        let mut forced: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, value) in settings.iter().filter(|(name, _)| settings::is_algorithm(name)) {
            forced.entry(settings::collective(name)).or_default().push((name, value));
        }
        for (used, uses) in &exercised.0 {
            let count = |table: &mut CoverageTable, algorithm: &str| {
                let row = table
                    .rows
                    .entry(row(stack.api(), used.call, used.form, algorithm))
                    .or_default();
                *row.entry(used.size.to_owned()).or_default() += uses.calls;
            };
            let own = forced
                .get(&collective(used.call, used.form))
                .into_iter()
                .flatten()
                .filter(|_| used.form.is_direct());
            let own =
                Vec::from_iter(own.filter(|(name, _)| name.contains("_INTER_") == used.is_inter));
            let component = framework_of(used.call).and_then(|it| settings.get_key_value(it));
            match component {
                Some((name, value)) => count(&mut self.asked, &format!("{name}={value}")),
                None if own.is_empty() => count(&mut self.asked, DEFAULT),
                None => {}
            }
            for (name, value) in own {
                let algorithm = format!("{name}={value}");
                count(&mut self.asked, &algorithm);
                *self.use_counts.entry(algorithm.clone()).or_default() +=
                    if used.is_trivial { 0 } else { uses.steps };
                let is_mpir = name.ends_with("_ALGORITHM")
                    && !name.contains("POSIX")
                    && !value.contains("ccl");
                let function = used.call.function(used.form).to_lowercase();
                let is_doubted = used.is_trivial
                    || used.form == Form::Persistent
                    || fell_back.contains(&function["mpi_".len()..]);
                if reports_fallbacks && is_mpir && !is_doubted {
                    count(&mut self.known_to_run, &algorithm);
                }
            }
        }
    }

    pub fn tables(&self) -> impl Iterator<Item = CoverageTable> {
        [&self.asked, &self.known_to_run]
            .into_iter()
            .filter(|table| !table.rows.is_empty())
            .cloned()
    }
}

fn collective(call: Call, form: Form) -> Option<Collective> {
    Some(Collective { call, has_request: form.has_request() })
}

pub fn can_call(capabilities: &[Capability], call: Call, form: Form) -> bool {
    let needs = Step::Transfer(Transfer { form, ..Transfer::new(call) }).needs();
    call.has_form(form) && needs.iter().all(|needed| capabilities.contains(needed))
}

fn tunes(name: &str, call: Call, form: Form) -> bool {
    // No inter-communicator has a topology.
    let is_impossible = call.is_neighborhood() && name.contains("_INTER_");
    form.is_direct() && !is_impossible && settings::collective(name) == collective(call, form)
}

fn row(api: Api, call: Call, form: Form, algorithm: &str) -> String {
    match form {
        _ if api != Api::Mpi => format!("{} {call}", api.name()),
        Form::Messages => format!("{call} as messages"),
        _ if form.is_direct() => format!("{}, {algorithm}", call.function(form)),
        _ => format!(
            "{} {call}",
            library::of_transfer(&Transfer { form, ..Transfer::new(call) }).0.name()
        ),
    }
}
