//! Generates plans from bytes. Every plan is valid, and stays within its profile.
//!
//! Each plan switches on a random subset of features (swarm testing), so that rare combinations
//! get plans to themselves. A proposed step that breaks a rule is dropped.

mod communicators;
mod datatypes;
mod dice;
mod draft;
mod transfers;
mod variation;

use arbitrary::{Arbitrary, Unstructured};
use strum::IntoEnumIterator;

pub use self::dice::Dice;
use self::draft::Draft;
use self::transfers::Swarm;
use crate::conditions::Conditions;
use crate::model::{Resolved, Scope};
use crate::plan::{Completion, Form, Plan, Settings, Step, WORLD};
use crate::shrink::keeping;
use crate::stack::{Abilities, Stack, Tuning};

/// Enough bytes for the longest plan.
pub const ENTROPY_BYTES: usize = 4096;
const MAX_PROPOSALS: usize = 24;
/// Variations could otherwise grow from one generation to the next.
const MOST_INHERITED_WORK: u64 = 32 << 20;

/// The pool that a plan is made for.
#[derive(Clone, Debug)]
pub struct Profile {
    pub ranks: usize,
    pub settings: Settings,
    pub conditions: Conditions,
    pub abilities: Abilities,
    /// The most bytes in one message, and in all of a rank's buffers.
    pub max_bytes: u64,
    pub rank_budget: u64,
    /// Sizes at which the library switches protocol or algorithm.
    pub limits: Vec<u64>,
    pub stage: Stage,
}

/// Bugs in everyday calls matter most, and a library may have more bugs than a run has time to
/// triage. So a run widens what it generates in stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// What nearly every program uses: blocking calls on predefined types, on subsets.
    Basic,
    /// Also derived types, user operators, non-blocking calls and BLACS.
    Common,
    All,
}

impl Stage {
    /// The stage of a stack that has run this many plans.
    pub fn after(plans: u64) -> Self {
        match plans {
            ..1000 => Self::Basic,
            1000..2200 => Self::Common,
            2200.. => Self::All,
        }
    }

    pub fn next(self) -> Self {
        if self == Self::Basic { Self::Common } else { Self::All }
    }
}

impl Profile {
    /// All that ranks of `stack` can run under these settings.
    pub fn of(stack: &Stack, ranks: usize, settings: Settings) -> Self {
        Self {
            ranks,
            conditions: stack.conditions(&settings),
            abilities: stack.abilities,
            max_bytes: stack.options.max_bytes.min(Tuning::largest_message(&settings)),
            rank_budget: stack.options.rank_budget(),
            limits: stack.tuning.limits(&settings),
            settings,
            stage: Stage::All,
        }
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            ranks: 5,
            settings: Settings::new(),
            conditions: Conditions::default(),
            abilities: Abilities { persistent: true, large_count: true, blacs: true },
            max_bytes: 1 << 20,
            rank_budget: 16 << 20,
            limits: Vec::new(),
            stage: Stage::All,
        }
    }
}

impl<'a> Arbitrary<'a> for Plan {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(generate(bytes, &Profile::default(), &[], |_, _| true).0)
    }
}

/// A plan, which is a variation on the steps of a `parent` if there are any. `is_wanted` sees each
/// valid step, and can keep it out of the plan.
pub fn generate(
    bytes: &mut Unstructured<'_>,
    profile: &Profile,
    parent: &[Step],
    mut is_wanted: impl FnMut(&Step, &Resolved) -> bool,
) -> (Plan, Vec<Resolved>) {
    let dice = &mut Dice(bytes);
    let swarm = Swarm::new(dice, profile);
    let inherited_work = if parent.is_empty() { 0 } else { MOST_INHERITED_WORK };
    let most_work = swarm.most_work(profile).max(inherited_work);
    let mut draft = Draft::new(profile, most_work, &mut is_wanted);
    for step in parent {
        let varied = vary(dice, &swarm, profile, &draft.scope, step);
        draft.offer(varied.unwrap_or_else(|| step.clone()));
    }
    let most = if swarm.is_heavy() { 6 } else { MAX_PROPOSALS };
    for _ in 0..dice.between(1, if parent.is_empty() { most } else { 2 }) {
        draft.offer(propose(dice, &swarm, profile, &draft.scope, &draft.plan));
    }
    if let Some(steps) = stray_trap(&draft) {
        draft = Draft::new(profile, most_work, &mut is_wanted);
        steps.into_iter().for_each(|step| draft.offer(step));
    }
    (draft.plan, draft.resolved)
}

/// A call with a request has a tag of its own, so a message that it wrongly leaves behind meets no
/// echo. It meets the first call on the next communicator, perhaps many plans later. So a step with
/// an empty datatype, the usual cause, gets a plan to itself that ends with that call.
fn stray_trap(draft: &Draft<'_>) -> Option<Vec<Step>> {
    let mut steps = draft.plan.steps.iter().zip(&draft.resolved).enumerate();
    let (index, transfer) = steps.find_map(|(index, (step, resolved))| {
        let Step::Transfer(transfer) = step else { return None };
        let datatypes = &resolved.exchange.as_ref()?.datatypes;
        let may_stray = transfer.comm != WORLD
            && matches!(transfer.form, Form::Nonblocking | Form::Persistent)
            && datatypes.iter().any(|(_, shape)| shape.is_empty());
        may_stray.then_some((index, transfer))
    })?;
    let first = keeping(&draft.plan, &[index]).steps;
    let again = first[..first.len() - 1].iter().cloned().chain([Step::Transfer(transfer.echo())]);
    Some(first.iter().cloned().chain([Step::Reset]).chain(again).collect())
}

fn vary(
    dice: &mut Dice<'_, '_>,
    swarm: &Swarm,
    profile: &Profile,
    scope: &Scope,
    step: &Step,
) -> Option<Step> {
    let (Step::Transfer(old), true) = (step, dice.percent(70)) else { return None };
    let comm = scope.resolve(step).ok()?.comm;
    let new = Step::Transfer(variation::varied(dice, swarm, profile, old, &comm));
    scope.resolve(&new).is_ok().then_some(new)
}

fn propose(
    dice: &mut Dice<'_, '_>,
    swarm: &Swarm,
    profile: &Profile,
    scope: &Scope,
    plan: &Plan,
) -> Step {
    let comms = scope.comms.len();
    if !swarm.methods.is_empty() && dice.percent(if comms == 1 { 70 } else { 18 }) {
        return Step::Create(communicators::create(dice, swarm, scope));
    }
    if comms > 1 && dice.percent(4) {
        return Step::Free(dice.pick(scope.comms.keys().copied().filter(|id| *id != WORLD)));
    }
    if !scope.pending.is_empty() && dice.percent(20) {
        return Step::Wait(dice.pick(Completion::iter()));
    }
    // The same call again, with new data, is what finds a stale cache.
    if let Some(last) = plan.transfers().last().filter(|_| dice.percent(12)) {
        let (seed, memory, turn) = (dice.seed(), swarm.memory(dice), dice.percent(30));
        return Step::Transfer(last.with(|again| {
            (again.seed, again.memory) = (seed, memory);
            again.buffers.rotate_left(usize::from(turn));
        }));
    }
    Step::Transfer(transfers::transfer(dice, swarm, profile, scope))
}
