//! Builds a plan step by step. It takes only those that are valid, within the profile, and wanted.

use super::Profile;
use crate::case::{Plan, Step};
use crate::model::features::Features;
use crate::model::{Resolved, Scope, SlotSizes, Transfer};

/// Calls on windows and files often hang, and it takes longer to be sure of that in a large one.
const MOST_WORK_AT_TARGET: u64 = 12 << 20;

/// A plan's steps, each with what was worked out about it on the way.
#[derive(Default)]
pub struct Generated {
    pub steps: Vec<Step>,
    pub resolved: Vec<Resolved>,
    pub features: Vec<Features>,
}

impl From<&Plan> for Generated {
    fn from(plan: &Plan) -> Self {
        let resolved = plan.resolve();
        let features =
            plan.steps.iter().zip(&resolved).map(|(step, it)| step.features(it, plan.ranks));
        Self { features: features.collect(), steps: plan.steps.clone(), resolved }
    }
}

pub struct Builder<'a> {
    pub plan: Generated,
    pub scope: Scope,
    slots: SlotSizes,
    profile: &'a Profile,
    most_work: u64,
    is_wanted: &'a mut dyn FnMut(&Step, &Features) -> bool,
}

impl<'a> Builder<'a> {
    pub fn new(
        profile: &'a Profile,
        most_work: u64,
        is_wanted: &'a mut dyn FnMut(&Step, &Features) -> bool,
    ) -> Self {
        let (plan, slots) = Default::default();
        Self { plan, scope: Scope::new(profile.ranks), slots, profile, most_work, is_wanted }
    }

    /// A transfer that may leave messages is followed by one that would receive them.
    pub fn offer(&mut self, step: Step) {
        let Ok(resolved) = step.resolve(&self.scope) else { return };
        let mut grown = self.slots.clone();
        grown.grow(&resolved);
        let has_target = step.transfer().is_some_and(|it| it.call.has_target());
        let most_work = self.most_work.min(if has_target { MOST_WORK_AT_TARGET } else { u64::MAX });
        let is_small_enough = grown.total() <= self.profile.rank_budget
            && resolved.exchange.as_ref().is_none_or(|exchange| exchange.work() <= most_work);
        if !is_small_enough || !self.profile.admits(&step, &resolved) {
            return;
        }
        let features = step.features(&resolved, self.profile.ranks);
        if !(self.is_wanted)(&step, &features) {
            return;
        }
        self.scope.commit(&resolved);
        self.slots = grown;
        let check =
            step.transfer().filter(|it| it.may_leave_messages()).map(Transfer::with_plain_data);
        self.plan.steps.push(step);
        self.plan.resolved.push(resolved);
        self.plan.features.push(features);
        if let Some(check) = check {
            let [send, recv, _] = self.scope.free_slots();
            self.offer(Step::Transfer(Transfer { buffers: [send, recv], ..check }));
        }
    }
}
