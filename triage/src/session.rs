//! A session: one invocation's sharing of time between campaigns, and between exploring and triage.
//!
//! Campaigns take turns, since compiles starve ranks. Triage comes before exploring, because a
//! failure is worth nothing until it has been triaged, and is met again until it is steered around.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_core::{CampaignKind, Target, Verdict};

use crate::lane::Terms;
use crate::render::tool_of;
use crate::report::Run;
use crate::{Budget, Invocation, Lane, Report, Store, Triaged};

const ROUND: Duration = Duration::from_secs(1);
const CHECKPOINT: Duration = Duration::from_secs(30);
/// Exploring gets this share even while failures wait, so that the queue knows which are common.
const LEAST_EXPLORING: f64 = 0.2;
/// The most time for failures of a kind that has lately taught nothing.
const MOST_FRUITLESS: f64 = 0.15;
/// However short the run, a tool that was asked for gets this long for its first case.
const FIRST_VERDICT: Duration = Duration::from_secs(20);
/// The most time for one failure, where the run has no end.
const UNHURRIED: Duration = Duration::from_secs(120);
/// Runs of a given case on each target, before it counts as passing.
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
    pub findings: usize,
    pub waiting: usize,
    pub deadline: Option<Instant>,
}

pub trait Observer {
    fn progress(&mut self, _progress: &Progress) {}

    /// What is told here is already on disk.
    fn triaged(&mut self, _triaged: &Triaged, _report: &Report) {}

    /// Whether the session may end early.
    fn is_satisfied(&self) -> bool {
        false
    }
}

pub struct Session<'a> {
    store: Store,
    lanes: Vec<(Box<dyn Lane>, Account)>,
    observer: &'a mut dyn Observer,
    budget: Budget,
    time: Option<Duration>,
    started: Instant,
    published: Instant,
    /// The lane that may be holding the cores.
    awake: Option<usize>,
}

/// Where one lane's time has gone.
#[derive(Default)]
struct Account {
    generated: u64,
    exploring: Duration,
    triage: Duration,
    fruitless: Duration,
}

impl Account {
    fn total(&self) -> Duration {
        self.exploring + self.triage
    }
}

impl<'a> Session<'a> {
    /// Starts the clock. `invocation` brings the command, the seed and what has no lane.
    pub fn start(
        mut store: Store,
        lanes: Vec<Box<dyn Lane>>,
        mut invocation: Invocation,
        budget: Budget,
        observer: &'a mut dyn Observer,
    ) -> Self {
        invocation.id = format!("{:016x}", fastrand::u64(..));
        invocation.started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        store.report.invocations.push(invocation);
        let lanes = lanes.into_iter().map(|lane| (lane, Account::default())).collect();
        let now = Instant::now();
        Self {
            store,
            lanes,
            observer,
            budget,
            time: None,
            started: now,
            published: now,
            awake: None,
        }
    }

    pub fn limit_time(&mut self, time: Duration) {
        (self.budget, self.time) = (self.budget.within(time), Some(time));
    }

    /// Runs the cases of known entries again, and with `findings_too`, those of earlier findings.
    pub fn recheck(&mut self, findings_too: bool) -> Result<()> {
        // From here on there is a run to report on, and `layerfuzz report` can look in on it.
        self.store.save()?;
        let budget = self.budget.within(self.budget.left() / 4);
        for index in 0..self.lanes.len() {
            self.wake(index)?;
            self.show(index, true);
            self.lanes[index].0.recheck(&mut self.store, findings_too, &budget)?;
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
        self.lanes.iter_mut().try_for_each(|(lane, _)| lane.resume(&self.store))?;
        self.recheck(true)?;
        let turn = self.share(8, 1, 20);
        loop {
            let lanes = (0..self.lanes.len()).filter(|&lane| self.next_work(lane, cases).is_some());
            // A lane with failures to triage has the better use for time.
            let claim = |(lane, account): &(Box<dyn Lane>, Account)| match lane.waiting(false) {
                0 => account.total() * 2,
                _ => account.total(),
            };
            let Some(index) = lanes.min_by_key(|&index| claim(&self.lanes[index])) else {
                // Shutting down can fail a case, which is then triaged too.
                match self.awake.take() {
                    Some(index) => self.lanes[index].0.suspend()?,
                    None => return Ok(()),
                }
                continue;
            };
            self.wake(index)?;
            let began = Instant::now();
            while let Some(work) = self.next_work(index, cases).filter(|_| began.elapsed() < turn) {
                match work {
                    Work::Explore => self.explore(index, cases)?,
                    Work::Triage { stale_too } => drop(self.triage(index, stale_too)?),
                }
                if self.published.elapsed() > CHECKPOINT {
                    self.publish()?;
                }
            }
        }
    }

    fn next_work(&self, index: usize, cases: u64) -> Option<Work> {
        let (lane, account) = &self.lanes[index];
        let share = |part: Duration| part.div_duration_f64(account.total().max(ROUND));
        if self.budget.is_interrupted() || self.observer.is_satisfied() {
            return None;
        }
        if self.time.is_none() {
            let triage = (lane.waiting(true) > 0).then_some(Work::Triage { stale_too: true });
            return triage.or((account.generated < cases).then_some(Work::Explore));
        }
        // The end of the run is kept for triage, so that a late failure still becomes a finding.
        let reserve = self.share(12, 0, 15);
        let may_explore = self.budget.left() > reserve || account.exploring.is_zero();
        let may_triage = self.budget.left() > reserve / 2
            || (account.triage.is_zero() && self.store.report.open_findings() == 0);
        let stale_too = !may_explore || share(account.fruitless) < MOST_FRUITLESS;
        let has_explored = !may_explore || share(account.exploring) >= LEAST_EXPLORING;
        if may_triage && has_explored && lane.waiting(stale_too) > 0 {
            return Some(Work::Triage { stale_too });
        }
        let is_early = account.exploring < FIRST_VERDICT;
        (may_explore || (is_early && self.awaits_a_tool(&**lane))).then_some(Work::Explore)
    }

    /// One `parts`th of the run, but from `least` to `most` seconds.
    fn share(&self, parts: u32, least: u64, most: u64) -> Duration {
        let part = self.time.unwrap_or(Duration::MAX) / parts;
        part.clamp(Duration::from_secs(least), Duration::from_secs(most))
    }

    fn explore(&mut self, index: usize, cases: u64) -> Result<()> {
        self.show(index, false);
        let (lane, account) = &mut self.lanes[index];
        let began = Instant::now();
        let deadline = began + ROUND.min(self.budget.left().max(ROUND / 10));
        account.generated += lane.explore(&mut self.store, deadline, cases - account.generated)?;
        account.exploring += began.elapsed();
        Ok(())
    }

    fn triage(&mut self, index: usize, stale_too: bool) -> Result<Option<Triaged>> {
        self.show(index, true);
        let patience = self.time.map_or(UNHURRIED, |_| self.share(2, 10, 45));
        let terms = Terms { budget: &self.budget, patience, started: self.started, stale_too };
        let (lane, account) = &mut self.lanes[index];
        let began = Instant::now();
        let triaged = lane.triage_next(&mut self.store, &terms)?;
        account.triage += began.elapsed();
        if !matches!(triaged, Some(Triaged::New(_))) {
            account.fruitless += began.elapsed();
        }
        Ok(triaged.inspect(|triaged| self.observer.triaged(triaged, &self.store.report)))
    }

    /// Runs a given case on every target of its campaign, and triages each failure.
    pub fn submit(
        &mut self,
        kind: CampaignKind,
        text: &str,
    ) -> Result<(Vec<Verdict>, Vec<Triaged>)> {
        let index = self.lanes.iter().position(|(lane, _)| lane.kind() == kind);
        let index = index.with_context(|| format!("the {kind} campaign has no target"))?;
        self.wake(index)?;
        let mut verdicts = Vec::new();
        for tries in SUBMISSION_TRIES {
            if verdicts.iter().all(|verdict: &Verdict| verdict.failure().is_none()) {
                verdicts = self.lanes[index].0.submit(&mut self.store, text, tries)?;
            }
        }
        let mut all = Vec::new();
        while !self.is_over()
            && let Some(triaged) = self.triage(index, true)?
        {
            all.push(triaged);
        }
        Ok((verdicts, all))
    }

    pub fn is_over(&self) -> bool {
        self.budget.is_spent()
    }

    /// The targets that were asked for by name and gave no conclusive verdict, each with its reason.
    /// A short run need not reach every configuration of a tool.
    pub fn silent_targets(&self) -> Vec<String> {
        let totals = self.totals();
        let is_conclusive = |run: &Run| run.tally.cases > run.tally.inconclusive;
        let is_silent = |target: &&Target| match totals
            .iter()
            .find(|run| run.target == target.name && run.tally.cases > 0)
        {
            Some(run) => !is_conclusive(run),
            None => !of_tool(&totals, target).any(is_conclusive),
        };
        let targets = self.lanes.iter().flat_map(|(lane, _)| lane.targets());
        let with_reason = |target: &Target| {
            let reason =
                of_tool(&totals, target).find_map(|it| it.tally.inconclusive_reason.as_ref());
            format!("{} ({})", target.name, reason.map_or("it ran no case", String::as_str))
        };
        targets.filter(|it| it.requested).filter(is_silent).map(with_reason).collect()
    }

    /// The targets that stopped working during the session and have not recovered, each with its reason.
    pub fn broken_targets(&mut self) -> Result<Vec<String>> {
        self.lanes.iter_mut().map(|(lane, _)| lane.broken_targets()).flatten_ok().collect()
    }

    /// Whether a tool that was asked for has yet to finish its first case.
    fn awaits_a_tool(&self, lane: &dyn Lane) -> bool {
        let totals = self.totals();
        let mut requested = lane.targets().iter().filter(|target| target.requested);
        requested.any(|target| of_tool(&totals, target).all(|run| run.tally.cases == 0))
    }

    fn totals(&self) -> Vec<Run> {
        let report = &self.store.report;
        report.totals(report.invocations.last().map(|latest| latest.id.as_str()))
    }

    /// Ends all processes and writes every report. It is to be called after an error too.
    pub fn finish(mut self) -> Result<Report> {
        let mut closed = Ok(());
        for (lane, _) in &mut self.lanes {
            closed = closed.and(lane.suspend()).and(lane.close(&mut self.store));
        }
        self.publish()?;
        closed.map(|()| self.store.report)
    }

    fn wake(&mut self, index: usize) -> Result<()> {
        match self.awake.replace(index) {
            Some(other) if other != index => self.lanes[other].0.suspend(),
            _ => Ok(()),
        }
    }

    fn spent(&self, on: fn(&Account) -> Duration) -> f64 {
        self.lanes.iter().map(|(_, account)| on(account).as_secs_f64()).sum()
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
            campaign: self.lanes[index].0.kind(),
            triaging,
            cases,
            cases_a_second: cases as f64 / self.spent(|account| account.exploring).max(0.001),
            findings: self.store.report.open_findings(),
            waiting: self.lanes.iter().map(|(lane, _)| lane.waiting(true)).sum(),
            deadline: self.time.and_then(|time| self.started.checked_add(time)),
        });
    }
}

enum Work {
    Explore,
    Triage { stale_too: bool },
}

/// The runs of all configurations of a target's tool.
fn of_tool<'a>(runs: &'a [Run], target: &Target) -> impl Iterator<Item = &'a Run> {
    runs.iter().filter(|run| tool_of(&run.target).0 == tool_of(&target.name).0)
}
