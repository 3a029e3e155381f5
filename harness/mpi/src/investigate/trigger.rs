//! Finds a failure's trigger.
//!
//! What is unusual in a minimal plan is needed. Probes then widen the trigger to the sibling calls
//! that fail too, and narrow it where something ordinary turns out to be needed as well.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Clause, Features, Inference, Investigation, Layer, Outcome, Trigger};
use strum::IntoEnumIterator;

use super::probe::Probe;
use super::{Lab, variants};
use crate::features::{self, COUNT, DEFAULT_ALGORITHM, EMPTY_TYPE, RANKS, REPEAT, SETTING};
use crate::model::Resolved;
use crate::plan::{Completion, Plan, Step, settings};

/// What shrinking arrives at when a feature does not matter.
const ORDINARY: [&str; 5] = ["op=sum", "op=user-add", "type=int", "root=0", DEFAULT_ALGORITHM];
/// What code overlooks as a whole. Sizes, roots and ranks then decide only how the damage shows.
const OVERSIGHTS: [&str; 2] = [EMPTY_TYPE, "offset-data"];
/// What a wait can meet, from the rarest to the commonest.
const OUTSTANDING: [&str; 3] = [
    "outstanding=persistent collective",
    "outstanding=nonblocking collective",
    "outstanding=persistent message",
];

/// The step that a failure is blamed on: the most unusual one, since damage may surface later.
pub fn culprit(plan: &Plan) -> Option<(usize, Features)> {
    let features = |(step, resolved): (&Step, Resolved)| {
        features::under(&plan.settings, step, &resolved, plan.ranks)
    };
    let steps = plan.steps.iter().zip(plan.resolve()).map(features).enumerate();
    steps.max_by_key(|(index, features)| {
        let precedence = match &plan.steps[*index] {
            // The end of a plan completes and frees everything, so these are there for a reason.
            Step::Wait(Completion::All) | Step::Reset => 0,
            Step::Wait(_) | Step::Free(_)
                if features.tags.iter().any(|tag| tag.starts_with("outstanding=")) =>
            {
                4
            }
            Step::Transfer(_) => 3,
            Step::Create(_) => 2,
            _ => 1,
        };
        (precedence, features.tags.len())
    })
}

impl Lab<'_> {
    pub(super) fn trigger(&mut self, layer: Layer, found: &Investigation) -> Result<Trigger> {
        let Some((index, features)) = culprit(self.plan) else { return Ok(Trigger::default()) };
        if let Some(trigger) = self.trigger_of_pieces(found, &features)? {
            return Ok(trigger);
        }
        let resolved = self.plan.resolve().swap_remove(index);
        let own = self.stack().own_settings(&self.plan.settings);
        let own = BTreeSet::from_iter(features::setting_tags(&own));
        let is_about_calls =
            !matches!(layer, Layer::ReductionOp | Layer::Datatype | Layer::Transport);
        let is_needed = |tag: &&String| match tag.split_once('=').map_or("", |(name, _)| name) {
            _ if tag.starts_with(SETTING) => own.contains(*tag),
            _ if ORDINARY.contains(&tag.as_str()) => false,
            "call" | "form" | "comm" => is_about_calls,
            _ if layer == Layer::Datatype && (tag.starts_with("op=") || *tag == "user-op") => false,
            "constructor" => layer == Layer::Datatype,
            // A transport sees only bytes, and a predefined operator's types say what their gaps do.
            "type" if layer == Layer::Transport => false,
            _ if layer == Layer::ReductionOp && *tag == "gaps" => features.tags.contains("derived"),
            // These stand for any wider type, and for any with padding.
            "type" if layer != Layer::ReductionOp && features.tags.contains("derived") => false,
            "type" => {
                layer == Layer::ReductionOp
                    || !["type=double", "type=double_int"].contains(&tag.as_str())
            }
            _ => true,
        };
        let mut clauses = features.tags.iter().filter(is_needed).map(Clause::tag).collect_vec();
        let amount = |name: &str| features.amounts.get(name).copied().unwrap_or(0);
        clauses.extend(
            (amount(REPEAT) > 1 && layer != Layer::Transport)
                .then(|| Clause::AtLeast(REPEAT.into(), amount(REPEAT))),
        );
        clauses.extend(
            (amount(RANKS) > 1 && is_about_calls)
                .then(|| Clause::AtLeast(RANKS.into(), amount(RANKS))),
        );
        let swap_helps = |evidence: &&layerfuzz_core::Evidence| {
            evidence.experiment.starts_with("another algorithm")
        };
        let is_one_algorithm = found
            .evidence
            .iter()
            .filter(swap_helps)
            .any(|evidence| evidence.inference != Inference::Nothing);
        clauses.extend(
            (is_one_algorithm && features.tags.contains(DEFAULT_ALGORITHM))
                .then(|| Clause::tag(DEFAULT_ALGORITHM)),
        );

        if matches!(self.plan.steps[index], Step::Wait(_) | Step::Free(_)) {
            // What else is under way, and by which algorithm, only decides how the damage shows.
            let rarest = OUTSTANDING.into_iter().find(|tag| features.tags.contains(*tag));
            let is_incidental = |tag: &String| {
                rarest.is_some_and(|rarest| tag.starts_with("outstanding=") && tag != rarest)
                    || rarest.is_some() && tag.starts_with(SETTING) && tag.contains("_ALGORITHM=")
            };
            clauses
                .retain(|it| matches!(it, Clause::AnyOf(tags) if !tags.iter().any(is_incidental)));
        }
        if let Step::Wait(completion) = self.plan.steps[index] {
            let mut failing = BTreeSet::new();
            for other in Completion::iter().filter(|other| *other != Completion::All) {
                let fails = other == completion
                    || self.outcome(&[self.plan.with_step(index, Step::Wait(other))])?
                        == Outcome::Fails;
                failing.extend(fails.then(|| format!("wait={other}")));
            }
            clauses.retain(|clause| *clause != Clause::tag(format!("wait={completion}")));
            clauses.push(Clause::AnyOf(failing));
        }
        let Step::Transfer(transfer) = &self.plan.steps[index] else { return Ok(Trigger(clauses)) };
        let is_usual = |tag: &String| {
            ["call=", "form=", "comm=", "topology=", SETTING]
                .iter()
                .any(|start| tag.starts_with(start))
                || ORDINARY.contains(&tag.as_str())
        };
        let is_plainest = features.tags.iter().all(is_usual)
            && amount(RANKS) <= 2
            && amount(COUNT) * amount(REPEAT) == 1;
        if is_plainest && let Some(settings) = self.namesakes()? {
            return Ok(Trigger(vec![Clause::AnyOf(settings)]));
        }
        let oversight = OVERSIGHTS.into_iter().find(|tag| features.tags.contains(*tag));
        if let Some(oversight) = oversight.filter(|_| is_about_calls) {
            let is_kept = |tag: &String| {
                let kept = ["call=", "form=", "comm=", "in-place", SETTING, oversight];
                kept.iter().any(|start| tag.starts_with(start))
            };
            clauses.retain(|it| matches!(it, Clause::AnyOf(tags) if tags.iter().all(is_kept)));
        }
        let mut probe =
            Probe { lab: self, index, transfer, resolved: &resolved, features: &features, clauses };
        match oversight.is_some() && is_about_calls {
            true => probe.siblings()?,
            false => probe.refine(layer)?,
        }
        Ok(Trigger(probe.clauses))
    }

    /// An algorithm that fails on the plainest call may fail under its name in other collectives
    /// too, which is one fault. Gives all those settings, if there are others.
    fn namesakes(&mut self) -> Result<Option<BTreeSet<String>>> {
        const HOPEFUL_TRIES: usize = 3;
        let own = self.stack().own_settings(&self.plan.settings);
        let Ok((name, value)) =
            own.iter().filter(|(name, _)| settings::is_algorithm(name)).exactly_one()
        else {
            return Ok(None);
        };
        let knobs = self
            .stack()
            .tuning
            .algorithms
            .iter()
            .filter(|knob| knob.values.contains(value) && knob.name != *name);
        let mut failing = BTreeSet::from([features::setting_tag(name, value)]);
        for (tries, other) in
            knobs.map(|knob| knob.name.clone()).collect_vec().into_iter().enumerate()
        {
            let Some(mut plan) = variants::plainest_use(&other) else { continue };
            plan.settings = own.clone();
            plan.settings.remove(name);
            plan.settings.insert(other.clone(), value.clone());
            if self.outcome(&[plan])? == Outcome::Fails {
                failing.insert(features::setting_tag(&other, value));
            } else if tries >= HOPEFUL_TRIES && failing.len() == 1 {
                break;
            }
        }
        Ok((failing.len() > 1).then_some(failing))
    }
}
