//! Steering around known faults.

use layerfuzz_core::Suspect;

use crate::case::Plan;
use crate::model::Settings;
use crate::model::features::{Amount, Clause, Features, Property, Tag, Trigger, tags_of};
use crate::model::settings;

/// The triggers that can fire under one launch's settings.
#[derive(Default)]
pub struct Avoided(Vec<Rule>);

struct Rule {
    /// Without the clauses on settings, which hold for the whole launch.
    trigger: Trigger,
    needs_default_algorithm: bool,
}

impl Avoided {
    pub fn new(triggers: &[Trigger], settings: &Settings) -> Self {
        let is_set = |tag: &Tag| {
            tag.as_setting().is_some_and(|it| settings.get(&it.name) == Some(&it.value))
        };
        let rule = |trigger: &Trigger| {
            let mut rule = Rule { trigger: Trigger::default(), needs_default_algorithm: false };
            for clause in &trigger.0 {
                if tags_of(clause).any(|tag| tag.as_setting().is_some()) {
                    tags_of(clause).find(|tag| is_set(tag))?;
                } else if *clause == Clause::tag(Property::DefaultAlgorithm) {
                    rule.needs_default_algorithm = true;
                } else {
                    rule.trigger.0.push(clause.clone());
                }
            }
            Some(rule)
        };
        Self(triggers.iter().filter_map(rule).collect())
    }

    pub fn covers(&self, features: &Features, is_algorithm_forced: bool) -> bool {
        let applies = |rule: &&Rule| !(rule.needs_default_algorithm && is_algorithm_forced);
        self.0.iter().filter(applies).any(|rule| rule.trigger.matches(features))
    }
}

/// Whether a trigger says that this setting fails whatever it is given.
pub fn is_broken_setting(triggers: &[Trigger], name: &str, value: &str) -> bool {
    let alone = triggers.iter().filter(|it| it.0.len() == 1).flat_map(|it| tags_of(&it.0[0]));
    alone.filter_map(Tag::as_setting).any(|it| it.name == name && it.value == value)
}

/// A trigger for the failing step of a suspect that turned out to be the fault with these triggers.
///
/// A fault in one call is often reached through others that are built on it. Its own trigger names
/// only the call that shrinking ended at, so the same failure would be triaged again and again.
pub fn indirect_trigger(suspect: &Suspect<Plan>, triggers: &[Trigger]) -> Option<Trigger> {
    let (plan, index) = (&suspect.case, suspect.failure.step?);
    let transfer = plan.steps.get(index)?.transfer()?;
    let features = plan.features(&plan.steps[index], &plan.resolve()[index]);
    if triggers.iter().any(|trigger| trigger.matches(&features)) {
        return None;
    }
    let known = &triggers.first()?.0;
    let is_shared =
        |it: &&Clause| it.holds(&features) && tags_of(it).any(|tag| !tag.names_the_call());
    let mut clauses = Vec::from_iter(known.iter().filter(is_shared).cloned());
    // If the step shares nothing with the fault, an earlier step has likely caused its failure.
    if clauses.is_empty() {
        return None;
    }
    let is_own = |tag: &&Tag| match tag.as_setting() {
        Some(setting) => settings::picks_code_of(&setting.name, transfer),
        None => tag.names_the_call(),
    };
    clauses.extend(features.tags.iter().filter(is_own).cloned().map(Clause::tag));
    if known.iter().any(|clause| matches!(clause, Clause::AtLeast(Amount::Bytes, _))) {
        clauses.push(Clause::AtLeast(Amount::Bytes, features.amounts[&Amount::Bytes] / 4));
    }
    Some(layerfuzz_core::Trigger(clauses))
}
