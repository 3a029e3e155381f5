//! Generates plans from bytes. Every plan is valid, and stays within its profile.
//!
//! The areas propose steps, and one that breaks a rule is dropped.

mod builder;
mod profile;
#[cfg(test)]
mod properties;
mod within_trigger;

use arbitrary::{Arbitrary, Unstructured};

use self::builder::Builder;
pub use self::builder::Generated;
pub use self::profile::Profile;
pub use self::within_trigger::{variants_within, with_functions_of};
use crate::area::Proposal;
use crate::area::transfer::{draw_call, draw_memory, varied};
use crate::calls::Call;
use crate::case::{Plan, Step, slice};
use crate::model::features::Features;
use crate::model::{Scope, WORLD};
use crate::random::{Breadth, Choices, Focus, Swarm, Switch};
use crate::sibling::Api;

/// Enough bytes for the longest plan.
pub const ENTROPY_BYTES: usize = 4096;
const MOST_PROPOSALS: usize = 24;
const MOST_LARGE_PROPOSALS: usize = 6;
/// Mutants could otherwise grow from one generation to the next.
const MOST_INHERITED_WORK: u64 = 32 << 20;
/// Bugs live where features meet, so in some plans this share of the steps has another focus.
const MIXING: Switch = Switch::step("mixing", 30, Breadth::All);
const MIXED_PERCENT: usize = 35;

impl<'a> Arbitrary<'a> for Plan {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(plan(bytes, &Profile::default(), &[]))
    }
}

/// A plan, which is a mutant of the steps of `parent` if there are any.
pub fn plan(bytes: &mut Unstructured<'_>, profile: &Profile, parent: &[Step]) -> Plan {
    let steps = generate(bytes, profile, parent, &mut |_, _| true).steps;
    Plan { ranks: profile.ranks, settings: profile.settings.clone(), steps }
}

/// As [`plan`], but `is_wanted` sees each valid step and can keep it out.
pub fn generate(
    bytes: &mut Unstructured<'_>,
    profile: &Profile,
    parent: &[Step],
    is_wanted: &mut dyn FnMut(&Step, &Features) -> bool,
) -> Generated {
    let random = &mut Choices(bytes);
    let mut swarm = Swarm::new(random, profile.stage, profile.max_bytes);
    if profile.is_huge {
        swarm.most_bytes = profile.max_bytes;
    }
    let (swarm, own_focus) = (&swarm, *random.pick(&profile.foci));
    let own_work = (swarm.most_bytes.max(8 << 10) * 8).saturating_mul(profile.ranks as u64);
    let most_work = if parent.is_empty() { own_work } else { own_work.max(MOST_INHERITED_WORK) };
    let mut builder = Builder::new(profile, most_work, is_wanted);
    for step in parent {
        let mutant = mutate(&mut proposal(random, swarm, profile, &builder.scope, own_focus), step);
        builder.offer(mutant.unwrap_or_else(|| step.clone()));
    }
    let most = match () {
        () if profile.is_huge => 1,
        () if !parent.is_empty() => 2,
        () if swarm.has_large_messages() => MOST_LARGE_PROPOSALS,
        () => MOST_PROPOSALS,
    };
    // Any other focus first makes something to work on.
    let extra = if own_focus.works_on(&builder.scope.comms[&WORLD], false) { 0 } else { 2 };
    for _ in 0..random.between(1, most) + extra {
        let is_mixed = swarm.has(MIXING) && random.percent(MIXED_PERCENT);
        let focus = if is_mixed { *random.pick(&profile.other_foci) } else { own_focus };
        let proposal = &mut proposal(random, swarm, profile, &builder.scope, focus);
        let step = match profile.api {
            Api::Mpi => Step::propose_upkeep(proposal)
                .or_else(|| repeat_last(proposal, &builder.plan.steps))
                .unwrap_or_else(|| Step::propose_transfer(proposal)),
            Api::Sibling(sibling) => repeat_last(proposal, &builder.plan.steps)
                .unwrap_or_else(|| sibling.propose(proposal)),
        };
        builder.offer(step);
    }
    for step in leftover_check(&builder.plan.steps) {
        builder.offer(step);
    }
    builder.plan
}

fn proposal<'p, 'u, 'a>(
    random: &'p mut Choices<'u, 'a>,
    swarm: &'p Swarm,
    profile: &'p Profile,
    scope: &'p Scope,
    focus: Focus,
) -> Proposal<'p, 'u, 'a> {
    // The newest communicator counts twice, or few would see much use.
    let all = scope.comms.iter().chain(scope.comms.last_key_value());
    let fitting = all.filter(|(id, it)| focus.works_on(it, **id != WORLD));
    let (&comm, communicator) = random.pick_or(fitting, scope.comms.iter().take(1));
    let Profile { capabilities, thresholds, selection, .. } = profile;
    // If no call suits, the step is dropped like any other that is not wanted.
    let call = draw_call(random, swarm, (focus, selection), (communicator, comm != WORLD));
    let call = call.unwrap_or(Call::Barrier);
    Proposal { random, swarm, scope, capabilities, selection, focus, thresholds, comm, call }
}

fn mutate(proposal: &mut Proposal<'_, '_, '_>, step: &Step) -> Option<Step> {
    let old = step.transfer().filter(|_| proposal.random.percent(70))?;
    step.resolve(proposal.scope).ok()?;
    let new = Step::Transfer(varied(proposal, old));
    new.resolve(proposal.scope).is_ok().then_some(new)
}

/// The same call again, with new data, is what finds a stale cache.
fn repeat_last(proposal: &mut Proposal<'_, '_, '_>, steps: &[Step]) -> Option<Step> {
    let random = &mut *proposal.random;
    let last = steps.iter().rev().find_map(Step::transfer).filter(|_| random.percent(12))?;
    Some(Step::Transfer(last.with(|again| {
        (again.seed, again.memory) = (random.seed(), draw_memory(random, proposal.swarm));
        again.buffers.rotate_left(usize::from(random.percent(30)));
    })))
}

/// Steps that make a left-over message fail this plan, and not some later one.
///
/// A call with a request gets a new tag each time, so the next call does not receive its leftovers.
/// The first call on the next communicator does, since context ids and tags start again there. So
/// the call runs first on one new communicator, and then with plain data first on another.
fn leftover_check(steps: &[Step]) -> Vec<Step> {
    let last_suspect = steps.iter().enumerate().rev().find_map(|(index, step)| {
        let transfer = step.transfer().filter(|it| it.comm != WORLD && it.form.has_request())?;
        transfer.may_leave_messages().then_some((index, transfer))
    });
    let Some((index, transfer)) = last_suspect else { return Vec::new() };
    let first = slice(steps, &[index]);
    let creations = &first[..first.len() - 1];
    let plain = Step::Transfer(transfer.with_plain_data());
    [&[Step::RESET], &first[..], &[Step::RESET], creations, &[plain]].concat()
}
