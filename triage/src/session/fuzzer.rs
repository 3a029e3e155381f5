//! A fuzzer: one campaign with its queue of failures. The trait hides the type of the cases, so
//! that a session can hold both campaigns.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use layerfuzz_core::{
    Avoid, Campaign, CampaignKind, Case, Recording, Round, Start, Suspect, Tally, Target, TargetId,
    Verdict,
};

use super::judge::{fails_on_both, judge};
use super::pipeline::{Pipeline, Triaged};
use super::queue::{Job, Origin, Queue, key};
use super::recorded::Triage;
use super::whole_trigger::{Fault, Trial, try_whole_trigger};
use crate::budget::Budget;
use crate::diagnose::confirm::run_fresh;
use crate::diagnose::control::control_failure;
use crate::report::schema::TargetStats;
use crate::store::corpus::Pruned;
use crate::store::folder::Store;

/// In a comparison, this many failures of a round are tried on the other version at once, so that
/// the next round steers around them. The rest are tried when their turn comes.
const CHECKED_AT_ONCE: usize = 2;

pub trait Fuzzer {
    fn kind(&self) -> CampaignKind;
    fn targets(&self) -> &[Target];
    fn left_out(&self) -> Vec<String>;

    /// Describes a likely typo in a case, such as a setting that none of the targets has.
    fn typo_in(&self, text: &str) -> Result<Option<String>>;

    /// Runs a case in fresh processes until it does not pass, `tries` times at most. A failure
    /// counts only if the control then passes.
    fn replay(&mut self, text: &str, target: TargetId, tries: usize) -> Result<Verdict>;

    /// As [`Self::replay`], and if the case passes, tries others that match the fault's triggers.
    fn try_fault(&mut self, fault: &Fault, target: TargetId) -> Result<Trial>;

    /// What the target printed in the latest replay, if that is kept for a pass too.
    fn output(&self) -> Option<String>;

    /// Stores a recording and its cases, runs those on every target, and triages what fails.
    fn submit_recording(
        &mut self,
        store: &mut Store,
        recording: Recording,
        texts: &[String],
        triage: &mut Triage<'_>,
    ) -> Result<()>;

    /// Replays a case on every target, and queues its failures.
    fn submit(&mut self, store: &mut Store, text: &str, tries: usize) -> Result<Vec<Verdict>>;

    /// Replays the cases of known entries, and with `findings_too` those of findings, and records
    /// which still fail. In a comparison, it judges the findings on both versions.
    fn recheck(&mut self, store: &mut Store, findings_too: bool, budget: &Budget) -> Result<()>;

    /// Loads the folder's corpus.
    fn resume(&mut self, store: &Store) -> Result<()>;

    fn prune(&mut self, store: &Store) -> Result<Pruned>;

    /// Runs one round and queues its failures. Says how many cases it generated.
    fn explore(&mut self, store: &mut Store, deadline: Instant, cases: u64) -> Result<u64>;

    /// How many jobs and buckets wait for triage. A stale bucket is one whose latest failures gave
    /// no new finding.
    fn waiting(&self, include_stale: bool) -> usize;

    /// Takes the most promising failure through the pipeline, and saves the report. `None` if there
    /// is none, or if it was put back for later.
    fn triage_next(
        &mut self,
        store: &mut Store,
        limits: &TriageLimits<'_>,
    ) -> Result<Option<Triaged>>;

    /// The targets that failed a control and still do, each with its reason.
    fn broken_targets(&mut self) -> Result<Vec<String>>;

    fn suspend(&mut self) -> Result<()>;

    /// Adds its coverage to the report, and saves the failures that still wait as untriaged.
    fn close(&mut self, store: &mut Store) -> Result<()>;
}

/// The limits on triaging one failure.
pub struct TriageLimits<'a> {
    pub(crate) budget: &'a Budget,
    /// The most time for confirming and reducing.
    pub(crate) search_time: Duration,
    /// When the invocation began.
    pub(crate) started: Instant,
    pub(crate) include_stale: bool,
}

pub fn fuzzer<K: Campaign + 'static>(campaign: K) -> Box<dyn Fuzzer> {
    // In a comparison, what got worse matters more than what was fixed.
    let is_old = |target| campaign.counterpart(target).is_some_and(|it| it.is_newer);
    let requested =
        campaign.targets().iter().enumerate().filter(|(id, it)| it.requested && !is_old(*id));
    let queue = Queue::new(requested.map(|(id, _)| id).collect());
    Box::new(CampaignFuzzer { campaign, queue, failed_controls: BTreeMap::new(), output: None })
}

pub(super) struct CampaignFuzzer<K: Campaign> {
    pub campaign: K,
    pub queue: Queue<K::Case>,
    /// For each target, the latest case whose control did not pass.
    failed_controls: BTreeMap<TargetId, K::Case>,
    /// Of the latest replay, and not of its control.
    output: Option<String>,
}

impl<K: Campaign> Fuzzer for CampaignFuzzer<K> {
    fn kind(&self) -> CampaignKind {
        K::Case::CAMPAIGN
    }

    fn targets(&self) -> &[Target] {
        self.campaign.targets()
    }

    fn left_out(&self) -> Vec<String> {
        self.campaign.left_out()
    }

    fn typo_in(&self, text: &str) -> Result<Option<String>> {
        Ok(self.campaign.typo_in(&text.parse()?))
    }

    fn replay(&mut self, text: &str, target: TargetId, tries: usize) -> Result<Verdict> {
        let case = self.campaign.with_forced_settings(text.parse()?);
        let verdict = run_fresh(&mut self.campaign, target, &case, tries)?;
        self.output = self.campaign.output();
        self.controlled(verdict, target, case)
    }

    fn submit(&mut self, store: &mut Store, text: &str, tries: usize) -> Result<Vec<Verdict>> {
        let case = self.campaign.with_forced_settings(text.parse()?);
        let mut verdicts = Vec::new();
        for target in 0..self.targets().len() {
            let started = Instant::now();
            let verdict = self.replay(text, target, tries)?;
            let mut tally = Tally { seconds: started.elapsed().as_secs_f64(), ..Tally::default() };
            tally.count(&verdict);
            self.count(store, target, &tally);
            store.remove_untriaged(&self.targets()[target].name, &case);
            if let Some(failure) = verdict.failure().cloned() {
                let suspect = Suspect { target, case: case.clone(), failure, history: Vec::new() };
                self.queue.follow_up(Job { suspect, origin: Origin::Explored });
            }
            verdicts.push(verdict);
        }
        Ok(verdicts)
    }

    fn try_fault(&mut self, fault: &Fault, target: TargetId) -> Result<Trial> {
        let case = self.campaign.with_forced_settings(fault.case_text.parse()?);
        let trial = try_whole_trigger(&mut self.campaign, target, &case, fault)?;
        Ok(Trial { verdict: self.controlled(trial.verdict, target, case)?, ..trial })
    }

    fn output(&self) -> Option<String> {
        self.output.clone()
    }

    fn submit_recording(
        &mut self,
        store: &mut Store,
        recording: Recording,
        texts: &[String],
        triage: &mut Triage<'_>,
    ) -> Result<()> {
        self.replay_recording(store, recording, texts, triage)
    }

    fn recheck(&mut self, store: &mut Store, findings_too: bool, budget: &Budget) -> Result<()> {
        match store.report.comparison {
            Some(_) => self.judge_stored(store, budget),
            None => self.recheck_stored(store, findings_too, budget),
        }
    }

    fn resume(&mut self, store: &Store) -> Result<()> {
        self.campaign.resume(store.corpus()?, &store.report.coverage);
        Ok(())
    }

    fn prune(&mut self, store: &Store) -> Result<Pruned> {
        store.prune(&mut self.campaign)
    }

    fn explore(&mut self, store: &mut Store, deadline: Instant, cases: u64) -> Result<u64> {
        let mut avoid = Vec::new();
        for (target, Target { name, .. }) in self.targets().iter().enumerate() {
            let triggers = store.report.triggers(self.kind(), name);
            avoid.extend(triggers.into_iter().map(|trigger| Avoid { target, trigger }));
        }
        let exploration = self.campaign.explore(&Round { deadline, cases, avoid: &avoid })?;
        for (target, tally) in exploration.tallies.iter().enumerate() {
            self.count(store, target, tally);
        }
        exploration.interesting.iter().try_for_each(|case| store.add_to_corpus(case))?;
        for (index, suspect) in exploration.suspects.into_iter().enumerate() {
            if is_repeat(store, self.campaign.targets(), &suspect) {
                continue;
            }
            let failing = (&suspect).into();
            match index < CHECKED_AT_ONCE
                && fails_on_both(&mut self.campaign, suspect.target, &failing)?
            {
                true => store.add_on_both(&failing)?,
                false => self.queue.push(suspect),
            }
        }
        Ok(exploration.generated)
    }

    fn waiting(&self, include_stale: bool) -> usize {
        self.queue.waiting(include_stale)
    }

    fn triage_next(
        &mut self,
        store: &mut Store,
        limits: &TriageLimits<'_>,
    ) -> Result<Option<Triaged>> {
        let TriageLimits { budget, search_time, started, include_stale } = *limits;
        let Some(job) = self.queue.pop(include_stale) else { return Ok(None) };
        if job.origin == Origin::StaleFamily && !self.fails_on_its_own(&job.suspect)? {
            self.queue.record_result(&key(&job.suspect), false);
            self.queue.push(job.suspect);
            return Ok(None);
        }
        let (campaign, target) = (&mut self.campaign, job.suspect.target);
        let triaged =
            match (Pipeline { campaign, store, target, budget, search_time, started }).run(&job) {
                Ok(triaged) => triaged,
                Err(error) => {
                    self.queue.follow_up(job);
                    return Err(error);
                }
            };
        if let Triaged::New(id) | Triaged::Joined(id) = &triaged
            && let Some(finding) = store.report.finding_mut(id)
        {
            judge(&mut self.campaign, target, finding)?;
        }
        match (&job.origin, &triaged) {
            (_, Triaged::OnBoth) => return Ok(Some(triaged)),
            (_, Triaged::ControlFailed(_)) => {
                self.failed_controls.insert(target, job.suspect.case.clone());
            }
            (Origin::OtherTarget(first), _) => {
                let mut family = vec![first.clone()];
                family.extend(
                    store.report.finding(first).into_iter().flat_map(|f| f.related.clone()),
                );
                for (id, relative) in itertools::iproduct!(triaged.id(), &family) {
                    store.report.relate(id, relative);
                }
            }
            (_, Triaged::Repeat(id)) => store.count_repeat(id),
            (_, Triaged::New(id) | Triaged::Joined(id)) => {
                self.queue_on_other_targets(store, id)?
            }
            _ => {}
        }
        if let Triaged::New(id) = &triaged {
            store.report.relate_to_lookalikes(id);
        }
        if job.origin.is_explored() {
            let is_alone =
                |id: &String| store.report.causes.iter().any(|it| it.findings == [id.clone()]);
            let is_new = matches!(&triaged, Triaged::New(id) if is_alone(id));
            self.queue.record_result(&key(&job.suspect), is_new);
            let finding = triaged.id().and_then(|id| store.report.finding(id));
            let signatures = finding.iter().flat_map(|finding| &finding.signatures);
            self.campaign.note_triggers(
                &job.suspect,
                &Vec::from_iter(signatures.map(|it| it.trigger.clone())),
            );
        }
        let targets = self.campaign.targets();
        self.queue.sweep(|suspect| is_repeat(store, targets, suspect));
        if !matches!(triaged, Triaged::Repeat(_)) {
            store.save()?;
        }
        Ok(Some(triaged))
    }

    fn broken_targets(&mut self) -> Result<Vec<String>> {
        let mut broken = Vec::new();
        let failed = std::mem::take(&mut self.failed_controls).into_iter();
        // A target that fails only under a forced setting, such as a transport, still works.
        for (target, case) in failed.filter(|(_, case)| !case.forces_settings()) {
            let reason = control_failure(&mut self.campaign, target, &case, 1)?;
            broken
                .extend(reason.map(|reason| format!("{} ({reason})", self.targets()[target].name)));
        }
        Ok(broken)
    }

    fn suspend(&mut self) -> Result<()> {
        self.campaign.suspend()?.into_iter().for_each(|suspect| self.queue.push(suspect));
        Ok(())
    }

    fn close(&mut self, store: &mut Store) -> Result<()> {
        store.report.add_coverage(self.campaign.coverage(), u64::saturating_add);
        while let Some(Job { suspect, origin }) = self.queue.pop(true) {
            if !matches!(origin, Origin::Unfinished(_)) {
                store.add_untriaged(&self.targets()[suspect.target].name, &(&suspect).into())?;
            }
        }
        Ok(())
    }
}

impl<K: Campaign> CampaignFuzzer<K> {
    /// A failure counts only if the control passes.
    fn controlled(&mut self, verdict: Verdict, target: TargetId, case: K::Case) -> Result<Verdict> {
        if verdict.failure().is_some()
            && let Some(reason) = control_failure(&mut self.campaign, target, &case, 1)?
        {
            self.failed_controls.insert(target, case);
            return Ok(Verdict::Inconclusive(reason));
        }
        Ok(verdict)
    }

    fn fails_on_its_own(&mut self, suspect: &Suspect<K::Case>) -> Result<bool> {
        let Suspect { target, case, failure, .. } = suspect;
        let part = case.failing_part(failure);
        Ok(self
            .campaign
            .run(*target, part.as_ref().unwrap_or(case), Start::Fresh)?
            .failure()
            .is_some())
    }

    pub(super) fn count(&self, store: &mut Store, target: TargetId, tally: &Tally) {
        let Some(Target { name, .. }) = self.targets().get(target) else { return };
        let Some(invocation) = store.report.invocations.last().map(|latest| &latest.id) else {
            return;
        };
        let ours = |run: &&mut TargetStats| (&run.invocation, &run.target) == (invocation, name);
        match store.report.runs.iter_mut().rfind(ours) {
            Some(run) => run.tally += tally,
            None => store.report.runs.push(TargetStats {
                campaign: self.kind(),
                target: name.clone(),
                tally: tally.clone(),
                invocation: invocation.clone(),
            }),
        }
    }

    /// Queues a finding's case on the targets that also fail it but do not share the faulty code.
    fn queue_on_other_targets(&mut self, store: &Store, id: &str) -> Result<()> {
        let Some(finding) = store.report.finding(id) else { return Ok(()) };
        for (target, Target { name, .. }) in self.campaign.targets().iter().enumerate() {
            if finding.fails_on.contains(name) && !finding.attributed_on.contains(name) {
                let (case, failure) = (finding.case_text.parse()?, finding.failure.clone());
                let suspect = Suspect { target, case, failure, history: Vec::new() };
                self.queue.follow_up(Job { suspect, origin: Origin::OtherTarget(id.to_owned()) });
            }
        }
        Ok(())
    }
}

/// Counts the suspect as a repeat, if it is one.
fn is_repeat<C: Case>(store: &mut Store, targets: &[Target], suspect: &Suspect<C>) -> bool {
    let id = store.report.recognise(&targets[suspect.target].name, &suspect.into());
    id.inspect(|id| store.count_repeat(id)).is_some()
}
