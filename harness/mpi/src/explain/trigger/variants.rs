//! Probes for steps on windows and files. One mistake there often shows in many calls, ways to
//! synchronize, operators and types, and each would otherwise be triaged as a finding of its own.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::Outcome;
use strum::IntoEnumIterator;

use super::probe::Probe;
use super::widen;
use crate::area::Alternatives;
use crate::area::transfer::recast;
use crate::calls::{Call, Flush, Op, Primitive, Synchronization};
use crate::case::{Plan, Step};
use crate::explain::experiments::Investigator;
use crate::model::features::{Amount, Clause, Property, Tag};
use crate::model::{Access, Datatype, Options, Transfer};

/// Variants of a plan that differ from it in one tag. Each stands for one or more others.
type Variants = Vec<(Vec<Tag>, Plan)>;

/// Lets the clause for `own` take the tags of the variants that fail too. If none passes, the
/// clause goes, unless it names the call.
fn vary(
    investigator: &mut Investigator<'_>,
    clauses: &mut Vec<Clause>,
    own: Tag,
    variants: Variants,
) -> Result<()> {
    let (mut failing, mut is_needed) = (Vec::new(), own.names_the_call());
    for (tags, plan) in variants {
        match investigator.outcome(&[plan])? {
            Outcome::Fails => failing.extend(tags),
            Outcome::Passes => is_needed = true,
            Outcome::Inconclusive => {}
        }
    }
    match is_needed {
        true => widen(clauses, own, failing),
        false if failing.is_empty() => {}
        false => clauses.retain(|clause| *clause != Clause::tag(own.clone())),
    }
    Ok(())
}

/// An atomic call that is wrong for some values may be right for the few of a minimal step, once
/// anything in it is changed. `None` if the step is no such call.
pub fn with_more_values(
    investigator: &mut Investigator<'_>,
    index: usize,
    transfer: &Transfer,
) -> Result<Option<Transfer>> {
    const ROUNDS: u32 = 40;
    if !transfer.call.is_one_sided()
        || transfer.op.is_none()
        || investigator.failure.mismatches.is_empty()
    {
        return Ok(None);
    }
    let (seed, repeat) = (transfer.seed.max(1), transfer.repeat.max(ROUNDS));
    let more = Transfer { seed, repeat, period: Transfer::PERIOD, ..transfer.clone() };
    let plan = investigator.plan.with_step(index, Step::Transfer(more.clone()));
    Ok(investigator.fails(plan)?.then_some(more))
}

/// Tries the other kinds of the plan's window, and a second rank where it has one.
pub fn of_resources(investigator: &mut Investigator<'_>, clauses: &mut Vec<Clause>) -> Result<()> {
    let plan = investigator.plan;
    let window = plan.steps.iter().rposition(|step| matches!(step, Step::Window(_)));
    if let Some((index, Alternatives { own, others })) =
        window.and_then(|index| Some((index, plan.steps[index].alternatives()?)))
    {
        let variant = |(tag, step)| (vec![tag], plan.with_step(index, step));
        vary(investigator, clauses, own, others.into_iter().map(variant).collect())?;
    }
    if plan.ranks == 1 {
        let doubled =
            plan.with_transfers(|it| it.counts = vec![it.counts[0]; it.call.count_slots(2)]);
        if investigator.outcome(&[Plan { ranks: 2, ..doubled }])? == Outcome::Passes {
            clauses.push(Clause::AtMost(Amount::Ranks, 1));
        }
    }
    Ok(())
}

impl Probe<'_, '_> {
    pub(super) fn other_accesses(&mut self) -> Result<()> {
        let (transfer, comm) = (self.transfer, &self.resolved.comm);
        let Transfer { call, form, .. } = *transfer;
        let is_sibling = |it: &Call| match call.is_on_file() {
            true => it.is_on_file(),
            false => it.is_one_sided() && (it.reduces() || !call.reduces()),
        };
        let calls = Call::iter().filter(|it| *it != call && is_sibling(it));
        self.vary(
            Tag::Call(call),
            calls.map(|it| (vec![Tag::Call(it)], recast(transfer, it, comm))),
        )?;

        let in_epoch = |sync: Synchronization, it: &Transfer| {
            let flush = if sync.is_passive() { it.access().flush } else { Flush::None };
            let options = Options::Access(Access { sync, flush, ..it.access() });
            recast(&Transfer { options, ..it.clone() }, call, comm)
        };
        let sync = transfer.access().sync;
        let forms = call.forms().iter().filter(|it| **it != form).map(|other| {
            let variant = Transfer { form: *other, ..transfer.clone() };
            let needs_lock = call.is_one_sided() && !sync.is_passive();
            let variant =
                if needs_lock { in_epoch(Synchronization::LockAll, &variant) } else { variant };
            (vec![Tag::Form(*other)], recast(&variant, call, comm))
        });
        self.vary(Tag::Form(form), forms)?;

        if call.is_one_sided() {
            let tag = |sync: Synchronization| Tag::Choice(sync.into());
            let others = Synchronization::iter().filter(|it| *it != sync);
            self.vary(tag(sync), others.map(|it| (vec![tag(it)], in_epoch(it, transfer))))?;
        }
        of_resources(self.investigator, &mut self.clauses)?;
        self.other_operators_and_types()
    }

    fn other_operators_and_types(&mut self) -> Result<()> {
        let transfer = self.transfer;
        let Ok(element) = transfer.primitives().all_equal_value() else { return Ok(()) };
        // Shrinking ends at a pair type for any with gaps, so a type with other gaps is tried.
        if element == Primitive::DOUBLE_INT && self.clauses.contains(&Clause::tag(Property::Gaps)) {
            let spaced = Transfer { op: transfer.op.and(Some(Op::Sum)), ..transfer.clone() };
            let spaced = self.with(spaced.of_type(Datatype::INT.resized(0, 16)));
            if self.investigator.outcome(&[spaced])? != Outcome::Fails {
                let pairs = Primitive::all().filter(|it| it.is_pair()).map(Tag::Type);
                self.clauses.push(Clause::AnyOf(pairs.collect()));
            }
        }
        let is_named = |clauses: &[Clause], tag| clauses.contains(&Clause::tag(tag));
        let names_type = is_named(&self.clauses, Tag::Type(element));
        if let Some(op) =
            transfer.op.filter(|op| names_type || is_named(&self.clauses, Tag::Op(*op)))
        {
            let others = Op::iter().filter(|it| *it != op);
            self.vary(
                Tag::Op(op),
                others.map(|it| (vec![Tag::Op(it)], Transfer { op: Some(it), ..transfer.clone() })),
            )?;
        }
        if names_type {
            let alike = Primitive::all().filter(|it| *it != element);
            let alike = alike.into_group_map_by(|it| (it.class() as u8, it.width()));
            let variants = alike.into_values().sorted().map(|group| {
                let built = |list: &[Datatype]| {
                    list.iter().map(|it| it.built_of(&Datatype::Primitive(group[0]))).collect()
                };
                let [send, recv, target] =
                    [&transfer.send, &transfer.recv, &transfer.target].map(|it| built(it));
                (
                    group.iter().copied().map(Tag::Type).collect(),
                    Transfer { send, recv, target, ..transfer.clone() },
                )
            });
            self.vary(Tag::Type(element), variants)?;
        }
        Ok(())
    }

    fn vary(
        &mut self,
        own: Tag,
        variants: impl Iterator<Item = (Vec<Tag>, Transfer)>,
    ) -> Result<()> {
        let variants = variants.map(|(tags, variant)| (tags, self.with(variant))).collect();
        vary(self.investigator, &mut self.clauses, own, variants)
    }
}
