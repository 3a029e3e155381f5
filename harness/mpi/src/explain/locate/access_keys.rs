//! The keys of faults in windows, files and partitions.
//!
//! Packaged libraries often have no symbols for this code, and wrong data points at no one
//! function. So a key mostly rests on the component, the kind of call and the kind of input.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::Layer;
use strum::IntoEnumIterator;

use super::{Evidence, Fault};
use crate::calls::{Call, Choice, Class, Form, Op, Pattern, Synchronization, Views, Whence};
use crate::case::Plan;
use crate::model::features::Property::*;
use crate::model::features::Tag::{self, Choice as C, Flag as F, Property as P};
use crate::model::features::{Clause, Trigger};
use crate::model::{Flag, Transfer, settings};
use crate::random::Focus;

/// Where a library handles a kind of input.
#[derive(Clone, Copy, PartialEq)]
enum Handled {
    /// In the calls around the access, whichever that is.
    Around,
    /// Once for all calls that read, and once for all that write.
    ByDirection,
    ByCall,
}

type Kind = (&'static str, Handled, &'static [Tag]);

/// Most other inputs have these too, so a search cannot do without them.
const EVERYDAY: [&str; 6] = [
    "zero count",
    "target's bounds",
    "overlapping views",
    "layout",
    "order of values",
    "to itself",
];

/// A plan has the kind of the first row that it fits.
#[rustfmt::skip]
const KINDS: &[Kind] = &[
    ("seek from the end", Handled::Around, &[C(Choice::Whence(Whence::End))]),
    ("null peer", Handled::Around, &[F(Flag::ProcNull)]),
    ("empty window", Handled::Around, &[P(EmptyWindow)]),
    ("unaligned window", Handled::Around, &[P(UnalignedWindow)]),
    ("assertions", Handled::Around, &[F(Flag::Asserts)]),
    ("post and start", Handled::Around,
        &[F(Flag::EmptyGroups), C(Choice::Synchronization(Synchronization::Pscw))]),
    ("early free", Handled::Around, &[F(Flag::FreeEarly)]),
    ("arrival", Handled::Around, &[F(Flag::Arrived)]),
    ("empty datatype", Handled::ByDirection, &[P(EmptyType)]),
    ("zero count", Handled::ByCall, &[P(ZeroCount), F(Flag::NullBuffers)]),
    ("past the end", Handled::ByCall, &[P(PastEnd)]),
    ("external32", Handled::ByCall, &[F(Flag::External32)]),
    ("bounds", Handled::ByDirection,
        &[F(Flag::Bottom), P(OffsetData), P(NegativeOffset), P(LooseBound), P(Interleaved)]),
    ("repeated data", Handled::ByDirection, &[F(Flag::Twice)]),
    ("target's bounds", Handled::ByDirection, &[P(TargetOffset)]),
    ("overlapping views", Handled::ByCall, &[C(Choice::Views(Views::Overlapping))]),
    ("unequal partitions", Handled::ByCall, &[P(UnequalPartitions)]),
    ("layout", Handled::ByCall, &[P(Gaps), P(Unordered), P(TargetGaps), P(DerivedTarget), P(Derived),
        C(Choice::Views(Views::Interleaved))]),
    ("logical operator", Handled::Around, &[Tag::Op(Op::Land), Tag::Op(Op::Lor), Tag::Op(Op::Lxor)]),
    ("bitwise operator", Handled::Around, &[Tag::Op(Op::Band), Tag::Op(Op::Bor), Tag::Op(Op::Bxor)]),
    ("order of values", Handled::Around, &[Tag::Op(Op::Min), Tag::Op(Op::Max)]),
    ("to itself", Handled::ByCall, &[P(ToSelf)]),
];

/// `function` is the likeliest to hold the fault.
pub fn of(fault: &Fault<'_>, evidence: &Evidence, function: Option<&str>) -> BTreeSet<String> {
    let plan = fault.plan;
    let components =
        fault.forced.iter().filter(|(name, _)| settings::components_of(name).is_some());
    let code = components.map(|(name, value)| format!("{name}={value}")).join(" ");
    let (kind, transfer) = (kind_of(plan), access_of(plan));
    let place = match (kind, transfer) {
        (Some((name, Handled::Around, _)), _) => (*name).to_owned(),
        (Some((name, Handled::ByDirection, _)), Some(it)) => format!("{} | {name}", direction(it)),
        (Some((name, ..)), Some(it)) => format!("{} | {name} | {}", call(it), fault.failure.site),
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

/// A trigger for the steps whose findings would only join this fault's cause.
pub fn same_cause(fault: &Fault<'_>) -> Option<Trigger> {
    let is_in_access = matches!(fault.layer, Layer::OneSided | Layer::FileIo | Layer::Partitioned);
    let (_, handled, tags) =
        kind_of(fault.plan).filter(|it| is_in_access && !EVERYDAY.contains(&it.0))?;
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
    clauses.extend(own.has(Flag::Status).then(|| Clause::tag(F(Flag::Status))));
    clauses.extend(Tag::settings(&fault.forced).map(Clause::tag));
    let is_forced = fault.forced.keys().any(|name| settings::picks_code_of(name, own));
    clauses.extend((!is_forced).then(|| Clause::tag(DefaultAlgorithm)));
    Some(layerfuzz_core::Trigger(clauses))
}

fn kind_of(plan: &Plan) -> Option<&'static Kind> {
    let tags = plan.tags();
    KINDS.iter().find(|row| row.2.iter().any(|tag| tags.contains(tag)))
}

fn access_of(plan: &Plan) -> Option<&Transfer> {
    plan.transfers().find(|it| it.call.has_target() || it.call.class() == Class::Partitioned)
}

fn direction(transfer: &Transfer) -> &'static str {
    match transfer.call.pattern() {
        Pattern::Read | Pattern::Get => "in",
        Pattern::Accumulate | Pattern::Fetch => "atomic",
        _ => "out",
    }
}

/// Calls with different file pointers share their code.
fn call(transfer: &Transfer) -> String {
    let collective =
        if transfer.call.class() == Class::CollectiveFile { " collective" } else { "" };
    let request = if transfer.form.has_request() { " request" } else { "" };
    format!("{}{collective}{request}", direction(transfer))
}
