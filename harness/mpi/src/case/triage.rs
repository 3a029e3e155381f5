//! Plans as the cases that triage works on.

use itertools::{Itertools, chain};
use layerfuzz_core::{CampaignKind, Case, CoverageKey, Failure, Features};

use super::coverage_keys::Forced;
use super::{Plan, Step, bucket, shrink};
use crate::area::transfer::data_properties;
use crate::calls::{Call, Form, SendMode};
use crate::model::settings::THREADS;
use crate::model::{Flag, Resolved, Transfer, settings};

impl Case for Plan {
    const CAMPAIGN: CampaignKind = CampaignKind::Mpi;
    const EXTENSION: &'static str = "plan";
    const SHRINK_PASSES: usize = shrink::PASSES.len();

    fn size(&self) -> usize {
        self.steps.len()
    }

    fn shrinks<'a>(
        &'a self,
        pass: usize,
        failure: &'a Failure,
    ) -> Box<dyn Iterator<Item = Self> + 'a> {
        shrink::candidates(self, pass, failure)
    }

    fn leaner(&self) -> Vec<Self> {
        shrink::leaner(self)
    }

    /// Damage can surface later, so every step up to the failing one is a suspect.
    fn suspect_features(&self, failure: &Failure) -> Vec<Features> {
        let last = failure.step.unwrap_or(usize::MAX);
        // The result of a pending call also depends on the later steps that complete it.
        let is_pending =
            matches!(self.steps.get(last), Some(Step::Transfer(it)) if it.has(Flag::Pending));
        let is_suspect = |index: usize, step: &Step| {
            index <= last || (is_pending && matches!(step, Step::Wait(_) | Step::Free(_)))
        };
        let steps = self.steps.iter().zip(self.resolve()).enumerate();
        steps
            .filter(|(index, (step, _))| is_suspect(*index, step))
            .map(|(_, (step, it))| self.features(step, &it).to_text())
            .collect()
    }

    /// A message that one call leaves over makes the next one crash, hang or get wrong data.
    fn likely_causes(&self, failure: &Failure) -> Vec<Self> {
        let Some(step) = failure.step.filter(|_| self.steps.len() > 1) else { return Vec::new() };
        let may_leave_messages = |index: &usize| {
            self.steps
                .get(*index)
                .and_then(Step::transfer)
                .is_some_and(Transfer::may_leave_messages)
        };
        let nearest = [step, step.saturating_sub(1)].into_iter().find(may_leave_messages);
        Vec::from_iter(nearest.map(|index| self.slice(&[index])))
    }

    fn failing_part(&self, failure: &Failure) -> Option<Self> {
        failure.step.map(|step| self.slice(&[step])).filter(|part| !part.steps.is_empty())
    }

    fn without_step(&self, index: usize) -> Option<Self> {
        let steps = [self.steps.get(..index)?, self.steps.get(index + 1..)?].concat();
        let rest = self.with_steps(steps).without_invalid_steps();
        Some(rest).filter(|rest| rest.transfers().next().is_some())
    }

    fn coverage_keys(&self) -> Vec<CoverageKey> {
        let (forced, steps) = (Forced::new(&self.settings), self.steps.iter().zip(self.resolve()));
        let keys =
            |(step, it): (&Step, Resolved)| forced.keys(step, &it, &step.features(&it, self.ranks));
        steps.flat_map(keys).collect()
    }

    fn operations(&self) -> Vec<String> {
        self.steps.iter().filter_map(Step::function).unique().collect()
    }

    fn bucket(&self, failure: &Failure) -> String {
        self.facets(failure).join(" ")
    }

    fn facets(&self, failure: &Failure) -> Vec<String> {
        let Some(index) = failure.step else { return Vec::new() };
        let step = &self.steps[index];
        let tags = step.features(&self.resolve()[index], self.ranks).tags;
        let threads = self.has_threads().then(|| THREADS.to_owned());
        chain!(bucket::facets(step, &tags, &self.settings), threads).collect()
    }

    fn after(&self, history: &[Self]) -> Option<Self> {
        let earlier = history.iter().flat_map(|plan| plan.steps.iter().chain(&[Step::RESET]));
        let steps = earlier.chain(&self.steps).cloned().collect();
        Some(self.with_steps(steps)).filter(|plan| plan.validate().is_ok())
    }

    fn complexity(&self, failure: &Failure) -> usize {
        let Some(index) = failure.step else { return usize::MAX };
        match (&self.steps[index], &self.resolve()[index]) {
            (Step::Transfer(transfer), Resolved { exchange: Some(exchange), comm, .. }) => {
                data_properties(transfer, exchange).count() + 2 * usize::from(comm.is_inter())
            }
            _ => 1,
        }
    }

    fn forces_settings(&self) -> bool {
        self.settings.keys().any(|name| name != THREADS)
    }

    /// A message and a barrier on the same ranks and transport. Either alone could be the bug.
    fn controls(&self) -> Vec<Self> {
        let mut settings = self.settings.clone();
        settings.retain(|name, _| {
            settings::collective(name).is_none() && !settings::is_component(name)
        });
        // On one rank it goes to the sender, who must not block.
        let message = Transfer {
            form: Form::Nonblocking,
            ..Transfer::message(self.ranks - 1, SendMode::Standard)
        };
        let plan = |transfer| Self {
            ranks: self.ranks,
            settings: settings.clone(),
            steps: vec![Step::Transfer(transfer)],
        };
        vec![plan(message), plan(Transfer::new(Call::Barrier))]
    }

    fn timeline(&self) -> Vec<(String, Vec<usize>)> {
        let with_ranks = |(step, resolved): (&Step, Resolved)| {
            let members = &resolved.comm.members;
            let ranks = match step {
                Step::Transfer(send) if send.call.is_message() => {
                    let ends = send.senders(members.len()).chain([send.receiver()]);
                    ends.map(|member| members[member]).collect()
                }
                _ => members.clone(),
            };
            (step.to_string(), ranks)
        };
        self.steps.iter().zip(self.resolve()).map(with_ranks).collect()
    }
}
