//! The pipeline for one failure: recognise, confirm, reduce, control, investigate, group, locate,
//! reproduce and save.
//!
//! Recognising a repeat is far cheaper than the other stages, so it is tried again between them.

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Campaign, Case, Investigation, Layer, Outcome, Start, TargetId, Trigger};

use super::judge::{fails_on_both, is_avoided_on_both, recurs_on_both};
use super::queue::{Job, Origin};
use crate::budget::Budget;
use crate::diagnose::attribute::attribute;
use crate::diagnose::confirm::{Failing, confirm, measure, recurs};
use crate::diagnose::control::{self, control_failure};
use crate::diagnose::minimize::{Action, StopReason};
use crate::diagnose::reduce::{Reduced, reduce};
use crate::report::comparison::Change;
use crate::report::finding::{Finding, Found, Size, StandAlone, TimelineStep};
use crate::report::signature::Signature;
use crate::store::folder::Store;
use crate::target_names::tool_of;

/// The least and the most time for experiments. The least is granted even past the end of a run,
/// because a finding without a layer is of little use.
const INVESTIGATION: [Duration; 2] = [Duration::from_secs(4), Duration::from_secs(40)];

/// If measuring a case took this long past the end of a run, its experiments would take minutes.
const MOST_OVERRUN: Duration = Duration::from_secs(10);

/// A case without a reproducer must fail again within this many runs, after the last control.
const MIN_FINAL_TRIES: usize = 5;

/// The result of triaging one failure. An id names a finding, or for a repeat also a known entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Triaged {
    New(String),
    /// Another minimal case of this finding.
    Joined(String),
    Repeat(String),
    Unreproduced,
    /// In a comparison, the other version fails the case too.
    OnBoth,
    /// A signal or the deadline ended triage. The best case so far was saved as untriaged.
    Interrupted,
    /// The target failed its control, for this reason. The case was saved as untriaged.
    ControlFailed(String),
}

impl Triaged {
    pub fn id(&self) -> Option<&String> {
        match self {
            Self::New(id) | Self::Joined(id) | Self::Repeat(id) => Some(id),
            Self::Unreproduced | Self::OnBoth | Self::Interrupted | Self::ControlFailed(_) => None,
        }
    }
}

pub(crate) struct Pipeline<'a, K: Campaign> {
    pub campaign: &'a mut K,
    pub store: &'a mut Store,
    pub target: TargetId,
    /// What is left of the run.
    pub budget: &'a Budget,
    /// The most that confirming and reducing may take.
    pub search_time: Duration,
    /// When the invocation began.
    pub started: Instant,
}

impl<K: Campaign> Pipeline<'_, K> {
    pub fn run(&mut self, Job { suspect, origin }: &Job<K::Case>) -> Result<Triaged> {
        let name = self.target_name();
        let searching = self.budget.within(self.search_time);
        let is_new =
            origin.is_explored() && self.store.report.recognise(&name, &suspect.into()).is_none();
        if is_new && fails_on_both(self.campaign, self.target, &suspect.into())? {
            return self.store.add_on_both(&suspect.into()).map(|()| Triaged::OnBoth);
        }
        let store = &*self.store;
        let explain = |failing: &Failing<K::Case>| match origin {
            Origin::Unfinished(_) => None,
            _ => store.report.recognise(&name, failing),
        };

        if let Some(id) = explain(&suspect.into()) {
            return Ok(Triaged::Repeat(id));
        }
        let Some(confirmed) = confirm(self.campaign, suspect, &searching)? else {
            return self.set_aside(&suspect.into(), self.budget.is_spent());
        };
        let by_stack = || {
            store.report.recognise_stack(&name, &confirmed.failing).filter(|_| origin.is_explored())
        };
        if let Some(id) = explain(&confirmed.failing).or_else(by_stack) {
            return Ok(Triaged::Repeat(id));
        }
        let is_delayed = confirmed.flaky || confirmed.failing.case.size() != suspect.case.size();
        if origin.is_explored()
            && is_delayed
            && recurs_on_both(self.campaign, self.target, &confirmed)?
        {
            return self.store.add_on_both(&confirmed.failing).map(|()| Triaged::OnBoth);
        }

        let mut original = confirmed.failing.case.size().max(suspect.case.size());
        if let Origin::OtherTarget(id) | Origin::Unfinished(id) = origin {
            original = store.report.finding(id).map_or(original, |first| first.size.original);
        }
        let filter = |candidate: &Failing<K::Case>| match explain(candidate) {
            None => Action::Run,
            Some(_) if *origin == Origin::StaleBucket => Action::Skip,
            Some(_) => Action::StopIfFailing,
        };
        let mut reduced = reduce(self.campaign, self.target, confirmed, &searching, &filter)?;
        if let Some(id) = explain(&reduced.failing) {
            return Ok(Triaged::Repeat(id));
        }
        if is_avoided_on_both(self.campaign, self.target, &reduced.failing, reduced.rate.repeats())?
        {
            return self.store.add_on_both(&reduced.failing).map(|()| Triaged::OnBoth);
        }
        // A first finding is worth any wait, since the exit status depends on it.
        let is_too_slow = self.budget.overrun() > MOST_OVERRUN && store.report.open_findings() > 0;
        if self.budget.is_interrupted() || is_too_slow {
            return self.set_aside(&reduced.failing, true);
        }

        let repeats = reduced.rate.repeats();
        if let Some(triaged) = self.control(&reduced.failing, repeats)? {
            return Ok(triaged);
        }

        let mut investigation = self.investigate(&reduced.failing, repeats)?;
        let mut first_signature = None;
        if let Some(shared) = self.with_shared_case(&reduced, &investigation)? {
            // It lets the search steer around the way in which it met the fault.
            first_signature = Some(signature(&reduced.failing, investigation.trigger));
            investigation = self.investigate(&shared.failing, shared.rate.repeats())?;
            reduced = shared;
        }
        let case = &reduced.failing.case;
        self.drop_broken_targets(&mut investigation, case)?;
        investigation.evidence.extend(case.controls().first().map(|_| control::evidence()));
        let mut finding = self.describe(&reduced, investigation, original);
        finding.signatures.extend(first_signature);
        let same = match origin {
            Origin::Unfinished(id) => Some(id.clone()),
            Origin::StaleBucket => self.shrinks_into(&reduced.failing, &finding)?,
            Origin::Explored | Origin::StaleFamily | Origin::OtherTarget(_) => None,
        };
        self.save(finding, &reduced.failing, same)
    }

    fn investigate(&mut self, it: &Failing<K::Case>, repeats: usize) -> Result<Investigation> {
        let time = self.budget.left().clamp(INVESTIGATION[0], INVESTIGATION[1]);
        self.campaign.investigate(
            self.target,
            &it.case,
            &it.failure,
            repeats,
            Instant::now() + time,
        )
    }

    /// `None` if the investigation has no shared case, or that does not fail in fresh processes.
    fn with_shared_case(
        &mut self,
        reduced: &Reduced<K::Case>,
        found: &Investigation,
    ) -> Result<Option<Reduced<K::Case>>> {
        let Some(text) = &found.shared_case else { return Ok(None) };
        let mut failing = Failing { case: text.parse()?, failure: reduced.failing.failure.clone() };
        let tries = reduced.rate.repeats();
        let Some(failure) = recurs(self.campaign, self.target, &failing, Start::Fresh, tries)?
        else {
            return Ok(None);
        };
        failing.failure = failure;
        let rate = measure(self.campaign, self.target, &mut failing, false, self.budget)?;
        Ok(Some(Reduced { failing, rate, stop_reason: reduced.stop_reason }))
    }

    fn target_name(&self) -> String {
        self.campaign.targets()[self.target].name.clone()
    }

    /// Runs the control. If that fails, saves the failure as untriaged and returns the result.
    fn control(&mut self, failing: &Failing<K::Case>, runs: usize) -> Result<Option<Triaged>> {
        let Some(reason) = control_failure(self.campaign, self.target, &failing.case, runs)? else {
            return Ok(None);
        };
        self.store.add_untriaged(&self.target_name(), failing)?;
        Ok(Some(Triaged::ControlFailed(reason)))
    }

    /// Removes from `fails_on` the other tools that fail the control too.
    fn drop_broken_targets(&mut self, found: &mut Investigation, case: &K::Case) -> Result<()> {
        let own = self.target_name();
        let others = found.fails_on.iter().filter(|name| tool_of(name).0 != tool_of(&own).0);
        for name in Vec::from_iter(others.unique_by(|name| tool_of(name).0).cloned()) {
            if let Some(id) = self.campaign.targets().iter().position(|target| target.name == name)
                && control_failure(self.campaign, id, case, 1)?.is_some()
            {
                found.fails_on.retain(|other| tool_of(other).0 != tool_of(&name).0);
                found.targets_agree_against_model = false;
            }
        }
        Ok(())
    }

    fn set_aside(&mut self, failing: &Failing<K::Case>, cut_short: bool) -> Result<Triaged> {
        let name = self.target_name();
        match cut_short {
            true => self.store.add_untriaged(&name, failing).map(|()| Triaged::Interrupted),
            false => self.store.add_unreproduced(&name, failing).map(|()| Triaged::Unreproduced),
        }
    }

    fn describe(
        &self,
        reduced: &Reduced<K::Case>,
        found: Investigation,
        original: usize,
    ) -> Finding {
        let Failing { case, failure } = &reduced.failing;
        let name = self.target_name();
        let mut attribution = attribute(&found, reduced.rate.is_flaky());
        if reduced.stop_reason == StopReason::OutOfTime {
            attribution.allow_for_other_faults();
        }
        let layer = attribution.layer;
        let culprit = found.stack.iter().find(|level| level.layer == layer);
        let implementation = culprit.map_or(&name, |level| &level.implementation).clone();
        let mut fails_on = vec![name.clone()];
        fails_on.extend(found.fails_on.into_iter().filter(|other| *other != name));
        let shares_culprit = |other: &String| {
            let id = self.campaign.targets().iter().position(|target| target.name == *other);
            let stack = id.map(|id| self.campaign.stack(id)).unwrap_or_default();
            stack
                .iter()
                .any(|level| (level.layer, &level.implementation) == (layer, &implementation))
        };
        let attributed =
            |other: &&String| **other == name || layer == Layer::Unknown || shares_culprit(other);
        let invocation = self.store.report.invocations.last().map(|latest| latest.id.clone());
        let timeline = case.timeline().into_iter();
        Finding {
            id: String::new(),
            cause: String::new(),
            campaign: K::Case::CAMPAIGN,
            title: found.title,
            plain_title: None,
            inputs: Vec::new(),
            symptom: failure.symptom,
            layer,
            component: culprit.map(|level| level.component.clone()).unwrap_or_default(),
            confidence: attribution.confidence,
            attributed_on: fails_on.iter().filter(attributed).cloned().collect(),
            fails_on,
            passes_on: found.passes_on,
            related: Vec::new(),
            operations: if found.operations.is_empty() {
                case.operations()
            } else {
                found.operations
            },
            size: Size { original, minimized: case.size() },
            reproduces: reduced.rate,
            case: format!("case.{}", K::Case::EXTENSION),
            reproducer: None,
            ranks: None,
            env: Default::default(),
            evidence: found.evidence,
            conclusion: attribution.conclusion,
            implementation,
            no_longer_reproduces_on: Vec::new(),
            default_settings: found.default_settings,
            targets_agree_against_model: found.targets_agree_against_model,
            fully_minimized: reduced.stop_reason == StopReason::Minimal,
            accepted: None,
            change: self.campaign.counterpart(self.target).map(|_| Change::Unjudged),
            change_reason: None,
            repeats: 0,
            found: Found {
                invocation: invocation.unwrap_or_default(),
                seconds: self.started.elapsed().as_secs_f64(),
            },
            stack: found.stack,
            explanation: found.explanation,
            failure: failure.clone(),
            case_text: case.to_string(),
            timeline: timeline.map(|(text, ranks)| TimelineStep { text, ranks }).collect(),
            stand_alone: StandAlone::default(),
            signatures: vec![signature(&reduced.failing, found.trigger)],
        }
    }

    /// Looks for a finding in the same component that one more shrink step leads to. If there is
    /// one, this is the same fault, and that finding's trigger was too narrow.
    fn shrinks_into(&mut self, it: &Failing<K::Case>, new: &Finding) -> Result<Option<String>> {
        let name = self.target_name();
        let passes = 0..K::Case::SHRINK_PASSES;
        for case in passes.flat_map(|pass| it.case.shrinks(pass, &it.failure)) {
            let candidate = Failing { case, failure: it.failure.clone() };
            let id = self.store.report.recognise(&name, &candidate);
            if let Some(old) = id.and_then(|id| self.store.report.finding(&id))
                && old.is_in_same_code(new)
                && (old.component == new.component || new.component.is_empty())
                && let verdict = self.campaign.run(self.target, &candidate.case, Start::Warm)?
                && verdict.failure().is_some_and(|failure| it.failure.is_like(failure))
            {
                return Ok(Some(old.id.clone()));
            }
        }
        Ok(None)
    }

    /// Saves the finding, or joins it to an earlier one of the same fault.
    fn save(
        &mut self,
        mut finding: Finding,
        failing: &Failing<K::Case>,
        same: Option<String>,
    ) -> Result<Triaged> {
        let is_same = |old: &&mut Finding| match &same {
            Some(id) => old.id == *id,
            None => old.is_same_fault(&finding),
        };
        let triaged = match self.store.report.findings.iter_mut().find(is_same) {
            Some(old) if !finding.improves_on(old) => {
                old.absorb(&finding);
                old.no_longer_reproduces_on.retain(|target| !finding.fails_on.contains(target));
                return Ok(Triaged::Joined(old.id.clone()));
            }
            Some(old) => Triaged::Joined(old.id.clone()),
            None => Triaged::New(finding.new_id(|id| self.store.report.finding(id).is_some())),
        };
        let (Failing { case, failure }, repeats) = (failing, finding.reproduces.repeats());
        let explanation = &mut finding.explanation;
        self.campaign.locate(self.target, case, failure, finding.layer, repeats, explanation)?;
        self.reproduce(&mut finding, failing);
        // The target may have broken down during the experiments, or have recovered since.
        if let Some(triaged) = self.control(failing, 1)? {
            return Ok(triaged);
        }
        let tries = finding.reproduces.repeats().max(MIN_FINAL_TRIES);
        if finding.reproducer.is_none()
            && recurs(self.campaign, self.target, failing, Start::Patient, tries)?.is_none()
        {
            return self.set_aside(failing, false);
        }
        finding.rename(triaged.id().cloned().unwrap_or_default());
        self.store.put(finding)?;
        Ok(triaged)
    }

    /// Adds the stand-alone program. The finding is kept even if none can be made.
    fn reproduce(&mut self, finding: &mut Finding, it: &Failing<K::Case>) {
        let (layer, healthy) = (finding.layer, &finding.passes_on);
        let made = self.campaign.reproducer(self.target, &it.case, &it.failure, layer, healthy);
        let made = match made {
            Ok(made) => made,
            Err(error) => return finding.stand_alone.error = Some(format!("{error:#}")),
        };
        let proven = made.checked.contains(&(self.target_name(), Outcome::Fails));
        finding.reproducer = proven.then(|| made.file_name.clone());
        (finding.ranks, finding.env) = (made.ranks, made.env);
        finding.stand_alone = StandAlone {
            file: Some(made.file_name),
            lines: made.source.lines().count(),
            commands: made.commands,
            checked: made.checked.into_iter().collect(),
            source: Some(made.source),
            output: made.output.filter(|_| proven),
            error: None,
        };
    }
}

fn signature<C: Case>(failing: &Failing<C>, trigger: Trigger) -> Signature {
    let (symptom, case_text) = (failing.failure.symptom, failing.case.to_string());
    Signature { symptom, trigger, places: failing.places(), case_text }
}
