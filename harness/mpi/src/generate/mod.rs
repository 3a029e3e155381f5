//! Generates plans from bytes. Every plan is valid, and stays within its profile.
//!
//! Each plan switches on a random subset of features (swarm testing), so that rare combinations
//! get plans to themselves. A proposed step that breaks a rule is dropped.

mod communicators;
mod datatypes;
mod dice;
mod transfers;

use arbitrary::{Arbitrary, Unstructured};
use strum::IntoEnumIterator;

pub use self::dice::Dice;
use self::transfers::Swarm;
use crate::conditions::Conditions;
use crate::model::{Resolved, Scope, SlotSizes};
use crate::plan::{Completion, Flag, Form, Plan, Settings, Step, Transfer, WORLD};

/// Enough bytes for the longest plan.
pub const ENTROPY_BYTES: usize = 4096;
const MAX_PROPOSALS: usize = 24;

/// What a library can do beyond MPI 3.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Abilities {
    pub persistent: bool,
    pub large_count: bool,
    pub blacs: bool,
}

impl Abilities {
    /// What this transfer needs and the library lacks.
    pub fn lack(&self, transfer: &Transfer) -> Option<&'static str> {
        let is_persistent = transfer.form == Form::Persistent && transfer.call.is_collective();
        let needs = [is_persistent, transfer.has(Flag::LargeCount), transfer.form == Form::Blacs];
        self.named()
            .into_iter()
            .zip(needs)
            .find(|((_, has), needs)| *needs && !has)
            .map(|found| found.0.0)
    }

    pub fn named(&self) -> [(&'static str, bool); 3] {
        [
            ("persistent collectives", self.persistent),
            ("large-count calls", self.large_count),
            ("BLACS", self.blacs),
        ]
    }
}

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
    /// Only what nearly every program uses: blocking calls on predefined types, on subsets.
    pub is_basic: bool,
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
            is_basic: false,
        }
    }
}

impl<'a> Arbitrary<'a> for Plan {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(generate(bytes, &Profile::default(), |_, _| true).0)
    }
}

/// `is_wanted` sees each valid step, and can keep it out of the plan.
pub fn generate(
    bytes: &mut Unstructured<'_>,
    profile: &Profile,
    mut is_wanted: impl FnMut(&Step, &Resolved) -> bool,
) -> (Plan, Vec<Resolved>) {
    let dice = &mut Dice(bytes);
    let swarm = Swarm::new(dice, profile);
    let mut plan =
        Plan { ranks: profile.ranks, settings: profile.settings.clone(), steps: Vec::new() };
    let (mut scope, mut slots, mut all_resolved) =
        (Scope::new(profile.ranks), SlotSizes::default(), Vec::new());
    let mut proposals = dice.between(1, if swarm.is_heavy() { 6 } else { MAX_PROPOSALS });
    let mut echo = None;
    while proposals > 0 || echo.is_some() {
        let step = echo.take().unwrap_or_else(|| {
            proposals -= 1;
            propose(dice, &swarm, profile, &scope, &plan)
        });
        let Ok(resolved) = scope.resolve(&step) else { continue };
        let mut grown = slots.clone();
        grown.grow(&step, &resolved);
        let is_small_enough = grown.total() <= profile.rank_budget
            && resolved.exchange.as_ref().is_none_or(|exchange| {
                exchange.largest_block() <= profile.max_bytes
                    && exchange.work() <= swarm.most_work(profile)
            });
        let is_possible = !matches!(&step, Step::Transfer(transfer) if profile.abilities.lack(transfer).is_some());
        if is_small_enough
            && is_possible
            && profile.conditions.broken_by(&step, &resolved).is_none()
            && is_wanted(&step, &resolved)
        {
            scope.commit(&step, &resolved);
            slots = grown;
            if let Step::Transfer(transfer) = &step
                && transfer.has_empty_block()
            {
                let buffers = scope.free_slots()[..2].try_into().expect("two were taken");
                echo = Some(Step::Transfer(Transfer { buffers, ..transfer.echo() }));
            }
            plan.steps.push(step);
            all_resolved.push(resolved);
        }
    }
    (plan, all_resolved)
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
