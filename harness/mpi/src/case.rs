//! Plans as the cases that triage works on.

use itertools::Itertools;
use layerfuzz_core::{CampaignKind, Case, CoverageKey, Failure, Features};

use crate::model::{self, Resolved};
use crate::plan::{Call, Flag, Form, Plan, SendMode, Step, Transfer, settings};
use crate::{features, guide, lower, shrink};

impl Plan {
    pub(crate) fn resolve(&self) -> Vec<Resolved> {
        model::validate(self).expect("plans are valid by construction")
    }
}

impl Transfer {
    /// The function that a reader would blame.
    pub fn function(&self) -> String {
        match (self.form, self.call, self.mode) {
            (Form::Blacs, ..) => lower::blacs_routine(self, true),
            (Form::Messages, ..) => "MPI_Isend".to_owned(),
            (form, Call::Send, mode) if mode != SendMode::Standard => form.function(mode.verb()),
            (form, call, _) => call.function(form),
        }
    }
}

impl Step {
    pub fn function(&self) -> Option<String> {
        match self {
            Self::Create(create) => Some(create.method.function().to_owned()),
            Self::Transfer(transfer) => Some(transfer.function()),
            Self::Finalize => Some("MPI_Finalize".to_owned()),
            Self::Free(_) => Some("MPI_Comm_free".to_owned()),
            Self::Wait(completion) => Some(completion.function().to_owned()),
            Self::Reset => None,
        }
    }
}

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
            .map(|(_, (step, it))| features::under(&self.settings, step, &it, self.ranks))
            .collect()
    }

    fn coverage_keys(&self) -> Vec<CoverageKey> {
        let steps = self.steps.iter().zip(self.resolve());
        steps.flat_map(|(step, resolved)| guide::step_marks(self, step, &resolved)).collect()
    }

    fn operations(&self) -> Vec<String> {
        self.steps.iter().filter_map(Step::function).unique().collect()
    }

    fn bucket(&self, failure: &Failure) -> String {
        failure.step.and_then(|step| self.steps[step].function()).unwrap_or_default()
    }

    fn after(&self, history: &[Self]) -> Option<Self> {
        let earlier = history.iter().flat_map(|plan| plan.steps.iter().chain(&[Step::Reset]));
        let steps = earlier.chain(&self.steps).cloned().collect();
        Some(Self { steps, ..self.clone() }).filter(|plan| model::validate(plan).is_ok())
    }

    fn complexity(&self, failure: &Failure) -> usize {
        let Some(index) = failure.step else { return usize::MAX };
        match (&self.steps[index], &self.resolve()[index]) {
            (Step::Transfer(transfer), Resolved { exchange: Some(exchange), comm, .. }) => {
                features::data(transfer, exchange).count() + 2 * usize::from(comm.is_inter())
            }
            _ => 1,
        }
    }

    fn forces_settings(&self) -> bool {
        !self.settings.is_empty()
    }

    /// A message and a barrier on the same ranks and transport. Either alone could be the bug.
    fn controls(&self) -> Vec<Self> {
        let mut settings = self.settings.clone();
        settings
            .retain(|name, _| settings::subject(name).is_none() && !settings::is_component(name));
        // On one rank it goes to the sender, who must not block.
        let message =
            Transfer { to: self.ranks - 1, form: Form::Nonblocking, ..Transfer::new(Call::Send) };
        let plan = |transfer| Self {
            ranks: self.ranks,
            settings: settings.clone(),
            steps: vec![Step::Transfer(transfer)],
        };
        vec![plan(message), plan(Transfer::new(Call::Barrier))]
    }

    fn timeline(&self) -> Vec<(String, Vec<usize>)> {
        let taking_part = |(step, resolved): (&Step, Resolved)| {
            let members = &resolved.comm.members;
            let ranks = match step {
                Step::Transfer(send) if send.call == Call::Send => {
                    vec![members[send.root], members[send.to]]
                }
                _ => members.clone(),
            };
            (step.to_string(), ranks)
        };
        self.steps.iter().zip(self.resolve()).map(taking_part).collect()
    }
}
