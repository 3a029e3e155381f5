//! Probes: variants of the step at fault, whose outcomes widen or narrow its trigger.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Clause, Features, Layer, Outcome};
use strum::IntoEnumIterator;

use super::{Lab, variants};
use crate::features::{BYTES, COUNT, RANKS, setting_tag, type_tag};
use crate::model::{BLACS_TOPOLOGIES, Communicator, Resolved, Shape, common_multiple};
use crate::plan::{
    Call, Datatype, Form, Op, Pattern, Plan, Primitive, Step, Transfer, Variety, WORLD,
};
use crate::shrink::{recast, refit};
use crate::stack::Knob;

/// Up to this count, a threshold is more likely one of elements than of bytes.
const SMALL_COUNT: u64 = 32;

type Change<'a> = &'a dyn Fn(&mut Transfer);

pub struct Probe<'a, 'b> {
    pub lab: &'a mut Lab<'b>,
    pub index: usize,
    pub transfer: &'a Transfer,
    pub resolved: &'a Resolved,
    pub features: &'a Features,
    pub clauses: Vec<Clause>,
}

impl Probe<'_, '_> {
    /// Runs the probes that suit a fault in `layer`.
    pub fn refine(&mut self, layer: Layer) -> Result<()> {
        self.sizes()?;
        match layer {
            Layer::ReductionOp => self.operators(),
            Layer::Datatype => self.constructors(),
            Layer::Transport => Ok(()),
            _ => {
                self.siblings()?;
                self.topologies()?;
                self.other_types()?;
                self.other_operators()?;
                self.other_segments()?;
                self.ordinary_values()?;
                self.other_receiver()?;
                self.more_ranks()
            }
        }
    }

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
            types.extend(fails(self, op, other)?.then(|| type_tag(other)));
        }
        self.widen(format!("op={op}"), ops);
        self.widen(type_tag(primitive), types);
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
    pub fn siblings(&mut self) -> Result<()> {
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

    /// Several of BLACS's topologies share their code.
    fn topologies(&mut self) -> Result<()> {
        let Some(own) = self.transfer.topology else { return Ok(()) };
        let mut failing = Vec::new();
        for other in BLACS_TOPOLOGIES.chars().filter(|other| *other != own) {
            let outcome = self.outcome(self.transfer.with(|to| to.topology = Some(other)))?;
            failing.extend((outcome == Outcome::Fails).then(|| format!("topology={other}")));
        }
        self.widen(format!("topology={own}"), failing);
        Ok(())
    }

    /// A type that shrinking could not replace may be there only for its size.
    fn other_types(&mut self) -> Result<()> {
        let is_named = |it: &Primitive| self.clauses.contains(&Clause::tag(type_tag(*it)));
        let Some(own) = self.transfer.send[0].primitive().filter(is_named) else { return Ok(()) };
        let size = |it| Shape::of(&Datatype::Primitive(it)).map(|shape| shape.size).ok();
        let is_peer = |other: &Primitive| {
            *other != own
                && size(*other) == size(own)
                && self.transfer.op.is_none_or(|op| op.applies_to(*other))
        };
        let peers = Primitive::all().filter(is_peer).collect_vec();
        let Some(unlike) = peers.iter().find(|other| other.class() != own.class()) else {
            return Ok(());
        };
        let retyped = vec![Datatype::Primitive(*unlike)];
        let variant = Transfer { send: retyped.clone(), recv: retyped, ..self.transfer.clone() };
        if self.outcome(variant)? == Outcome::Fails {
            self.widen(type_tag(own), peers.into_iter().map(type_tag).collect());
        }
        Ok(())
    }

    /// A pair type takes only MINLOC, MAXLOC and user operators, so one may be there for the type.
    fn other_operators(&mut self) -> Result<()> {
        let is_pair = self.transfer.send[0].primitive().is_some_and(Primitive::is_pair);
        let Some(own) = self.transfer.op.filter(|op| is_pair && *op != Op::UserCompose) else {
            return Ok(());
        };
        let other = if own.is_user() { Op::Maxloc } else { Op::UserAdd };
        if self.outcome(self.transfer.with(|to| to.op = Some(other)))? == Outcome::Fails {
            let named = [format!("op={own}"), "user-op".to_owned()].map(Clause::tag);
            self.clauses.retain(|clause| !named.contains(clause));
        }
        Ok(())
    }

    /// Ranks with different datatypes can disagree on where a segment ends. Its size then only sets
    /// where that starts to show, and several algorithms may share the code that cuts.
    fn other_segments(&mut self) -> Result<()> {
        let (plan, stack) = (self.lab.plan, self.lab.stack());
        let is_forced = |knob: &&Knob| plan.settings.contains_key(&knob.name);
        let mut parameters = stack.tuning.parameters.iter().filter(is_forced);
        let segments = parameters.find(|knob| knob.is_segment_size()).cloned();
        let Some(segments) = segments.filter(|_| self.features.tags.contains("mixed-types")) else {
            return Ok(());
        };
        let algorithms =
            stack.tuning.algorithms.iter().filter(is_forced).exactly_one().ok().cloned();
        let own = |knob: &Knob| setting_tag(&knob.name, &plan.settings[&knob.name]);
        let sizes = segments.values.iter().map(|value| setting_tag(&segments.name, value));
        self.widen(own(&segments), sizes.collect());
        self.clauses.retain(|it| !matches!(it, Clause::AtLeast(name, _) if name != RANKS));
        let Some(knob) = algorithms else { return Ok(()) };
        let mut failing = Vec::new();
        for value in knob.values.iter().filter(|value| **value != plan.settings[&knob.name]) {
            let other = variants::setting(plan, &knob.name, Some(value.clone()));
            let fails = self.lab.outcome(&[other])? == Outcome::Fails;
            failing.extend(fails.then(|| setting_tag(&knob.name, value)));
        }
        self.widen(own(&knob), failing);
        Ok(())
    }

    /// Shrinking ends on one rank wherever it can, and a message is then one to itself.
    fn other_receiver(&mut self) -> Result<()> {
        let (plan, to_self) = (self.lab.plan, Clause::tag("to-self"));
        if plan.ranks == 1 && self.clauses.contains(&to_self) {
            let message = Step::Transfer(self.transfer.with(|message| message.to = 1));
            let pair = Plan { ranks: 2, ..plan.with_step(self.index, message) };
            if self.lab.outcome(&[pair])? == Outcome::Fails {
                self.clauses.retain(|clause| *clause != to_self);
            }
        }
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
