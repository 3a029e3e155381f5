//! Steering around the other ways into a known fault.
//!
//! A fault in one call is often reached through others that are built on it. Its trigger names only
//! the call that shrinking ended at, so without a detour the same failure is triaged again and again.

use layerfuzz_core::{Clause, Suspect, Trigger};

use crate::features::{self, BYTES, SETTING};
use crate::plan::{Plan, Step, settings};

/// A trigger for the failing step of a suspect that turned out to be the fault with these triggers.
pub fn detour(suspect: &Suspect<Plan>, triggers: &[Trigger]) -> Option<Trigger> {
    let (plan, index) = (&suspect.case, suspect.failure.step?);
    let Step::Transfer(transfer) = plan.steps.get(index)? else { return None };
    let features =
        features::under(&plan.settings, &plan.steps[index], &plan.resolve()[index], plan.ranks);
    if triggers.iter().any(|trigger| trigger.matches(&features)) {
        return None;
    }
    let names_the_call =
        |tag: &String| ["call=", "form=", "comm="].iter().any(|start| tag.starts_with(start));
    let is_telling = |clause: &&Clause| match clause {
        Clause::AnyOf(tags) => clause.holds(&features) && !tags.iter().any(names_the_call),
        _ => false,
    };
    let mut clauses = Vec::from_iter(triggers.first()?.0.iter().filter(is_telling).cloned());
    // With nothing of the fault's in it, the step is likely the victim of an earlier one.
    if clauses.is_empty() {
        return None;
    }
    let is_own_algorithm = |tag: &String| {
        let name = tag.strip_prefix(SETTING).and_then(|setting| setting.split('=').next());
        name.is_some_and(|name| {
            settings::is_algorithm(name)
                && settings::subject(name) == Some(features::tuned_subject(transfer))
        })
    };
    clauses.extend(
        features
            .tags
            .iter()
            .filter(|tag| names_the_call(tag) || is_own_algorithm(tag))
            .map(Clause::tag),
    );
    let needs_size = triggers[0]
        .0
        .iter()
        .any(|clause| matches!(clause, Clause::AtLeast(name, _) if name == BYTES));
    clauses
        .extend(needs_size.then(|| Clause::AtLeast(BYTES.to_owned(), features.amounts[BYTES] / 4)));
    Some(Trigger(clauses))
}
