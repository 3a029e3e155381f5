//! Finds a failure's trigger.
//!
//! What is unusual in a minimal plan is needed. Probes then widen the trigger to the sibling calls
//! that fail too, and narrow it where something ordinary turns out to be needed as well.

mod needed;
mod probe;
mod settings;
mod unpacking;
mod variants;

use anyhow::Result;
use layerfuzz_core::Outcome;

use self::needed::{Reduced, is_needed, is_ordinary};
use self::probe::Probe;
use super::circumstances::circumstances;
use super::experiments::{Experiment, Investigator};
use crate::area::Alternatives;
use crate::area::requests::Wait;
use crate::calls::{Completion, Form};
use crate::case::{Plan, Step};
use crate::model::features::{Amount, Clause, Features, Property, Tag, Trigger, tags_of};
use crate::model::settings::components_of;
use crate::model::{Flag, Resolved};

/// Datatype properties that libraries often fail to handle at all, whatever the size or root.
const SIZE_INDEPENDENT: [Property; 2] = [Property::EmptyType, Property::OffsetData];

/// What can be outstanding at a wait, from the rarest to the commonest.
const OUTSTANDING: [Tag; 3] = [
    Tag::Outstanding { form: Form::Persistent, is_message: false },
    Tag::Outstanding { form: Form::Nonblocking, is_message: false },
    Tag::Outstanding { form: Form::Persistent, is_message: true },
];

/// The step that a failure is blamed on: the most unusual one, since damage may surface later.
pub fn culprit(plan: &Plan) -> Option<(usize, Features)> {
    let features = |(step, resolved): (&Step, Resolved)| plan.features(step, &resolved);
    let steps = plan.steps.iter().zip(plan.resolve()).map(features).enumerate();
    steps.max_by_key(|(index, features)| {
        let step = &plan.steps[*index];
        let precedence = match step {
            _ if [Step::Wait(Wait(Completion::All)), Step::RESET].contains(step) => 0,
            // The end of a plan completes and frees everything, so shrinking kept this for a
            // reason.
            _ if features.tags.iter().any(|tag| matches!(tag, Tag::Outstanding { .. })) => 4,
            Step::Transfer(_) => 3,
            _ if step.resources().makes.is_some() => 2,
            _ => 1,
        };
        (precedence, circumstances(|tag| features.tags.contains(tag)).count(), features.tags.len())
    })
}

pub fn find(investigator: &mut Investigator<'_>) -> Result<Trigger> {
    let plan = investigator.plan;
    if let Some(features) = wrong_constructor(investigator) {
        return Ok(layerfuzz_core::Trigger(first_clauses(investigator, &features, Reduced::Call)));
    }
    let Some((index, features)) = culprit(plan) else { return Ok(Trigger::default()) };
    if let Some(trigger) = unpacking::trigger(investigator, &features)? {
        return Ok(trigger);
    }
    let reduced = Reduced::of(investigator);
    let mut clauses = first_clauses(investigator, &features, reduced);
    let Step::Transfer(transfer) = &plan.steps[index] else {
        if matches!(plan.steps[index], Step::Wait(_) | Step::Free(_)) {
            keep_rarest_outstanding(&mut clauses, &features);
        }
        match plan.steps[index] {
            Step::Window(_) | Step::File(_) => variants::of_resources(investigator, &mut clauses)?,
            _ => widen_to_alternatives(investigator, index, &mut clauses)?,
        }
        return Ok(layerfuzz_core::Trigger(clauses));
    };
    if is_plainest(&features)
        && !transfer.call.has_target()
        && let Some(settings) = settings::same_named_algorithms(investigator)?
    {
        return Ok(layerfuzz_core::Trigger(vec![Clause::AnyOf(settings)]));
    }
    let property =
        SIZE_INDEPENDENT.map(Tag::from).into_iter().find(|it| features.tags.contains(it));
    let resolved = &plan.resolve()[index];
    let with_more_values = variants::with_more_values(investigator, index, transfer)?;
    let transfer = with_more_values.as_ref().unwrap_or(transfer);
    let mut probe = Probe { investigator, index, transfer, resolved, features: &features, clauses };
    if let Some(property) = property.filter(|_| {
        reduced == Reduced::Call && !transfer.call.has_receiver() && !transfer.call.has_target()
    }) {
        let kept = [property, Tag::Flag(Flag::InPlace)];
        let is_kept =
            |tag: &Tag| tag.names_the_call() || tag.as_setting().is_some() || kept.contains(tag);
        probe.clauses.retain(|clause| tags_of(clause).any(is_kept));
        probe.sibling_calls()?;
    } else {
        probe.refine(reduced)?;
    }
    // A transport that fails at every size is still reached only through some calls.
    if probe.clauses.is_empty() {
        probe.clauses.push(Clause::tag(Tag::Call(transfer.call)));
    }
    Ok(layerfuzz_core::Trigger(probe.clauses))
}

/// The features of the step that made a wrong communicator. Any call on it may then fail.
pub fn wrong_constructor(investigator: &Investigator<'_>) -> Option<Features> {
    let plan = investigator.plan;
    let is_wrong = investigator.log.has(Outcome::Passes, |it| *it == Experiment::OtherConstructor);
    let mut steps = plan.steps.iter().zip(plan.resolve()).filter(|_| is_wrong);
    steps
        .rfind(|(step, _)| step.resources().makes.is_some())
        .map(|(step, it)| plan.features(step, &it))
}

fn first_clauses(
    investigator: &Investigator<'_>,
    features: &Features,
    reduced: Reduced,
) -> Vec<Clause> {
    let family = investigator.info().family;
    let is_read = |tag: &&Tag| tag.as_setting().is_none_or(|it| family.takes(&it.name, &it.value));
    let mut tags = Vec::from_iter(features.tags.iter().filter(is_read).cloned());
    tags.retain(|tag| is_needed(tag, features, reduced));
    // A finding's id is a digest of its trigger's text, so the order must not follow the types'.
    tags.sort_by_cached_key(Tag::to_string);
    let mut clauses = Vec::from_iter(tags.into_iter().map(Clause::tag));
    let bounds = [
        (Amount::Repeat, reduced != Reduced::Transport),
        (Amount::Ranks, reduced == Reduced::Call),
    ];
    for (amount, matters) in bounds {
        let least = features.amounts.get(&amount).filter(|least| matters && **least > 1);
        clauses.extend(least.map(|least| Clause::AtLeast(amount, *least)));
    }
    let is_swap = |experiment: &Experiment| match experiment {
        Experiment::OtherComponent { name, .. } => components_of(name).is_some(),
        _ => matches!(experiment, Experiment::OtherAlgorithm { .. }),
    };
    let default = Tag::from(Property::DefaultAlgorithm);
    if investigator.log.has(Outcome::Passes, is_swap) && features.tags.contains(&default) {
        clauses.push(Clause::tag(default));
    }
    clauses
}

/// What else is outstanding, and by which algorithm, only decides how the damage shows.
fn keep_rarest_outstanding(clauses: &mut Vec<Clause>, features: &Features) {
    let rarest = OUTSTANDING.into_iter().find(|tag| features.tags.contains(tag));
    let is_incidental = |tag: &Tag| match (tag, &rarest) {
        (Tag::Outstanding { .. }, Some(rarest)) => tag != rarest,
        (Tag::Setting(setting), Some(_)) => setting.name.ends_with("_ALGORITHM"),
        _ => false,
    };
    clauses.retain(|clause| tags_of(clause).any(|tag| !is_incidental(tag)));
}

/// One element on at most two ranks, with nothing unusual but its settings.
fn is_plainest(features: &Features) -> bool {
    let is_usual = |tag: &Tag| {
        use Property::{Cartesian, Graph};
        tag.names_the_call()
            || is_ordinary(tag)
            || matches!(tag, Tag::Setting(_) | Tag::Topology(_) | Tag::Property(Cartesian | Graph))
    };
    let amount = |amount| features.amounts[&amount];
    features.tags.iter().all(is_usual)
        && amount(Amount::Ranks) <= 2
        && amount(Amount::Count) * amount(Amount::Repeat) == 1
}

/// Lets the clause that names `tag` take `others` too.
fn widen(clauses: &mut Vec<Clause>, tag: Tag, others: Vec<Tag>) {
    clauses.retain(|clause| *clause != Clause::tag(tag.clone()));
    clauses.push(Clause::AnyOf(others.into_iter().chain([tag]).collect()));
}

/// Widens a clause to those of the step's alternatives that fail too.
fn widen_to_alternatives(
    investigator: &mut Investigator<'_>,
    index: usize,
    clauses: &mut Vec<Clause>,
) -> Result<()> {
    let plan = investigator.plan;
    let Some(Alternatives { own, others }) = plan.steps[index].alternatives() else {
        return Ok(());
    };
    let mut failing = Vec::new();
    for (tag, step) in others {
        failing.extend(investigator.fails(plan.with_step(index, step))?.then_some(tag));
    }
    widen(clauses, own, failing);
    Ok(())
}
