//! Says in one line what fails, and when.

use itertools::Itertools;
use layerfuzz_core::{Clause, Failure, Symptom, Trigger};

use super::trigger::culprit;
use crate::features::{BYTES, COUNT, RANKS, REPEAT};
use crate::plan::{Call, Plan, Step, settings};

/// Words for a trigger's tags. A tag is left out when one of those after it says more.
const PHRASES: [(&str, &str, &[&str]); 40] = [
    ("outstanding=persistent collective", "with a persistent collective outstanding", &[]),
    ("outstanding=nonblocking collective", "with a non-blocking collective outstanding", &[]),
    ("outstanding=persistent message", "with a persistent message outstanding", &[]),
    ("outstanding=nonblocking message", "with a message outstanding", &[]),
    ("in-place", "in place", &[]),
    ("root=other", "to a non-zero root", &[]),
    ("to-self", "to itself", &[]),
    ("comm=inter", "on an inter-communicator", &[]),
    ("subset", "on a subset of the ranks", &["comm=inter"]),
    ("reordered", "on reordered ranks", &[]),
    ("topology=cartesian", "on a Cartesian topology", &["twin-neighbors"]),
    ("twin-neighbors", "on a periodic dimension of size 1 or 2", &[]),
    ("topology=graph", "on a graph topology", &[]),
    ("op=user-compose", "with a non-commutative operator", &[]),
    ("user-op", "with a user operator", &["op=user-compose"]),
    ("no-data", "with no data", &["empty-type"]),
    ("idle-rank", "with no data on one rank", &["empty-type"]),
    ("zero-count", "with a zero count", &["no-data", "empty-type", "idle-rank"]),
    ("uneven-counts", "with uneven counts", &[]),
    ("empty-type", "with an empty datatype", &[]),
    ("interleaved", "with interleaved elements", &[]),
    ("negative-offset", "with data below the buffer's address", &[]),
    ("offset-data", "with a non-zero true lower bound", &["negative-offset"]),
    ("loose-bound", "with a lower bound away from the data", &[]),
    ("unordered", "with a type map out of order", &[]),
    ("gaps", "with gaps in the datatype", &["interleaved", "padded", "trapezoid"]),
    ("mixed-sizes", "with datatypes of different sizes", &["empty-type"]),
    ("mixed-types", "with different datatypes", &["mixed-sizes"]),
    (
        "derived",
        "with a derived datatype",
        &[
            "mixed-types",
            "gaps",
            "offset-data",
            "loose-bound",
            "unordered",
            "empty-type",
            "form=blacs",
        ],
    ),
    ("padded", "with a padded leading dimension", &[]),
    ("unit-diagonal", "with a unit diagonal", &[]),
    ("permuted", "with permuted displacements", &[]),
    ("holes", "with holes between blocks", &[]),
    ("nulls", "with null insignificant arguments", &[]),
    ("free-early", "with handles freed while it is outstanding", &[]),
    ("pending", "while other calls run", &[]),
    ("large-count", "in its large-count form", &[]),
    ("any-source", "from any source", &[]),
    ("unaligned", "on unaligned buffers", &[]),
    ("remapped", "on a remapped buffer", &[]),
];

pub fn title(plan: &Plan, failure: &Failure, trigger: &Trigger) -> String {
    let (step, features) = culprit(plan).map(|(index, it)| (&plan.steps[index], it)).unzip();
    let tags = |prefix: &'static str| {
        let all = trigger.0.iter().flat_map(|clause| {
            if let Clause::AnyOf(tags) = clause { tags.iter().collect() } else { Vec::new() }
        });
        all.filter_map(move |tag| tag.strip_prefix(prefix))
    };
    let own = features.unwrap_or_default().tags;
    let has = |wanted: &str| own.contains(wanted) && tags("").any(|tag| tag == wanted);
    let constants =
        |prefix| tags(prefix).map(|name| format!("MPI_{}", name.to_uppercase())).collect_vec();
    let mut words = vec![step.and_then(Step::function).unwrap_or_else(|| "The plan".to_owned())];
    if let Some(Step::Transfer(transfer)) = step
        && let Some(op) = transfer.op.filter(|op| op.is_predefined() && has(&format!("op={op}")))
    {
        match transfer.call {
            Call::ReduceLocal => words = vec![constants("op=").join(" or ")],
            _ => words.push(format!("with {}", op.constant())),
        }
    }
    let mut types = constants("type=");
    types.sort_by_key(|name| !own.contains(&format!("type={}", name[4..].to_lowercase())));
    words.extend(match &types[..] {
        _ if has("mixed-signature") && types.len() > 2 => Some("on a mix of types".to_owned()),
        [] => None,
        [first, _, _, more @ ..] => Some(format!("on {first} and {} other types", more.len() + 2)),
        few => Some(format!("on {}", few.join(" or "))),
    });
    let letters = tags("topology=").filter(|name| name.len() == 1).join(", ");
    words.extend((!letters.is_empty()).then(|| format!("in topology {letters}")));
    let phrases =
        PHRASES.iter().filter(|(tag, _, covered)| has(tag) && !covered.iter().any(|tag| has(tag)));
    words.extend(phrases.map(|phrase| phrase.1.to_owned()));
    words.push(match (step, failure.symptom) {
        (Some(Step::Create(_)), Symptom::WrongResult) => "gives a wrong rank or size".to_owned(),
        (_, symptom) => verb(symptom).to_owned(),
    });
    words.extend(trigger.0.iter().filter_map(|clause| match clause {
        Clause::AtLeast(name, least) if name == BYTES => Some(format!("from {least} bytes")),
        Clause::AtLeast(name, least) if name == COUNT => Some(format!("from a count of {least}")),
        Clause::AtLeast(name, least) if name == REPEAT => {
            Some(format!("when called {least} times"))
        }
        Clause::AtLeast(name, least) if name == RANKS && *least > 2 => {
            Some(format!("on {least} ranks"))
        }
        Clause::AtMost(name, 1) if name == RANKS => Some("on one rank".to_owned()),
        _ => None,
    }));
    words.extend((plan.transfers().count() > 1).then(|| "after another call".to_owned()));
    let short = |(name, value): (&String, &String)| match settings::subject(name) {
        Some((call, nonblocking)) if settings::is_algorithm(name) => {
            format!("{}{call} algorithm {value}", if nonblocking { "i" } else { "" })
        }
        _ => format!("{}={value}", name.trim_start_matches("MPIR_CVAR_")),
    };
    let is_implied =
        |name: &String| name == crate::stack::DEVICE_COLLECTIVES && plan.settings.len() > 1;
    let forced = plan.settings.iter().filter(|(name, _)| !is_implied(name)).map(short).join(", ");
    words.extend((!forced.is_empty()).then(|| format!("({forced})")));
    // "with A with B" reads better as "with A and B".
    let starts_with = |word: &String| word.starts_with("with ");
    let joined = words.iter().enumerate().map(|(at, word)| {
        match at > 0 && starts_with(&words[at - 1]) && starts_with(word) {
            true => word.replacen("with", "and", 1),
            false => word.clone(),
        }
    });
    joined.into_iter().join(" ")
}

pub fn of_long_plan(plan: &Plan, failure: &Failure) -> String {
    let function = failure.step.and_then(|step| plan.steps[step].function());
    format!(
        "{} {} in a sequence of {} steps",
        function.as_deref().unwrap_or("MPI"),
        verb(failure.symptom),
        plan.steps.len()
    )
}

fn verb(symptom: Symptom) -> &'static str {
    match symptom {
        Symptom::WrongResult | Symptom::InvalidOutput => "gives wrong data",
        Symptom::Overwrite => "writes where it must not",
        Symptom::EarlyBarrier => "lets a rank leave early",
        Symptom::Hang => "hangs",
        Symptom::Crash => "crashes",
        Symptom::Error => "returns an error",
    }
}
