//! The session: divides the time of one invocation between the campaigns, and between exploring and
//! triage.
//!
//! Campaigns take turns, because a compile beside MPI ranks slows them greatly. Triage goes before
//! exploring, because a failure keeps recurring until its trigger is known and avoided.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_core::{CampaignKind, Recording, Target, Verdict};

use super::fuzzer::{Fuzzer, TriageLimits};
use super::pipeline::Triaged;
use super::recorded::Triage;
use crate::budget::Budget;
use crate::report::schema::{Invocation, Report, TargetStats};
use crate::store::folder::Store;
use crate::target_names::tool_of;

const ROUND: Duration = Duration::from_secs(1);
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);
/// Exploring gets a share of the time even while failures wait. The share grows over [`RAMP`],
/// since the first failures are the commonest and gravest, and later ones mostly have known causes.
const EXPLORING_SHARE: [f64; 2] = [0.2, 0.56];
const RAMP: Duration = Duration::from_secs(570);
/// While this many buckets wait, exploring would mostly add to them, so its share stays lower.
const LONG_QUEUE: usize = 200;
const EXPLORING_SHARE_WITH_LONG_QUEUE: f64 = 0.4;
/// Stale buckets are skipped once triage that gave no new finding has used this share of the time.
const MAX_UNPRODUCTIVE_SHARE: f64 = 0.15;
/// Even in a shorter run, a tool that the user named gets this long to finish its first case.
const FIRST_VERDICT_TIME: Duration = Duration::from_secs(20);
/// The most time for confirming and reducing one failure, in a run with no time limit.
const UNTIMED_SEARCH_TIME: Duration = Duration::from_secs(120);
/// A case given to `triage` runs once on each target. If none fails it, it runs up to four more
/// times.
const SUBMISSION_TRIES: [usize; 2] = [1, 4];

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Time(Duration),
    /// For each campaign.
    Cases(u64),
}

pub struct Progress {
    pub campaign: CampaignKind,
    pub triaging: bool,
    /// On all targets together.
    pub cases: u64,
    pub cases_a_second: f64,
    pub causes: usize,
    pub waiting: usize,
    pub deadline: Option<Instant>,
}

pub trait Observer {
    fn progress(&mut self, _progress: &Progress) {}

    /// Called after each triage. A new finding is already on disk by then.
    fn triaged(&mut self, _triaged: &Triaged, _report: &Report) {}

    /// Whether the session may end early.
    fn is_satisfied(&self) -> bool {
        false
    }
}

pub struct Session<'a> {
    store: Store,
    fuzzers: Vec<(Box<dyn Fuzzer>, Usage)>,
    observer: &'a mut dyn Observer,
    budget: Budget,
    time: Option<Duration>,
    started: Instant,
    published: Instant,
    /// The fuzzer that may have child processes running.
    active: Option<usize>,
}

/// The cases that one fuzzer has generated, and the time that it has used.
#[derive(Default)]
struct Usage {
    generated: u64,
    exploring: Duration,
    triage: Duration,
    /// The part of `triage` that gave no new finding.
    unproductive: Duration,
}

impl Usage {
    fn total(&self) -> Duration {
        self.exploring + self.triage
    }
}

impl<'a> Session<'a> {
    /// Starts the clock. `invocation` holds the command, the seed and what was left out.
    pub fn start(
        mut store: Store,
        fuzzers: Vec<Box<dyn Fuzzer>>,
        mut invocation: Invocation,
        budget: Budget,
        observer: &'a mut dyn Observer,
    ) -> Self {
        invocation.id = format!("{:016x}", fastrand::u64(..));
        invocation.started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        store.report.invocations.push(invocation);
        let fuzzers = fuzzers.into_iter().map(|fuzzer| (fuzzer, Usage::default())).collect();
        let now = Instant::now();
        Self {
            store,
            fuzzers,
            observer,
            budget,
            time: None,
            started: now,
            published: now,
            active: None,
        }
    }

    pub fn limit_time(&mut self, time: Duration) {
        (self.budget, self.time) = (self.budget.within(time), Some(time));
    }

    /// Runs the cases of known entries again, and with `findings_too`, those of earlier findings.
    pub fn recheck(&mut self, findings_too: bool) -> Result<()> {
        // Saved now, so that `layerfuzz report` works during the run.
        self.store.save()?;
        let parts = if self.store.report.comparison.is_some() { 2 } else { 4 };
        let budget = self.budget.within(self.budget.left() / parts);
        for index in 0..self.fuzzers.len() {
            self.activate(index)?;
            self.show(index, true);
            self.fuzzers[index].0.recheck(&mut self.store, findings_too, &budget)?;
        }
        Ok(())
    }

    /// Explores and triages up to the limit.
    pub fn run(&mut self, limit: Limit) -> Result<()> {
        let cases = match limit {
            Limit::Cases(cases) => cases,
            Limit::Time(time) => {
                self.limit_time(time);
                u64::MAX
            }
        };
        self.fuzzers.iter_mut().try_for_each(|(fuzzer, _)| fuzzer.resume(&self.store))?;
        self.recheck(true)?;
        let turn = self.share(8, 1, 20);
        loop {
            let fuzzers =
                (0..self.fuzzers.len()).filter(|&fuzzer| self.next_work(fuzzer, cases).is_some());
            // The fuzzer that has used the least time goes next. Time counts double for one with
            // nothing to triage.
            let weighted_time =
                |(fuzzer, usage): &(Box<dyn Fuzzer>, Usage)| match fuzzer.waiting(false) {
                    0 => usage.total() * 2,
                    _ => usage.total(),
                };
            let Some(index) = fuzzers.min_by_key(|&index| weighted_time(&self.fuzzers[index]))
            else {
                // Shutting down can fail a case, which is then triaged too.
                match self.active.take() {
                    Some(index) => self.fuzzers[index].0.suspend()?,
                    None => return Ok(()),
                }
                continue;
            };
            self.activate(index)?;
            let began = Instant::now();
            while let Some(work) = self.next_work(index, cases).filter(|_| began.elapsed() < turn) {
                match work {
                    Work::Explore => self.explore(index, cases)?,
                    Work::Triage { include_stale } => drop(self.triage(index, include_stale)?),
                }
                if self.published.elapsed() > CHECKPOINT_INTERVAL {
                    self.publish()?;
                }
            }
        }
    }

    fn next_work(&self, index: usize, cases: u64) -> Option<Work> {
        let (fuzzer, usage) = &self.fuzzers[index];
        let share = |part: Duration| part.div_duration_f64(usage.total().max(ROUND));
        if self.budget.is_interrupted() || self.observer.is_satisfied() {
            return None;
        }
        if self.time.is_none() {
            let triage = (fuzzer.waiting(true) > 0).then_some(Work::Triage { include_stale: true });
            return triage.or((usage.generated < cases).then_some(Work::Explore));
        }
        // The end of the run is kept for triage, so that a late failure still becomes a finding.
        let reserve = self.share(12, 0, 15);
        let may_explore = self.budget.left() > reserve || usage.exploring.is_zero();
        let may_triage = self.budget.left() > reserve / 2
            || (usage.triage.is_zero() && self.store.report.open_findings() == 0);
        let include_stale = !may_explore || share(usage.unproductive) < MAX_UNPRODUCTIVE_SHARE;
        let ([first, last], ramp) =
            (EXPLORING_SHARE, self.started.elapsed().div_duration_f64(RAMP));
        let mut due = first + (last - first) * ramp.min(1.0);
        if fuzzer.waiting(false) >= LONG_QUEUE {
            due = due.min(EXPLORING_SHARE_WITH_LONG_QUEUE);
        }
        let has_explored = !may_explore || share(usage.exploring) >= due;
        if may_triage && has_explored && fuzzer.waiting(include_stale) > 0 {
            return Some(Work::Triage { include_stale });
        }
        let is_early = usage.exploring < FIRST_VERDICT_TIME;
        (may_explore || (is_early && self.awaits_a_tool(&**fuzzer))).then_some(Work::Explore)
    }

    /// The run's time divided by `parts`, clamped to between `least` and `most` seconds.
    fn share(&self, parts: u32, least: u64, most: u64) -> Duration {
        let part = self.time.unwrap_or(Duration::MAX) / parts;
        part.clamp(Duration::from_secs(least), Duration::from_secs(most))
    }

    fn explore(&mut self, index: usize, cases: u64) -> Result<()> {
        self.show(index, false);
        let (fuzzer, usage) = &mut self.fuzzers[index];
        let began = Instant::now();
        let deadline = began + ROUND.min(self.budget.left().max(ROUND / 10));
        usage.generated += fuzzer.explore(&mut self.store, deadline, cases - usage.generated)?;
        usage.exploring += began.elapsed();
        Ok(())
    }

    fn triage(&mut self, index: usize, include_stale: bool) -> Result<Option<Triaged>> {
        self.show(index, true);
        let search_time = self.time.map_or(UNTIMED_SEARCH_TIME, |_| self.share(2, 10, 30));
        let limits = TriageLimits {
            budget: &self.budget,
            search_time,
            started: self.started,
            include_stale,
        };
        let (fuzzer, usage) = &mut self.fuzzers[index];
        let began = Instant::now();
        let triaged = fuzzer.triage_next(&mut self.store, &limits)?;
        usage.triage += began.elapsed();
        if !matches!(triaged, Some(Triaged::New(_) | Triaged::OnBoth)) {
            usage.unproductive += began.elapsed();
        }
        Ok(triaged.inspect(|triaged| self.observer.triaged(triaged, &self.store.report)))
    }

    /// Runs a given case on every target of its campaign, and triages each failure. `input` is the
    /// name of its file.
    pub fn submit(
        &mut self,
        kind: CampaignKind,
        text: &str,
        input: &str,
    ) -> Result<(Vec<Verdict>, Vec<Triaged>)> {
        let index = self.fuzzers.iter().position(|(fuzzer, _)| fuzzer.kind() == kind);
        let index = index.with_context(|| format!("the {kind} campaign has no target"))?;
        self.activate(index)?;
        let mut verdicts = Vec::new();
        for tries in SUBMISSION_TRIES {
            if verdicts.iter().all(|verdict: &Verdict| verdict.failure().is_none()) {
                verdicts = self.fuzzers[index].0.submit(&mut self.store, text, tries)?;
            }
        }
        let mut all = Vec::new();
        while !self.is_over()
            && let Some(triaged) = self.triage(index, true)?
        {
            triaged.id().inspect(|id| self.store.add_input(id, input));
            all.push(triaged);
        }
        Ok((verdicts, all))
    }

    /// Runs the cases of a recording on every target of the first campaign, and triages each
    /// failure.
    pub fn submit_recording(&mut self, recording: Recording, texts: &[String]) -> Result<()> {
        self.activate(0)?;
        self.show(0, true);
        let limits = TriageLimits {
            budget: &self.budget,
            search_time: UNTIMED_SEARCH_TIME,
            started: self.started,
            include_stale: true,
        };
        let triage = &mut Triage { limits, observer: self.observer };
        self.fuzzers[0].0.submit_recording(&mut self.store, recording, texts, triage)
    }

    pub fn is_over(&self) -> bool {
        self.budget.is_spent()
    }

    /// The targets that the user named and that gave no conclusive verdict, each with its reason. A
    /// configuration that a short run never reached is not listed if another of the same tool gave
    /// a verdict.
    pub fn targets_without_verdict(&self) -> Vec<String> {
        let totals = self.totals();
        let is_conclusive = |run: &TargetStats| run.tally.cases > run.tally.inconclusive;
        let is_silent = |target: &&Target| match totals
            .iter()
            .find(|run| run.target == target.name && run.tally.cases > 0)
        {
            Some(run) => !is_conclusive(run),
            None => !of_tool(&totals, target).any(is_conclusive),
        };
        let targets = self.fuzzers.iter().flat_map(|(fuzzer, _)| fuzzer.targets());
        let with_reason = |target: &Target| {
            let reason =
                of_tool(&totals, target).find_map(|it| it.tally.inconclusive_reason.as_ref());
            format!("{} ({})", target.name, reason.map_or("it ran no case", String::as_str))
        };
        targets.filter(|it| it.requested).filter(is_silent).map(with_reason).collect()
    }

    /// The targets that stopped working during the session and have not recovered, each with its
    /// reason.
    pub fn broken_targets(&mut self) -> Result<Vec<String>> {
        self.fuzzers.iter_mut().map(|(fuzzer, _)| fuzzer.broken_targets()).flatten_ok().collect()
    }

    /// Whether a tool that was asked for has yet to finish its first case.
    fn awaits_a_tool(&self, fuzzer: &dyn Fuzzer) -> bool {
        let totals = self.totals();
        let mut requested = fuzzer.targets().iter().filter(|target| target.requested);
        requested.any(|target| of_tool(&totals, target).all(|run| run.tally.cases == 0))
    }

    fn totals(&self) -> Vec<TargetStats> {
        let report = &self.store.report;
        report.totals(report.invocations.last().map(|latest| latest.id.as_str()))
    }

    /// Ends all processes and writes every report. Call it after an error too.
    pub fn finish(mut self) -> Result<Report> {
        let mut closed = Ok(());
        for (fuzzer, _) in &mut self.fuzzers {
            closed = closed.and(fuzzer.suspend()).and(fuzzer.close(&mut self.store));
        }
        self.publish()?;
        closed.map(|()| self.store.report)
    }

    fn activate(&mut self, index: usize) -> Result<()> {
        match self.active.replace(index) {
            Some(other) if other != index => self.fuzzers[other].0.suspend(),
            _ => Ok(()),
        }
    }

    fn spent(&self, on: fn(&Usage) -> Duration) -> f64 {
        self.fuzzers.iter().map(|(_, usage)| on(usage).as_secs_f64()).sum()
    }

    fn publish(&mut self) -> Result<()> {
        let (exploring, triage) = (self.spent(|a| a.exploring), self.spent(|a| a.triage));
        if let Some(invocation) = self.store.report.invocations.last_mut() {
            invocation.seconds = self.started.elapsed().as_secs_f64();
            (invocation.exploring_seconds, invocation.triage_seconds) = (exploring, triage);
            invocation.interrupted = self.budget.is_interrupted();
        }
        self.published = Instant::now();
        self.store.publish()
    }

    fn show(&mut self, index: usize, triaging: bool) {
        let cases = self.totals().iter().map(|run| run.tally.cases).sum();
        self.observer.progress(&Progress {
            campaign: self.fuzzers[index].0.kind(),
            triaging,
            cases,
            cases_a_second: cases as f64 / self.spent(|usage| usage.exploring).max(0.001),
            causes: self.store.report.open_causes(),
            waiting: self.fuzzers.iter().map(|(fuzzer, _)| fuzzer.waiting(true)).sum(),
            deadline: self.time.and_then(|time| self.started.checked_add(time)),
        });
    }
}

enum Work {
    Explore,
    Triage { include_stale: bool },
}

/// The statistics of all configurations of a target's tool.
fn of_tool<'a>(runs: &'a [TargetStats], target: &Target) -> impl Iterator<Item = &'a TargetStats> {
    runs.iter().filter(|run| tool_of(&run.target).0 == tool_of(&target.name).0)
}
