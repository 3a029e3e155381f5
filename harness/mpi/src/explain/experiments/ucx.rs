//! Asks whether a fault is in UCX, which MPICH and OpenSHMEM both run on.
//!
//! Two libraries can have the same mistake in a call of their own. So the other library must fail on
//! plain data, which it only hands to UCX, and on the same transports of UCX. That data must arrive
//! once UCX is taken away.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Inference, Layer, Outcome, TargetId};

use super::{Experiment, Investigator, SINGLE_COPY, variants};
use crate::case::Plan;
use crate::model::Settings;
use crate::model::settings::{TRANSPORT, Transport};

pub const UCX: &str = "UCX";

impl Investigator<'_> {
    pub(super) fn try_shared_ucx(&mut self) -> Result<()> {
        let is_forced_onto_it = self.own_settings().values().any(|value| value == "ucx");
        let is_explained = self.found.stack.iter().any(|it| it.implementation == SINGLE_COPY)
            || self.log.0.iter().any(|it| matches!(it.inference, Inference::Shows(_)));
        let is_on_ucx = self.info().runs_on_ucx || is_forced_onto_it;
        if !is_on_ucx || is_explained || !self.has_layer(Layer::Transport) {
            return Ok(());
        }
        let (targets, plain) = (self.testbed.targets(), variants::as_plain_data(self.plan));
        let partners =
            targets.iter().positions(|it| it.runs_on_ucx && it.family != self.info().family);
        for partner in partners.collect_vec() {
            let Some(theirs) = self.first_failing_on(partner, &plain)? else { continue };
            let name = self.testbed.targets()[partner].name.clone();
            let ours = self.first_failing_on(self.target, &plain)?;
            let own_failure = self.latest_failure.take().filter(|_| ours.is_some());
            if ours.is_none() && !self.found.fails_on.contains(&name) {
                continue;
            }
            if !self.fail_on_the_same_transports(
                ours.as_ref().unwrap_or(self.plan),
                partner,
                &theirs,
            )? {
                continue;
            }
            let is_seen_on_both = self.found.fails_on.contains(&name);
            self.log.add(Experiment::PlainDataOverUcx(name), Outcome::Fails, Inference::Nothing);
            let failing = ours.map(|it| (self.target, it)).into_iter().chain([(partner, theirs)]);
            if let Some(swap) = self.passing_swap(&failing.collect_vec())? {
                self.lowest_failure = own_failure;
                self.blame_ucx(swap);
                if !is_seen_on_both {
                    self.found.shared_case =
                        self.failing_on_both(partner, &plain)?.map(|it| it.to_string());
                }
            }
            break;
        }
        Ok(())
    }

    fn first_failing_on(&mut self, target: TargetId, plans: &[Plan]) -> Result<Option<Plan>> {
        for plan in plans {
            if self.outcome_on(target, std::slice::from_ref(plan))? == Outcome::Fails {
                return Ok(Some(plan.clone()));
            }
        }
        Ok(None)
    }

    fn fail_on_the_same_transports(
        &mut self,
        ours: &Plan,
        partner: TargetId,
        theirs: &Plan,
    ) -> Result<bool> {
        for transport in [Transport::NoSingleCopy, Transport::Tcp].map(|it| it.to_string()) {
            let on_it = |plan: &Plan| [plan.with_setting(TRANSPORT, Some(&transport))];
            let outcomes = [self.outcome(&on_it(ours))?, self.outcome_on(partner, &on_it(theirs))?];
            if outcomes.contains(&Outcome::Passes) && outcomes.contains(&Outcome::Fails) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The plainest form of one of the plans that fails on the partner too.
    fn failing_on_both(&mut self, partner: TargetId, plans: &[Plan]) -> Result<Option<Plan>> {
        let once = plans.iter().map(|plan| plan.with_transfers(|it| (it.seed, it.repeat) = (0, 1)));
        for plan in once.chain(plans.iter().cloned()) {
            let alone = std::slice::from_ref(&plan);
            if self.outcome(alone)? == Outcome::Fails
                && self.outcome_on(partner, alone)? == Outcome::Fails
            {
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }

    /// An experiment without UCX in which the data of a failing plan arrives. `None` if there is
    /// none, or if the data is lost in any.
    fn passing_swap(&mut self, failing: &[(TargetId, Plan)]) -> Result<Option<Experiment>> {
        let mut swaps = Vec::new();
        for ((target, plan), (other, info)) in
            failing.iter().cartesian_product(self.testbed.targets().iter().enumerate())
        {
            if !info.runs_on_ucx {
                swaps.push((other, plan.with_settings(Settings::new())));
            } else if let Some(sibling) = info.family.api().sibling().filter(|_| other == *target) {
                let bypass = plan.transfers().next().and_then(|it| sibling.bypassing_ucx(it));
                swaps
                    .extend(bypass.map(|new| (other, plan.with_transfers(|it| *it = new.clone()))));
            }
        }
        let mut passing = None;
        for (target, plan) in swaps {
            let name = self.testbed.targets()[target].name.clone();
            match self.outcome_on(target, &[plan])? {
                Outcome::Passes => passing = passing.or(Some(Experiment::WithoutUcx(name))),
                Outcome::Inconclusive => {}
                Outcome::Fails => {
                    self.log.add(Experiment::WithoutUcx(name), Outcome::Fails, Inference::Nothing);
                    return Ok(None);
                }
            }
        }
        Ok(passing)
    }

    /// Every transport of a library on UCX is one of UCX's, so swapping those has cleared nothing.
    fn blame_ucx(&mut self, swap: Experiment) {
        self.log.withdraw_clearing(Layer::Transport);
        self.log.withdraw_suggestions();
        let (transport, above) =
            self.found.stack.split_last_mut().expect("the transport is the lowest layer");
        transport.implementation = UCX.to_owned();
        let above = above.iter().map(|it| it.layer).collect();
        self.log.add(swap, Outcome::Passes, Inference::Clears(above));
        self.needs_its_transport = true;
    }
}
