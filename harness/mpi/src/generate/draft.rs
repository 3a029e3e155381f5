//! A plan in the making. It takes only the steps that are valid, within the profile, and wanted.

use super::Profile;
use crate::model::{Resolved, Scope, SlotSizes};
use crate::plan::{Plan, Step, Transfer};

type IsWanted<'a> = &'a mut dyn FnMut(&Step, &Resolved) -> bool;

pub struct Draft<'a> {
    pub plan: Plan,
    pub resolved: Vec<Resolved>,
    pub scope: Scope,
    slots: SlotSizes,
    profile: &'a Profile,
    most_work: u64,
    is_wanted: IsWanted<'a>,
}

impl<'a> Draft<'a> {
    pub fn new(profile: &'a Profile, most_work: u64, is_wanted: IsWanted<'a>) -> Self {
        let Profile { ranks, settings, .. } = profile;
        Self {
            plan: Plan { ranks: *ranks, settings: settings.clone(), steps: Vec::new() },
            resolved: Vec::new(),
            scope: Scope::new(*ranks),
            slots: SlotSizes::default(),
            profile,
            most_work,
            is_wanted,
        }
    }

    /// A transfer with an empty block is followed by its [`Transfer::echo`].
    pub fn offer(&mut self, step: Step) {
        let Ok(resolved) = self.scope.resolve(&step) else { return };
        let (profile, mut grown) = (self.profile, self.slots.clone());
        grown.grow(&step, &resolved);
        let is_small_enough = grown.total() <= profile.rank_budget
            && resolved.exchange.as_ref().is_none_or(|exchange| {
                exchange.largest_block() <= profile.max_bytes && exchange.work() <= self.most_work
            });
        let transfer = if let Step::Transfer(transfer) = &step { Some(transfer) } else { None };
        if !is_small_enough
            || transfer.is_some_and(|transfer| profile.abilities.lack(transfer).is_some())
            || profile.conditions.broken_by(&step, &resolved).is_some()
            || !(self.is_wanted)(&step, &resolved)
        {
            return;
        }
        self.scope.commit(&step, &resolved);
        self.slots = grown;
        let echo = transfer.filter(|transfer| transfer.has_empty_block()).map(Transfer::echo);
        self.plan.steps.push(step);
        self.resolved.push(resolved);
        if let Some(echo) = echo {
            let buffers = self.scope.free_slots()[..2].try_into().expect("two were taken");
            self.offer(Step::Transfer(Transfer { buffers, ..echo }));
        }
    }
}
