//! Finds a failure's trigger.
//!
//! What is unusual in a minimal plan is needed. Probes then widen the trigger to the sibling calls
//! that fail too, and narrow it where something ordinary turns out to be needed as well.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Clause, Features, Inference, Investigation, Layer, Outcome, Trigger};
use strum::IntoEnumIterator;

use super::{Lab, variants};
use crate::features::{self, BYTES, COUNT, DEFAULT_ALGORITHM, EMPTY_TYPE, RANKS, REPEAT, SETTING};
use crate::model::{Communicator, Resolved, Shape, common_multiple};
use crate::plan::{
    Call, Completion, Datatype, Form, Op, Pattern, Plan, Primitive, Step, Transfer, Variety, WORLD,
    settings,
};
use crate::shrink::{recast, refit};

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
/// Up to this count, a threshold is more likely one of elements than of bytes.
const SMALL_COUNT: u64 = 32;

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
        if oversight.is_some() && is_about_calls {
            probe.siblings()?;
            return Ok(Trigger(probe.clauses));
        }
        probe.sizes()?;
        match layer {
            Layer::ReductionOp => probe.operators()?,
            Layer::Datatype => probe.constructors()?,
            Layer::Transport => {}
            _ => {
                probe.siblings()?;
                probe.ordinary_values()?;
                probe.more_ranks()?;
            }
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

type Change<'a> = &'a dyn Fn(&mut Transfer);

struct Probe<'a, 'b> {
    lab: &'a mut Lab<'b>,
    index: usize,
    transfer: &'a Transfer,
    resolved: &'a Resolved,
    features: &'a Features,
    clauses: Vec<Clause>,
}

impl Probe<'_, '_> {
    fn outcome(&mut self, variant: Transfer) -> Result<Outcome> {
        let plan = self.lab.plan.with_step(self.index, Step::Transfer(variant));
        self.lab.outcome(&[plan])
    }

    /// Lets the clause that names `tag` take `others` too.
    fn widen(&mut self, tag: String, others: Vec<String>) {
        self.clauses.retain(|clause| *clause != Clause::tag(&tag));
        self.clauses.push(Clause::AnyOf(others.into_iter().chain([tag]).collect()));
    }

    fn sizes(&mut self) -> Result<()> {
        let (count, bytes) = (self.features.amounts[COUNT], self.features.amounts[BYTES]);
        if count == 0 || self.transfer.call == Call::Barrier {
            return Ok(());
        }
        let (name, size) = if count <= SMALL_COUNT { (COUNT, count) } else { (BYTES, bytes) };
        let shapes = self
            .resolved
            .exchange
            .iter()
            .flat_map(|exchange| &exchange.datatypes)
            .map(|known| known.1.clone());
        let step = common_multiple(&shapes.collect_vec());
        let transfer = self.transfer;
        let scaled = |to: u64| {
            refit(transfer.with(|own| {
                own.counts.iter_mut().for_each(|own| *own = (*own * to).div_ceil(count))
            }))
        };
        // A smaller message may fail too, only with another symptom.
        let is_alone = self.lab.plan.transfers().count() == 1;
        if count > step && !(is_alone && self.outcome(scaled(step))? == Outcome::Fails) {
            self.clauses.push(Clause::AtLeast(name.into(), size));
        }
        if transfer.form == Form::Blacs || bytes > 1 << 20 || !is_alone {
            return Ok(());
        }
        for factor in [63, 15, 3] {
            if self.outcome(scaled(count * factor))? != Outcome::Passes {
                self.clauses.extend(
                    (factor < 63).then(|| Clause::AtMost(name.into(), size * (factor + 1) * 4)),
                );
                return Ok(());
            }
        }
        self.clauses.push(Clause::AtMost(name.into(), size * 3));
        Ok(())
    }

    /// A bad operator is one fault, whichever of its types and sibling operators show it.
    fn operators(&mut self) -> Result<()> {
        let (Some(op), Some(primitive)) = (self.transfer.op, self.transfer.send[0].primitive())
        else {
            return Ok(());
        };
        let count = self.features.amounts[COUNT].max(512);
        let fails = |probe: &mut Self, op, primitive| {
            let datatype = vec![Datatype::Primitive(primitive)];
            let wide = Transfer {
                op: Some(op),
                counts: vec![count],
                seed: 1,
                period: 509,
                ..Transfer::new(Call::ReduceLocal)
            };
            let step = Step::Transfer(Transfer { send: datatype.clone(), recv: datatype, ..wide });
            let plan = Plan { steps: vec![step], ..probe.lab.plan.clone() };
            anyhow::Ok(probe.lab.outcome(&[plan])? == Outcome::Fails)
        };
        let twin = |other: &Op| {
            [[Op::Min, Op::Max], [Op::Minloc, Op::Maxloc]]
                .iter()
                .any(|pair| pair.contains(&op) && pair.contains(other))
        };
        let (mut ops, mut types) = (Vec::new(), Vec::new());
        for other in Op::iter().filter(|other| *other != op && twin(other)) {
            ops.extend(fails(self, other, primitive)?.then(|| format!("op={other}")));
        }
        for other in Primitive::all().filter(|other| *other != primitive && op.applies_to(*other)) {
            types.extend(fails(self, op, other)?.then(|| format!("type={}", other.name())));
        }
        self.widen(format!("op={op}"), ops);
        self.widen(format!("type={}", primitive.name()), types);
        Ok(())
    }

    /// A stride in elements and one in bytes describe the same vector.
    fn constructors(&mut self) -> Result<()> {
        let twin = |datatype: &Datatype| {
            let Datatype::Vector { count, length, stride, in_bytes, of } = datatype.clone() else {
                return datatype.clone();
            };
            let extent = Shape::of(&of).map_or(1, |shape| shape.extent().max(1));
            let stride = if in_bytes { stride / extent } else { stride * extent };
            Datatype::Vector { count, length, stride, in_bytes: !in_bytes, of }
        };
        let variant = self.transfer.with(|variant| {
            variant.send.iter_mut().chain(&mut variant.recv).for_each(|it| *it = twin(it));
        });
        if variant != *self.transfer && self.outcome(variant)? == Outcome::Fails {
            let both = ["constructor=vector", "constructor=hvector"];
            self.clauses.retain(|clause| !both.map(Clause::tag).contains(clause));
            self.clauses.push(Clause::AnyOf(both.map(String::from).into()));
        }
        Ok(())
    }

    /// The v and w calls, and the forms with a request, often share their code.
    fn siblings(&mut self) -> Result<()> {
        let Transfer { call, form, .. } = *self.transfer;
        let comm: &Communicator = &self.resolved.comm;
        let mut calls = Vec::new();
        for other in call.family().filter(|other| other.variety() > call.variety()) {
            calls.extend(
                (self.outcome(recast(self.transfer, other, comm))? == Outcome::Fails)
                    .then(|| format!("call={other}")),
            );
        }
        self.widen(format!("call={call}"), calls);
        let mut forms = Vec::new();
        for other in [Form::Nonblocking, Form::Persistent].into_iter().filter(|other| *other > form)
        {
            let variant = recast(&Transfer { form: other, ..self.transfer.clone() }, call, comm);
            forms.extend(
                (self.outcome(variant)? == Outcome::Fails).then(|| format!("form={other}")),
            );
        }
        self.widen(format!("form={form}"), forms);
        Ok(())
    }

    /// Shrinking cannot tell whether root 0, MPI_SUM or MPI_INT is needed, since it ends there.
    fn ordinary_values(&mut self) -> Result<()> {
        let last = self.resolved.comm.size() - 1;
        let is_int = self.transfer.datatypes().all(|datatype| *datatype == Datatype::INT)
            && self.transfer.call != Call::Barrier;
        let same_width = vec![Datatype::Primitive(Primitive::FLOAT)];
        let changes: [(&str, Change<'_>); 3] = [
            ("root=0", &|to| to.root = last),
            ("op=sum", &|to| {
                to.op = Some(if to.form == Form::Blacs { Op::AbsMax } else { Op::Max })
            }),
            ("type=int", &|to| (to.send, to.recv) = (same_width.clone(), same_width.clone())),
        ];
        let applies = |(tag, _): &(&str, _)| {
            self.features.tags.contains(*tag) && (is_int || *tag != "type=int")
        };
        let changes = changes.into_iter().filter(applies).collect_vec();
        let all = self.transfer.with(|to| {
            changes.iter().for_each(|change| change.1(to));
            to.seed = to.seed.max(u32::from(to.op.is_some()));
        });
        if changes.is_empty() || self.outcome(all)? != Outcome::Passes {
            return Ok(());
        }
        for (tag, change) in changes {
            if self.outcome(self.transfer.with(change))? == Outcome::Passes {
                self.clauses.push(Clause::tag(tag));
            }
        }
        Ok(())
    }

    /// Libraries have code of their own for one rank and for two.
    fn more_ranks(&mut self) -> Result<()> {
        let (plan, size) = (self.lab.plan, self.resolved.comm.size());
        if size > 2 || plan.steps.len() > 1 || self.transfer.comm != WORLD {
            return Ok(());
        }
        for ranks in [size + 1, size + 2] {
            let old = &self.transfer.counts;
            let is_matrix = self.transfer.call.pattern() == Pattern::Alltoall;
            let count = |at: usize| match self.transfer.call.variety() {
                Variety::Uniform => old[0],
                _ if is_matrix => old[at / ranks % size * size + at % ranks % size],
                _ => old[at % size],
            };
            let counts = (0..self.transfer.call.count_slots(ranks)).map(count).collect();
            let grown = Plan {
                ranks,
                ..plan.with_step(0, Step::Transfer(Transfer { counts, ..self.transfer.clone() }))
            };
            if self.lab.outcome(&[grown])? != Outcome::Passes {
                return Ok(());
            }
        }
        self.clauses.push(Clause::AtMost(RANKS.into(), size as u64));
        Ok(())
    }
}
