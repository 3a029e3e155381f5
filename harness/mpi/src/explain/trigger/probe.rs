//! Probes: variants of the step at fault, whose outcomes widen or narrow its trigger.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::Outcome;

use super::needed::Reduced;
use super::{widen, widen_to_alternatives};
use crate::area::transfer::{least_count, recast, round_counts};
use crate::calls::{Call, Form, Op, Pattern, Primitive, Variety};
use crate::case::{Plan, Step};
use crate::explain::experiments::Investigator;
use crate::model::features::{Amount, Clause, Features, Property, Tag};
use crate::model::{Datatype, Resolved, Shape, Transfer, TypeConstructor, WORLD};

/// Up to this count, a threshold is more likely one of elements than of bytes.
const SMALL_COUNT: u64 = 32;
/// Libraries write each of these pairs of operators with one macro.
const MIRRORED_OPS: [[Op; 2]; 2] = [[Op::Min, Op::Max], [Op::Minloc, Op::Maxloc]];

type Change<'a> = &'a dyn Fn(&mut Transfer);

pub struct Probe<'a, 'b> {
    pub investigator: &'a mut Investigator<'b>,
    pub index: usize,
    pub transfer: &'a Transfer,
    pub resolved: &'a Resolved,
    pub features: &'a Features,
    pub clauses: Vec<Clause>,
}

impl Probe<'_, '_> {
    pub fn refine(&mut self, reduced: Reduced) -> Result<()> {
        self.sizes()?;
        match reduced {
            Reduced::Operator => self.operators_and_types(),
            Reduced::Datatype => self.other_stride_unit(),
            Reduced::Transport => Ok(()),
            Reduced::Call if self.transfer.call.has_target() => {
                self.other_accesses()?;
                self.other_receiver()
            }
            Reduced::Call => {
                self.sibling_calls()?;
                widen_to_alternatives(self.investigator, self.index, &mut self.clauses)?;
                self.types_of_same_size()?;
                self.other_pair_operator()?;
                self.other_segment_sizes()?;
                self.ordinary_values()?;
                self.other_receiver()?;
                self.more_ranks()
            }
        }
    }

    pub(super) fn with(&self, variant: Transfer) -> Plan {
        self.investigator.plan.with_step(self.index, Step::Transfer(variant))
    }

    fn fails(&mut self, variant: Transfer) -> Result<bool> {
        self.investigator.fails(self.with(variant))
    }

    fn passes(&mut self, variant: Transfer) -> Result<bool> {
        Ok(self.investigator.outcome(&[self.with(variant)])? == Outcome::Passes)
    }

    fn sizes(&mut self) -> Result<()> {
        let (transfer, amounts) = (self.transfer, &self.features.amounts);
        let (count, bytes) = (amounts[&Amount::Count], amounts[&Amount::Bytes]);
        if count == 0 || !transfer.call.has_data() {
            return Ok(());
        }
        let (amount, size) =
            if count <= SMALL_COUNT { (Amount::Count, count) } else { (Amount::Bytes, bytes) };
        let least = least_count(transfer);
        let scaled = |to: u64| round_counts(transfer.with_counts(|own| (own * to).div_ceil(count)));
        // A smaller message may fail too, only with another symptom.
        let is_alone = self.investigator.plan.transfers().count() == 1;
        if count > least && !(is_alone && self.fails(scaled(least))?) {
            self.clauses.push(Clause::AtLeast(amount, size));
        }
        if transfer.form.takes_matrix() || bytes > 1 << 20 || !is_alone {
            return Ok(());
        }
        // The upper bound lies between the largest size that fails and the next that passes.
        for (factor, bound) in [(63, None), (15, Some(64)), (3, Some(16))] {
            if !self.passes(scaled(count * factor))? {
                self.clauses.extend(bound.map(|times| Clause::AtMost(amount, size * times)));
                return Ok(());
            }
        }
        self.clauses.push(Clause::AtMost(amount, size * 3));
        Ok(())
    }

    /// A bad operator is one fault, whichever of its types and sibling operators show it.
    fn operators_and_types(&mut self) -> Result<()> {
        let (Some(op), Some(primitive)) = (self.transfer.op, self.transfer.send[0].primitive())
        else {
            return Ok(());
        };
        let counts = vec![self.features.amounts[&Amount::Count].max(512)];
        let local = Transfer { counts, seed: 1, period: 509, ..Transfer::new(Call::ReduceLocal) };
        let mut fails = |op, primitive| {
            let variant = local.with(|it| it.op = Some(op)).of_type(Datatype::Primitive(primitive));
            self.investigator.fails(self.investigator.plan.with_only(variant))
        };
        let (mut ops, mut types) = (Vec::new(), Vec::new());
        let mirrored = MIRRORED_OPS.into_iter().filter(|pair| pair.contains(&op)).flatten();
        for other in mirrored.filter(|other| *other != op) {
            ops.extend(fails(other, primitive)?.then_some(Tag::Op(other)));
        }
        for other in Primitive::all().filter(|other| *other != primitive && op.applies_to(*other)) {
            types.extend(fails(op, other)?.then_some(Tag::Type(other)));
        }
        widen(&mut self.clauses, Tag::Op(op), ops);
        widen(&mut self.clauses, Tag::Type(primitive), types);
        Ok(())
    }

    /// A stride in elements and one in bytes describe the same vector.
    fn other_stride_unit(&mut self) -> Result<()> {
        let mut variant = self.transfer.clone();
        for datatype in variant.send.iter_mut().chain(&mut variant.recv) {
            if let Datatype::Vector { stride, in_bytes, of, .. } = datatype {
                let extent = Shape::of(of).map_or(1, |shape| shape.extent().max(1));
                *stride = if *in_bytes { *stride / extent } else { *stride * extent };
                *in_bytes = !*in_bytes;
            }
        }
        if variant != *self.transfer && self.fails(variant)? {
            let both =
                [TypeConstructor::Vector, TypeConstructor::Hvector].map(Tag::TypeConstructor);
            self.clauses.retain(|clause| !both.clone().map(Clause::tag).contains(clause));
            self.clauses.push(Clause::AnyOf(both.into()));
        }
        Ok(())
    }

    /// The v and w calls, and the forms with a request, often share their code. Shrinking has
    /// already tried the plainer ones.
    pub fn sibling_calls(&mut self) -> Result<()> {
        let (transfer, comm) = (self.transfer, &self.resolved.comm);
        let (Transfer { call, form, .. }, mut calls, mut forms) =
            (transfer, Vec::new(), Vec::new());
        for other in call.family().filter(|other| other.variety() > call.variety()) {
            calls.extend(self.fails(recast(transfer, other, comm))?.then_some(Tag::Call(other)));
        }
        widen(&mut self.clauses, Tag::Call(*call), calls);
        let with_request = [Form::Nonblocking, Form::Persistent].into_iter();
        for other in
            with_request.filter(|it| it.complexity() > form.complexity() && call.has_form(*it))
        {
            let variant = recast(&transfer.with(|it| it.form = other), *call, comm);
            forms.extend(self.fails(variant)?.then_some(Tag::Form(other)));
        }
        widen(&mut self.clauses, Tag::Form(*form), forms);
        Ok(())
    }

    /// A type that shrinking could not replace may be there only for its size.
    fn types_of_same_size(&mut self) -> Result<()> {
        let is_named = |it: &Primitive| self.clauses.contains(&Clause::tag(Tag::Type(*it)));
        let Some(own) = self.transfer.send[0].primitive().filter(is_named) else { return Ok(()) };
        let size = |it| Shape::of(&Datatype::Primitive(it)).map(|shape| shape.size).ok();
        let fits = |other: Primitive| self.transfer.op.is_none_or(|op| op.applies_to(other));
        let peers = Primitive::all().filter(|it| *it != own && size(*it) == size(own) && fits(*it));
        let peers = peers.collect_vec();
        if let Some(unlike) = peers.iter().find(|other| other.class() != own.class())
            && self.fails(self.transfer.clone().of_type(Datatype::Primitive(*unlike)))?
        {
            widen(&mut self.clauses, Tag::Type(own), peers.into_iter().map(Tag::Type).collect());
        }
        Ok(())
    }

    /// A pair type takes only MINLOC, MAXLOC and user operators, so one may be there for the type.
    fn other_pair_operator(&mut self) -> Result<()> {
        let is_pair = self.transfer.send[0].primitive().is_some_and(Primitive::is_pair);
        let Some(own) = self.transfer.op.filter(|op| is_pair && *op != Op::UserCompose) else {
            return Ok(());
        };
        let other = if own.is_user() { Op::Maxloc } else { Op::UserAdd };
        if self.fails(self.transfer.with(|to| to.op = Some(other)))? {
            let named = [Tag::Op(own), Property::UserOp.into()].map(Clause::tag);
            self.clauses.retain(|clause| !named.contains(clause));
        }
        Ok(())
    }

    /// Shrinking ends on one rank wherever it can, and a message is then one to itself.
    fn other_receiver(&mut self) -> Result<()> {
        let to_self = Clause::tag(Property::ToSelf);
        if self.investigator.plan.ranks == 1 && self.clauses.contains(&to_self) {
            let to_another =
                |it: &mut Transfer| it.options.receiver_mut().into_iter().for_each(|to| *to = 1);
            let message = self.with(self.transfer.with(to_another));
            if self.investigator.fails(Plan { ranks: 2, ..message })? {
                self.clauses.retain(|clause| *clause != to_self);
            }
        }
        Ok(())
    }

    /// Shrinking cannot tell whether root 0, MPI_SUM or MPI_INT is needed, since it ends there.
    fn ordinary_values(&mut self) -> Result<()> {
        let (transfer, last) = (self.transfer, self.resolved.comm.size() - 1);
        let is_int =
            transfer.call.has_data() && transfer.datatypes().all(|it| *it == Datatype::INT);
        let other_op = if transfer.form.takes_matrix() { Op::AbsMax } else { Op::Max };
        let changes: [(Tag, Change<'_>); 3] = [
            (Property::RootZero.into(), &|to| to.root = last),
            (Tag::Op(Op::Sum), &|to| to.op = Some(other_op)),
            (Tag::Type(Primitive::INT), &|to| {
                *to = to.clone().of_type(Datatype::Primitive(Primitive::FLOAT))
            }),
        ];
        let applies = |tag: &Tag| {
            self.features.tags.contains(tag) && (is_int || !matches!(tag, Tag::Type(_)))
        };
        let changes = changes.into_iter().filter(|(tag, _)| applies(tag)).collect_vec();
        let all = transfer.with(|to| {
            changes.iter().for_each(|(_, change)| change(to));
            to.seed = to.seed.max(u32::from(to.op.is_some()));
        });
        if changes.is_empty() || !self.passes(all)? {
            return Ok(());
        }
        for (tag, change) in changes {
            if self.passes(transfer.with(change))? {
                self.clauses.push(Clause::tag(tag));
            }
        }
        Ok(())
    }

    /// Libraries have code of their own for one rank and for two.
    fn more_ranks(&mut self) -> Result<()> {
        let (plan, size) = (self.investigator.plan, self.resolved.comm.size());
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
            if self.investigator.outcome(&[grown])? != Outcome::Passes {
                return Ok(());
            }
        }
        self.clauses.push(Clause::AtMost(Amount::Ranks, size as u64));
        Ok(())
    }
}
