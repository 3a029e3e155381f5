//! Counts what was exercised: call by algorithm by size class.

use std::collections::BTreeMap;

use layerfuzz_core::CoverageTable;
use strum::IntoEnumIterator;

use crate::model::Resolved;
use crate::plan::{Call, Form, Plan, Settings, Step, Transfer, settings};
use crate::stack::{DEVICE_COLLECTIVES, Family, Stack};

/// The largest message in each class.
const SIZE_CLASSES: [(u64, &str); 6] = [
    (0, "0: empty"),
    (64, "1: to 64 B"),
    (4 << 10, "2: to 4 KiB"),
    (128 << 10, "3: to 128 KiB"),
    (2 << 20, "4: to 2 MiB"),
    (u64::MAX, "5: larger"),
];
/// In steps, and about half of what an algorithm gets in an epoch.
const WEAR_OF_A_LAUNCH: u64 = 20;
const DEFAULT: &str = "the library's choice";

pub fn size_class(bytes: u64) -> &'static str {
    SIZE_CLASSES.iter().find(|class| bytes <= class.0).map_or("", |class| class.1)
}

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
    pub fn add(&mut self, plan: &Plan, resolved: &[Resolved]) {
        for (step, resolved) in plan.steps.iter().zip(resolved) {
            let (Step::Transfer(transfer), Some(exchange)) = (step, &resolved.exchange) else {
                continue;
            };
            let Transfer { call, form, repeat, .. } = *transfer;
            let bytes = exchange.largest_block();
            let size = size_class(bytes);
            let is_trivial = resolved.comm.size() == 1 || (bytes == 0 && call != Call::Barrier);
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
    wear: BTreeMap<String, u64>,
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
        for (call, form) in Call::iter().flat_map(|call| Form::iter().map(move |form| (call, form)))
        {
            if !call.has_form(form)
                || stack.abilities.lack(&Transfer { form, ..Transfer::new(call) }).is_some()
            {
                continue;
            }
            asked.rows.insert(row(call, form, DEFAULT), BTreeMap::new());
            let knobs = stack
                .tuning
                .algorithms
                .iter()
                .filter(|knob| !stack.options.as_installed && tunes(&knob.name, call, form));
            let choices = knobs
                .flat_map(|knob| knob.values.iter().map(|value| format!("{}={value}", knob.name)));
            asked.rows.extend(choices.map(|choice| (row(call, form, &choice), BTreeMap::new())));
        }
        let known_to_run = table("Calls whose forced algorithm is known to have run");
        Self { asked, known_to_run, wear: BTreeMap::new() }
    }

    pub fn wear(&self, name: &str, value: &str) -> u64 {
        self.wear.get(&format!("{name}={value}")).copied().unwrap_or(0)
    }

    pub fn add(&mut self, stack: &Stack, exercised: &Exercised, settings: &Settings, output: &str) {
        // Only MPICH tells, by naming each collective whose forced algorithm it could not apply.
        let tells = stack.family == Family::Mpich && settings.contains_key(DEVICE_COLLECTIVES);
        let fell_back = output.lines().filter(|line| line.ends_with("cannot be applied."));
        let fell_back = std::collections::BTreeSet::from_iter(
            fell_back.filter_map(|line| Some(line.split_once(' ')?.0.to_lowercase())),
        );
        let mut forced: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, value) in settings.iter().filter(|(name, _)| settings::is_algorithm(name)) {
            forced.entry(settings::subject(name)).or_default().push((name, value));
            // One that is never called still wears, or it would keep its rivals out.
            *self.wear.entry(format!("{name}={value}")).or_default() += WEAR_OF_A_LAUNCH;
        }
        for (name, value) in settings.iter().filter(|(name, _)| settings::is_component(name)) {
            *self.wear.entry(format!("{name}={value}")).or_default() += 1;
        }
        for (used, uses) in &exercised.0 {
            let count = |table: &mut CoverageTable, algorithm: &str| {
                let row = table.rows.entry(row(used.call, used.form, algorithm)).or_default();
                *row.entry(used.size.to_owned()).or_default() += uses.calls;
            };
            let own = forced
                .get(&subject(used.call, used.form))
                .into_iter()
                .flatten()
                .filter(|_| is_tunable(used.form));
            let own =
                Vec::from_iter(own.filter(|(name, _)| name.contains("_INTER_") == used.is_inter));
            if own.is_empty() {
                count(&mut self.asked, DEFAULT);
            }
            for (name, value) in own {
                let algorithm = format!("{name}={value}");
                count(&mut self.asked, &algorithm);
                *self.wear.entry(algorithm.clone()).or_default() +=
                    if used.is_trivial { 0 } else { uses.steps };
                let is_mpir = name.ends_with("_ALGORITHM")
                    && !name.contains("POSIX")
                    && !value.contains("ccl");
                let function = used.call.function(used.form).to_lowercase();
                let is_doubted = used.is_trivial
                    || used.form == Form::Persistent
                    || fell_back.contains(&function["mpi_".len()..]);
                if tells && is_mpir && !is_doubted {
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

fn is_tunable(form: Form) -> bool {
    form <= Form::Persistent
}

fn subject(call: Call, form: Form) -> Option<(Call, bool)> {
    Some((call, form != Form::Blocking))
}

fn tunes(name: &str, call: Call, form: Form) -> bool {
    // No inter-communicator has a topology.
    let is_impossible = call.is_neighborhood() && name.contains("_INTER_");
    is_tunable(form) && !is_impossible && settings::subject(name) == subject(call, form)
}

fn row(call: Call, form: Form, algorithm: &str) -> String {
    match form {
        Form::Messages => format!("{call} as messages"),
        Form::Blacs => format!("BLACS {call}"),
        _ => format!("{}, {algorithm}", call.function(form)),
    }
}
