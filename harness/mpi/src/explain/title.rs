//! Says in one line what fails, and when.

use itertools::Itertools;
use layerfuzz_core::{Failure, Symptom};

use crate::calls::{Class, Form, Op};
use crate::case::{Plan, Step};
use crate::model::features::Property::*;
use crate::model::features::{Amount, Clause, Features, Tag, Trigger, tags_of};
use crate::model::settings::{self, DEVICE_COLLECTIVES};
use crate::model::{Flag, Settings};

use Tag::{Flag as F, Property as P};

const fn outstanding(form: Form, is_message: bool) -> Tag {
    Tag::Outstanding { form, is_message }
}

/// A tag, its words, and the tags that say more and so replace it.
#[rustfmt::skip]
const PHRASES: &[(Tag, &str, &[Tag])] = &[
    (outstanding(Form::Persistent, false), "with a persistent collective outstanding", &[]),
    (outstanding(Form::Nonblocking, false), "with a non-blocking collective outstanding", &[]),
    (outstanding(Form::Persistent, true), "with a persistent message outstanding", &[]),
    (outstanding(Form::Nonblocking, true), "with a message outstanding", &[]),
    (F(Flag::InPlace), "in place", &[]),
    (P(RootOther), "to a non-zero root", &[]),
    (P(ToSelf), "to itself", &[]),
    (P(Inter), "on an inter-communicator", &[]),
    (P(Subset), "on a subset of the ranks", &[P(Inter)]),
    (P(Reordered), "on reordered ranks", &[]),
    (P(Cartesian), "on a Cartesian topology", &[P(RepeatedNeighbor)]),
    (P(RepeatedNeighbor), "on a periodic dimension of size 1 or 2", &[]),
    (P(Graph), "on a graph topology", &[]),
    (Tag::Op(Op::UserCompose), "with a non-commutative operator", &[]),
    (P(UserOp), "with a user operator", &[Tag::Op(Op::UserCompose)]),
    (P(NoData), "with no data", &[P(EmptyType)]),
    (P(IdleRank), "with no data on one rank", &[P(EmptyType)]),
    (P(ZeroCount), "with a zero count", &[P(NoData), P(EmptyType), P(IdleRank)]),
    (P(UnevenCounts), "with uneven counts", &[]),
    (P(EmptyType), "with an empty datatype", &[]),
    (P(Interleaved), "with interleaved elements", &[]),
    (P(NegativeOffset), "with data below the buffer's address", &[]),
    (P(OffsetData), "with a non-zero true lower bound", &[P(NegativeOffset)]),
    (P(LooseBound), "with a lower bound away from the data", &[]),
    (P(Unordered), "with a type map out of order", &[]),
    (P(Gaps), "with gaps in the datatype", &[P(Interleaved), P(Padded), P(Trapezoid)]),
    (P(MixedSizes), "with datatypes of different sizes", &[P(EmptyType)]),
    (P(MixedTypes), "with different datatypes", &[P(MixedSizes)]),
    (P(Derived), "with a derived datatype", &[
        P(MixedTypes), P(Gaps), P(OffsetData), P(LooseBound), P(Unordered), P(EmptyType),
        Tag::Form(Form::Blacs),
    ]),
    (P(Padded), "with a padded leading dimension", &[]),
    (P(UnitDiagonal), "with a unit diagonal", &[]),
    (P(Permuted), "with permuted displacements", &[]),
    (P(Holes), "with holes between blocks", &[]),
    (F(Flag::Nulls), "with null insignificant arguments", &[]),
    (F(Flag::FreeEarly), "with handles freed while it is outstanding", &[]),
    (F(Flag::Pending), "while other calls run", &[]),
    (F(Flag::LargeCount), "in its large-count form", &[]),
    (F(Flag::AnySource), "from any source", &[]),
    (P(Unaligned), "on unaligned buffers", &[]),
    (P(Remapped), "on a remapped buffer", &[]),
];

/// `culprit` is the index of the step at fault, with its features.
pub fn title(
    plan: &Plan,
    culprit: Option<(usize, Features)>,
    failure: &Failure,
    trigger: &Trigger,
) -> String {
    let (step, features) = culprit.map(|(index, it)| (&plan.steps[index], it)).unzip();
    let own = features.unwrap_or_default().tags;
    let in_order = |clause| tags_of(clause).sorted_by_cached_key(|tag| tag.to_string());
    let tags = trigger.0.iter().flat_map(in_order).collect_vec();
    let has = |tag: &Tag| own.contains(tag) && tags.contains(&tag);

    let mut words = vec![step.and_then(Step::function).unwrap_or_else(|| "The plan".to_owned())];
    if let Some(transfer) = step.and_then(Step::transfer)
        && let Some(op) = transfer.op.filter(|op| op.is_predefined() && has(&Tag::Op(*op)))
    {
        let mut ops = tags
            .iter()
            .filter_map(|tag| if let Tag::Op(op) = tag { Some(op.constant()) } else { None });
        match transfer.call.class() {
            Class::Local => words = vec![ops.join(" or ")],
            _ => words.push(format!("with {}", op.constant())),
        }
    }
    let own_first = tags.iter().copied().sorted_by_key(|tag| !own.contains(tag));
    words.extend(types(own_first, has(&P(MixedSignature))));
    let letters =
        tags.iter().filter_map(|tag| if let Tag::Topology(it) = tag { Some(it) } else { None });
    words.extend(letters.clone().next().map(|_| format!("in topology {}", letters.format(", "))));
    let phrases = PHRASES.iter().filter(|(tag, _, stronger)| has(tag) && !stronger.iter().any(has));
    words.extend(phrases.map(|(_, phrase, _)| phrase.to_string()));
    words.push(match (step.and_then(|step| step.resources().makes), failure.symptom) {
        (Some(_), Symptom::WrongResult) => "gives a wrong rank or size".to_owned(),
        (_, symptom) => verb(symptom).to_owned(),
    });
    words.extend(trigger.0.iter().filter_map(bound));
    words.extend((plan.transfers().count() > 1).then(|| "after another call".to_owned()));
    words.extend(forced(&plan.settings));
    join(&words)
}

fn types<'a>(tags: impl Iterator<Item = &'a Tag>, are_mixed: bool) -> Option<String> {
    let types =
        tags.filter_map(|tag| if let Tag::Type(it) = tag { Some(it.constant()) } else { None });
    match &types.collect_vec()[..] {
        [] => None,
        [_, _, _, ..] if are_mixed => Some("on a mix of types".to_owned()),
        [first, _, _, more @ ..] => Some(format!("on {first} and {} other types", more.len() + 2)),
        few => Some(format!("on {}", few.join(" or "))),
    }
}

fn bound(clause: &Clause) -> Option<String> {
    match clause {
        Clause::AtLeast(Amount::Bytes, least) => Some(format!("from {least} bytes")),
        Clause::AtLeast(Amount::Count, least) => Some(format!("from a count of {least}")),
        Clause::AtLeast(Amount::Repeat, least) => Some(format!("when called {least} times")),
        Clause::AtLeast(Amount::Ranks, least @ 3..) => Some(format!("on {least} ranks")),
        Clause::AtMost(Amount::Ranks, 1) => Some("on one rank".to_owned()),
        _ => None,
    }
}

fn forced(settings: &Settings) -> Option<String> {
    let short = |(name, value): (&String, &String)| match settings::selects_algorithm_of(name) {
        Some(collective) => format!("{collective} algorithm {value}"),
        None => format!("{}={value}", name.trim_start_matches("MPIR_CVAR_")),
    };
    let is_implied = |name: &str| name == DEVICE_COLLECTIVES && settings.len() > 1;
    let forced = settings.iter().filter(|(name, _)| !is_implied(name)).map(short).join(", ");
    (!forced.is_empty()).then(|| format!("({forced})"))
}

/// "with A with B" reads better as "with A and B".
fn join(words: &[String]) -> String {
    let starts_with = |word: &String| word.starts_with("with ");
    let mut joined = words.iter().enumerate().map(|(at, word)| {
        match at > 0 && starts_with(&words[at - 1]) && starts_with(word) {
            true => word.replacen("with", "and", 1),
            false => word.clone(),
        }
    });
    joined.join(" ")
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
