//! A lane: one campaign with its queue of failures, behind a trait that hides the kind of case.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use layerfuzz_core::{
    Avoid, Campaign, CampaignKind, Case, Round, Start, Suspect, Tally, Target, TargetId, Verdict,
};

use crate::pipeline::Pipeline;
use crate::queue::{Job, Origin, Queue, key};
use crate::report::Run;
use crate::{Budget, Pruned, Store, Triaged, counterparts, out_of_order};

/// Runs of a steady case that must pass before it counts as fixed.
const LEAST_TRIES: usize = 2;

pub trait Lane {
    fn kind(&self) -> CampaignKind;
    fn targets(&self) -> &[Target];
    fn left_out(&self) -> Vec<String>;

    /// What looks mistyped in a case, now that the targets are known.
    fn typo_in(&self, text: &str) -> Result<Option<String>>;

    /// Runs a case in fresh processes until it does not pass, `tries` times at most. A failure
    /// counts only if the control then passes.
    fn replay(&mut self, text: &str, target: TargetId, tries: usize) -> Result<Verdict>;

    /// Replays a case on every target, and queues its failures.
    fn submit(&mut self, store: &mut Store, text: &str, tries: usize) -> Result<Vec<Verdict>>;

    /// Finds out which known entries still fail, and with `findings_too`, which findings.
    fn recheck(&mut self, store: &mut Store, findings_too: bool, budget: &Budget) -> Result<()>;

    /// Takes up the folder's corpus.
    fn resume(&mut self, store: &Store) -> Result<()>;

    fn prune(&mut self, store: &Store) -> Result<Pruned>;

    /// Runs one round and queues its failures. Says how many cases it generated.
    fn explore(&mut self, store: &mut Store, deadline: Instant, cases: u64) -> Result<u64>;

    /// How many kinds of failure wait. The stale ones have lately taught nothing new.
    fn waiting(&self, stale_too: bool) -> usize;

    /// Takes the most promising failure through the pipeline, and saves the report.
    fn triage_next(&mut self, store: &mut Store, terms: &Terms<'_>) -> Result<Option<Triaged>>;

    /// The targets that failed a control and still do, each with its reason.
    fn broken_targets(&mut self) -> Result<Vec<String>>;

    fn suspend(&mut self) -> Result<()>;

    /// Hands over its coverage, and the failures that still wait.
    fn close(&mut self, store: &mut Store) -> Result<()>;
}

pub struct Terms<'a> {
    pub(crate) budget: &'a Budget,
    pub(crate) patience: Duration,
    pub(crate) started: Instant,
    pub(crate) stale_too: bool,
}

pub fn lane<K: Campaign + 'static>(campaign: K) -> Box<dyn Lane> {
    Box::new(CampaignLane { campaign, queue: Queue::new(), failed_controls: BTreeMap::new() })
}

struct CampaignLane<K: Campaign> {
    campaign: K,
    queue: Queue<K::Case>,
    /// For each target, the latest case whose control did not pass.
    failed_controls: BTreeMap<TargetId, K::Case>,
}

impl<K: Campaign> Lane for CampaignLane<K> {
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
        let case = text.parse()?;
        let verdict = self.run_afresh(&case, target, tries)?;
        if verdict.failure().is_some()
            && let Some(reason) = out_of_order(&mut self.campaign, target, &case, 1)?
        {
            self.failed_controls.insert(target, case);
            return Ok(Verdict::Inconclusive(reason));
        }
        Ok(verdict)
    }

    fn submit(&mut self, store: &mut Store, text: &str, tries: usize) -> Result<Vec<Verdict>> {
        let case: K::Case = text.parse()?;
        let mut verdicts = Vec::new();
        for target in 0..self.targets().len() {
            let started = Instant::now();
            let verdict = self.replay(text, target, tries)?;
            let mut tally = Tally { seconds: started.elapsed().as_secs_f64(), ..Tally::default() };
            tally.count(&verdict);
            self.count(store, target, &tally);
            store.take_up(&self.targets()[target].name, &case);
            if let Some(failure) = verdict.failure().cloned() {
                let suspect = Suspect { target, case: case.clone(), failure, history: Vec::new() };
                self.queue.follow_up(Job { suspect, origin: Origin::Explored });
            }
            verdicts.push(verdict);
        }
        Ok(verdicts)
    }

    fn recheck(&mut self, store: &mut Store, findings_too: bool, budget: &Budget) -> Result<()> {
        let kind = self.kind();
        let targets = self.targets().to_vec();
        // A case is often both a known entry's and a finding's.
        let mut verdicts = HashMap::<(String, TargetId), Verdict>::new();
        // It gives `None` once there is no time left.
        let mut check =
            |lane: &mut Self, text: &str, target, tries: usize| -> Result<Option<Verdict>> {
                let key = (text.to_owned(), target);
                if !verdicts.contains_key(&key) && !budget.is_spent() {
                    verdicts.insert(
                        key.clone(),
                        lane.run_afresh(&text.parse()?, target, tries.max(LEAST_TRIES))?,
                    );
                }
                Ok(verdicts.get(&key).cloned())
            };

        for known in store.report.known.iter_mut().filter(|k| k.entry.campaign == Some(kind)) {
            let Some(text) = &known.entry.case_text else { continue };
            for target in known.entry.targets.iter().flat_map(|name| counterparts(name, &targets)) {
                let verdict = check(self, text, target, known.entry.tries.unwrap_or_default());
                let context = || format!("the case of known finding {}", known.entry.id);
                let list = match verdict.map_err(|error| error.context(context()))? {
                    Some(Verdict::Pass) => &mut known.no_longer_reproduces_on,
                    Some(Verdict::Fail(_)) => &mut known.reproduces_on,
                    Some(Verdict::Inconclusive(_)) => continue,
                    None => &mut known.unchecked_on,
                };
                list.retain(|name| *name != targets[target].name);
                list.push(targets[target].name.clone());
            }
        }

        let ours = store.report.findings.iter_mut().filter(|finding| finding.campaign == kind);
        for finding in ours.filter(|_| findings_too) {
            let here = targets.iter().enumerate();
            for (target, Target { name, .. }) in
                here.filter(|(_, target)| finding.attributed_on.contains(&target.name))
            {
                let tries = finding.reproduces.repeats();
                let Some(verdict) = check(self, &finding.case_text, target, tries)? else {
                    continue;
                };
                if !matches!(verdict, Verdict::Inconclusive(_)) {
                    finding.no_longer_reproduces_on.retain(|gone| gone != name);
                }
                match verdict {
                    Verdict::Pass => finding.no_longer_reproduces_on.push(name.clone()),
                    Verdict::Fail(failure)
                        if !finding.fully_minimized && *name == finding.attributed_on[0] =>
                    {
                        let (case, history) = (finding.case_text.parse()?, Vec::new());
                        let suspect = Suspect { target, case, failure: *failure, history };
                        let origin = Origin::Unfinished(finding.id.clone());
                        self.queue.follow_up(Job { suspect, origin });
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn resume(&mut self, store: &Store) -> Result<()> {
        self.campaign.resume(store.corpus()?);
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
        for suspect in exploration.suspects {
            if !is_repeat(store, self.campaign.targets(), &suspect) {
                self.queue.push(suspect);
            }
        }
        Ok(exploration.generated)
    }

    fn waiting(&self, stale_too: bool) -> usize {
        self.queue.waiting(stale_too)
    }

    fn triage_next(&mut self, store: &mut Store, terms: &Terms<'_>) -> Result<Option<Triaged>> {
        let Terms { budget, patience, started, stale_too } = *terms;
        let Some(job) = self.queue.pop(stale_too) else { return Ok(None) };
        let (campaign, target) = (&mut self.campaign, job.suspect.target);
        let triaged =
            match (Pipeline { campaign, store, target, budget, patience, started }).run(&job) {
                Ok(triaged) => triaged,
                Err(error) => {
                    self.queue.follow_up(job);
                    return Err(error);
                }
            };
        match (&job.origin, &triaged) {
            (_, Triaged::OutOfOrder(_)) => {
                drop(self.failed_controls.insert(target, job.suspect.case.clone()))
            }
            (Origin::Sibling(first), _) => {
                let mut family = vec![first.clone()];
                family.extend(
                    store.report.finding(first).into_iter().flat_map(|f| f.related.clone()),
                );
                for (id, relative) in itertools::iproduct!(triaged.id(), &family) {
                    store.report.relate(id, relative);
                }
            }
            (_, Triaged::Repeat(id)) => store.count_repeat(id),
            (_, Triaged::New(id) | Triaged::Joined(id)) => self.queue_siblings(store, id)?,
            _ => {}
        }
        if let Triaged::New(id) = &triaged {
            store.report.relate_to_lookalikes(id);
        }
        if matches!(job.origin, Origin::Explored | Origin::Persistent) {
            self.queue.learn(&key(&job.suspect), &triaged);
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
            let reason = out_of_order(&mut self.campaign, target, &case, 1)?;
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

impl<K: Campaign> CampaignLane<K> {
    fn run_afresh(&mut self, case: &K::Case, target: TargetId, tries: usize) -> Result<Verdict> {
        for _ in 0..tries {
            match self.campaign.run(target, case, Start::Fresh)? {
                Verdict::Pass => {}
                verdict => return Ok(verdict),
            }
        }
        Ok(Verdict::Pass)
    }

    fn count(&self, store: &mut Store, target: TargetId, tally: &Tally) {
        let Some(Target { name, .. }) = self.targets().get(target) else { return };
        let Some(invocation) = store.report.invocations.last().map(|latest| &latest.id) else {
            return;
        };
        let ours = |run: &&mut Run| (&run.invocation, &run.target) == (invocation, name);
        match store.report.runs.iter_mut().rfind(ours) {
            Some(run) => run.tally += tally,
            None => store.report.runs.push(Run {
                campaign: self.kind(),
                target: name.clone(),
                tally: tally.clone(),
                invocation: invocation.clone(),
            }),
        }
    }

    /// Queues a finding's case on the targets where it fails through other code.
    fn queue_siblings(&mut self, store: &Store, id: &str) -> Result<()> {
        let Some(finding) = store.report.finding(id) else { return Ok(()) };
        for (target, Target { name, .. }) in self.campaign.targets().iter().enumerate() {
            if finding.fails_on.contains(name) && !finding.attributed_on.contains(name) {
                let (case, failure) = (finding.case_text.parse()?, finding.failure.clone());
                let suspect = Suspect { target, case, failure, history: Vec::new() };
                self.queue.follow_up(Job { suspect, origin: Origin::Sibling(id.to_owned()) });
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
