//! The keys of faults in windows, files and partitions.
//!
//! Packaged libraries often have no symbols for this code, and wrong data points at no one
//! function. So a key mostly rests on the component, the kind of call and the kind of input.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::Layer;
use strum::IntoEnumIterator;

use super::{Evidence, Fault};
use crate::calls::{Call, Class, Form};
use crate::case::Plan;
use crate::case::input_kind::{self, Handled, call, direction, handler};
use crate::model::features::Property::{DefaultAlgorithm, Gaps, TargetGaps};
use crate::model::features::Tag;
use crate::model::features::{Clause, Trigger};
use crate::model::{Flag, Transfer, settings};
use crate::random::Focus;

/// Most other inputs have these too, so a search cannot do without them.
const EVERYDAY: [&str; 6] = [
    "zero count",
    "target's bounds",
    "overlapping views",
    "layout",
    "order of values",
    "to itself",
];

/// `function` is the likeliest to hold the fault.
pub fn of(fault: &Fault<'_>, evidence: &Evidence, function: Option<&str>) -> BTreeSet<String> {
    let plan = fault.plan;
    let components =
        fault.forced.iter().filter(|(name, _)| settings::components_of(name).is_some());
    let code = components.map(|(name, value)| format!("{name}={value}")).join(" ");
    let (kind, transfer) = (input_kind::of(&plan.tags()), access_of(plan));
    let place = match (kind, transfer) {
        (Some((name, Handled::Around, _)), _) => (*name).to_owned(),
        (Some(kind @ (_, Handled::ByDirection, _)), Some(it)) => handler(kind, it),
        (Some(kind), Some(it)) => format!("{} | {}", handler(kind, it), fault.failure.site),
        _ => {
            let calls = transfer.map(call).or(plan.steps.last().and_then(|it| it.function()));
            format!(
                "{} | {} | {}",
                calls.unwrap_or_default(),
                fault.failure.symptom,
                fault.failure.site
            )
        }
    };
    let mut keys = BTreeSet::from([format!("{} | {code} | {place}", fault.layer)]);
    // A crash, an overrun or an error has one place, whichever component and call lead there.
    let is_placed = !evidence.crash.is_empty()
        || !evidence.allocation.is_empty()
        || evidence.error_origin.is_some();
    let kind = kind.map_or("plain", |row| row.0);
    keys.extend(
        function.filter(|_| is_placed && !evidence.is_stripped).map(|it| format!("{it} | {kind}")),
    );
    keys
}

/// A sibling has a function for each type and operator of an access, and one macro writes them all.
pub fn of_sibling(fault: &Fault<'_>) -> BTreeSet<String> {
    let Fault { plan, layer, failure, .. } = *fault;
    let is_strided = !plan.tags().is_disjoint(&[Gaps, TargetGaps].map(Tag::from).into());
    let stride = if is_strided { "strided" } else { "dense" };
    let calls = access_of(plan).into_iter().flat_map(|it| [Some(it.call), it.access().beside]);
    calls
        .flatten()
        .map(|call| format!("{layer} | {call} | {stride} | {}", failure.symptom))
        .collect()
}

/// A trigger for the steps whose findings would only join this fault's cause.
pub fn same_cause(fault: &Fault<'_>) -> Option<Trigger> {
    let is_in_access = matches!(fault.layer, Layer::OneSided | Layer::FileIo | Layer::Partitioned);
    let (_, handled, tags) = input_kind::of(&fault.plan.tags())
        .filter(|it| is_in_access && !EVERYDAY.contains(&it.0))?;
    let own = access_of(fault.plan)?;
    let of_class = Call::iter().filter(|it| Focus::of_call(*it) == Focus::of_call(own.call));
    let variants = of_class.cartesian_product(Form::iter());
    let variants = variants.map(|(call, form)| Transfer { form, ..Transfer::new(call) });
    let (calls, forms) = variants
        .filter(|it| match handled {
            Handled::Around => true,
            Handled::ByDirection => direction(it) == direction(own),
            Handled::ByCall => call(it) == call(own),
        })
        .map(|it| (Tag::Call(it.call), Tag::Form(it.form)))
        .unzip();
    let mut clauses = Vec::from([tags.iter().cloned().collect(), calls, forms].map(Clause::AnyOf));
    clauses.extend(own.has(Flag::Status).then(|| Clause::tag(Tag::Flag(Flag::Status))));
    clauses.extend(Tag::settings(&fault.forced).map(Clause::tag));
    let is_forced = fault.forced.keys().any(|name| settings::picks_code_of(name, own));
    clauses.extend((!is_forced).then(|| Clause::tag(DefaultAlgorithm)));
    Some(layerfuzz_core::Trigger(clauses))
}

fn access_of(plan: &Plan) -> Option<&Transfer> {
    plan.transfers().find(|it| it.call.has_target() || it.call.class() == Class::Partitioned)
}
