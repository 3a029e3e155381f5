//! Variants of a minimal plan that still match its trigger.
//!
//! They take each alternative that the trigger names, and other counts, ranks, roots and data. They
//! bring in no unusual feature, which could meet another bug.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::Entropy;

use crate::area::transfer::{least_count, recast, round_counts};
use crate::calls::{Choice, Op, Pattern, Primitive};
use crate::case::{Plan, Step, rank_memory};
use crate::model::features::{Clause, Property, Tag, Trigger, tags_of};
use crate::model::{Communicator, Datatype, Flag, Options, Scope, Transfer};
use crate::random::Choices;

const VARIANTS: usize = 320;
const ATTEMPTS: usize = 4000;
const BYTES_PER_ATTEMPT: usize = 512;
/// Each further number of ranks costs a launch.
const MORE_RANKS: [usize; 3] = [1, 2, 3];
/// A variant may take this much memory on a rank, or twice as much as its plan.
const MEMORY: u64 = 4 << 20;
/// Minimizing leaves just one of the ways in which counts can differ.
const UNEVEN: [Property; 4] =
    [Property::ZeroCount, Property::IdleRank, Property::NoData, Property::UnevenCounts];
/// Operators and types that nearly every program uses.
const USUAL_OPS: [Op; 2] = [Op::Sum, Op::Max];
const USUAL_TYPES: [Primitive; 3] = [Primitive::INT, Primitive::DOUBLE, Primitive::FLOAT];

pub struct Variant {
    pub plan: Plan,
    /// It has an operator, a type or a root that neither the plan nor the trigger names.
    pub uses_more: bool,
}

/// The same every time. Those that one launch can run are next to each other.
pub fn variants_within(plan: &Plan, trigger: &Trigger) -> Vec<Variant> {
    let (mut entropy, mut seen) = (Entropy::new(0), BTreeSet::from([plan.to_string()]));
    let most_memory = MEMORY.max(2 * rank_memory(&plan.resolve()));
    let attempt = |_| {
        let bytes = &mut entropy.draw(BYTES_PER_ATTEMPT);
        let variant = draw_variant(&mut Choices(bytes), plan, trigger)?;
        let resolved = variant.plan.resolve();
        let mut steps = variant.plan.steps.iter().zip(&resolved);
        let matches = steps.any(|(step, it)| trigger.matches(&variant.plan.features(step, it)));
        let fits = matches && rank_memory(&resolved) <= most_memory;
        (fits && seen.insert(variant.plan.to_string())).then_some(variant)
    };
    let variants = (0..ATTEMPTS).filter_map(attempt).take(VARIANTS);
    let launch =
        |it: &Variant| (it.plan.settings != plan.settings, it.plan.settings.clone(), it.plan.ranks);
    variants.sorted_by_cached_key(launch).collect()
}

/// The trigger without the calls and forms that the plan does not have.
pub fn with_functions_of(plan: &Plan, mut trigger: Trigger) -> Trigger {
    let own = plan.tags();
    for clause in &mut trigger.0 {
        if let Clause::AnyOf(tags) = clause {
            tags.retain(|tag| !tag.names_the_call() || own.contains(tag));
        }
    }
    trigger
}

fn draw_variant(random: &mut Choices<'_, '_>, plan: &Plan, trigger: &Trigger) -> Option<Variant> {
    let mut base = plan.clone();
    for tags in trigger.0.iter().map(|clause| tags_of(clause).collect_vec()) {
        if tags.len() > 1 {
            base = with_alternative(&base, &tags, random.pick(&tags))?;
        }
    }
    let mut allowed = base.tags();
    let uneven = UNEVEN.map(Tag::from);
    let is_uneven = uneven.iter().any(|tag| allowed.contains(tag));
    allowed.extend(uneven.into_iter().filter(|_| is_uneven));
    allowed.insert(Property::RootZero.into());

    // Another launch is worth it only for the plan's own settings.
    let adds_ranks = base.settings == plan.settings && random.percent(60);
    let ranks = plan.ranks + if adds_ranks { random.pick(MORE_RANKS) } else { 0 };
    let (mut scope, mut steps) = (Scope::new(ranks), Vec::new());
    for step in &base.steps {
        let step = match step.transfer() {
            Some(it) => Step::Transfer(varied(random, it, scope.comms.get(&it.comm)?, is_uneven)),
            None => step.clone(),
        };
        scope.commit(&step.resolve(&scope).ok()?);
        steps.push(step);
    }
    let plan = Plan { ranks, ..base.with_steps(steps) };
    let more = &plan.tags() - &allowed;
    let is_usual = |tag: &Tag| match tag {
        Tag::Op(op) => USUAL_OPS.contains(op),
        Tag::Type(primitive) => USUAL_TYPES.contains(primitive),
        _ => matches!(tag, Tag::Property(Property::RootOther | Property::Subset)),
    };
    more.iter().all(is_usual).then_some(Variant { plan, uses_more: !more.is_empty() })
}

/// The plan with `wanted` in place of the other tags of its clause.
fn with_alternative(plan: &Plan, clause: &[&Tag], wanted: &Tag) -> Option<Plan> {
    let mut changed = plan.clone();
    if let Some(setting) = wanted.as_setting() {
        let replaced = clause.iter().filter_map(|tag| tag.as_setting());
        replaced.for_each(|it| drop(changed.settings.remove(&it.name)));
        return Some(changed.with_setting(&setting.name, Some(&setting.value)));
    }
    for (step, resolved) in changed.steps.iter_mut().zip(plan.resolve()) {
        let tags = step.features(&resolved, plan.ranks).tags;
        if tags.contains(wanted) || !clause.iter().any(|tag| tags.contains(tag)) {
            continue;
        }
        let mut others = step.alternatives().into_iter().flat_map(|it| it.others);
        if let Some((_, other)) = others.find(|(tag, _)| tag == wanted) {
            *step = other;
        } else if let Step::Transfer(transfer) = step {
            *transfer = with_tag(transfer, wanted, &resolved.comm);
        }
    }
    changed.validate().is_ok().then_some(changed)
}

fn with_tag(transfer: &Transfer, tag: &Tag, comm: &Communicator) -> Transfer {
    let mut changed = transfer.clone();
    match (tag, &mut changed.options) {
        (Tag::Call(call), _) => return recast(transfer, *call, comm),
        (Tag::Form(form), _) => changed.form = *form,
        (Tag::Op(op), _) => changed.op = Some(*op),
        (Tag::Type(primitive), _) => changed = built_of(transfer, *primitive),
        (Tag::Mode(wanted), Options::Message { mode, .. }) => *mode = *wanted,
        (Tag::Choice(Choice::Synchronization(sync)), Options::Access(it)) => it.sync = *sync,
        (Tag::Flag(flag), _) => drop(changed.flags.insert(*flag)),
        _ => {}
    }
    recast(&changed, changed.call, comm)
}

fn built_of(transfer: &Transfer, primitive: Primitive) -> Transfer {
    transfer.with(|it| {
        let datatypes = it.send.iter_mut().chain(&mut it.recv).chain(&mut it.target);
        datatypes.for_each(|it| *it = it.built_of(&Datatype::Primitive(primitive)));
    })
}

fn varied(
    random: &mut Choices<'_, '_>,
    old: &Transfer,
    comm: &Communicator,
    is_uneven: bool,
) -> Transfer {
    let mut new = match random.below(8) {
        0 if old.call.has_data() => built_of(old, random.pick(USUAL_TYPES)),
        1 => old.with(|it| it.op = it.op.map(|_| random.pick(USUAL_OPS))),
        _ => old.clone(),
    };
    new.seed = if random.percent(25) { old.seed } else { random.seed() };
    new.period = Transfer::PERIOD.max(old.period);
    if new.call.has_root() && random.percent(50) {
        new.root = random.below(comm.size());
    }
    if random.percent(30) && !new.call.is_on_file() {
        new.repeat = new.repeat.max(random.between(2, 8) as u32);
    }
    if new.call.has_data() {
        new.counts = draw_counts(random, &new, comm.size(), is_uneven);
        new = round_counts(new);
    }
    new
}

fn draw_counts(
    random: &mut Choices<'_, '_>,
    old: &Transfer,
    size: usize,
    is_uneven: bool,
) -> Vec<u64> {
    let (own, slots) = (old.largest_count(), old.call.count_slots(size));
    let count = match random.below(4) {
        0 => own,
        1 => own * random.between(2, 9) as u64,
        _ => random.magnitude(own.max(1), own.max(1) * most_growth(old)),
    };
    if !is_uneven || slots == 1 {
        return vec![if own == 0 && random.percent(70) { 0 } else { count }; slots];
    }
    let has_zeros = old.counts.contains(&0);
    let zero_percent = if has_zeros { random.pick([20, 50, 80]) } else { 0 };
    let differs = !old.counts.iter().filter(|it| **it != 0).all_equal();
    let mut counts = Vec::from_iter((0..slots).map(|_| match random.percent(zero_percent) {
        true => 0,
        false if differs => count + random.below(4) as u64 * least_count(old),
        false => count,
    }));
    // In place, two ranks swap equal counts.
    if old.call.pattern() == Pattern::Alltoall && old.has(Flag::InPlace) {
        (0..size)
            .tuple_combinations()
            .for_each(|(a, b)| counts[b * size + a] = counts[a * size + b]);
    }
    counts
}

/// Counts grow by up to this factor, which takes the smallest past the limits of eager messages.
fn most_growth(transfer: &Transfer) -> u64 {
    ((32 << 10) / transfer.largest_count().max(1)).max(2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::features::Amount;

    #[test]
    fn variants_take_every_alternative_and_stay_within_the_trigger() {
        let plan: Plan =
            "layerfuzz plan 1\nranks 2\nreduce op=max type=unsigned_long count=9".parse().unwrap();
        let any_of =
            |tags: &[&str]| Clause::AnyOf(tags.iter().map(|it| it.parse().unwrap()).collect());
        let trigger = layerfuzz_core::Trigger(vec![
            any_of(&["call=reduce", "call=scan"]),
            any_of(&["op=max", "op=min"]),
            any_of(&["type=unsigned_long", "type=offset"]),
            Clause::AtMost(Amount::Bytes, 4000),
        ]);
        let variants = variants_within(&plan, &trigger);
        let lines = Vec::from_iter(variants.iter().map(|it| it.plan.steps[0].to_string()));
        for (call, op, name) in
            itertools::iproduct!(["reduce", "scan"], ["min", "max"], ["offset", "unsigned_long"])
        {
            let is_it = |line: &String| [call, op, name].iter().all(|word| line.contains(word));
            assert!(lines.iter().any(is_it), "{call} {op} {name}");
        }
        assert_eq!(variants.iter().map(|it| it.plan.ranks).dedup().collect_vec(), [2, 3, 4, 5]);
        for Variant { plan, .. } in &variants {
            assert!(trigger.matches(&plan.features(&plan.steps[0], &plan.resolve()[0])), "{plan}");
            assert!(plan.transfers().all(|it| it.flags.is_empty()), "{plan}");
        }
        let narrow = variants_within(&plan, &with_functions_of(&plan, trigger));
        let functions = narrow.iter().filter_map(|it| it.plan.steps[0].function());
        assert_eq!(functions.dedup().collect_vec(), ["MPI_Reduce"]);
    }
}
