//! Runs the scheduler's jobs, one on each core.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use layerfuzz_core::{CoverageTable, Exploration, Round, Tally, TargetId};

use super::coverage::Coverage;
use super::job::{Job, JobResult};
use super::scheduler::{Scheduler, Selection};
use crate::language::Program;
use crate::run::{Testbed, parallel};

pub struct Explorer {
    testbed: Arc<Testbed>,
    scheduler: Scheduler,
    coverage: Coverage,
    running_jobs: usize,
    /// The new programs of the running jobs.
    running_programs: u64,
    sender: Sender<(Job, Result<JobResult>)>,
    finished: Receiver<(Job, Result<JobResult>)>,
}

impl Explorer {
    pub fn new(seed: u64, testbed: Arc<Testbed>, selection: Selection) -> Self {
        let (scheduler, coverage) =
            (Scheduler::new(seed, &testbed.targets, selection), Coverage::default());
        let (sender, finished) = channel();
        Self {
            testbed,
            scheduler,
            coverage,
            running_jobs: 0,
            running_programs: 0,
            sender,
            finished,
        }
    }

    pub fn resume(&mut self, corpus: Vec<Program>, coverage: &[CoverageTable]) {
        self.scheduler.resume(corpus, coverage);
    }

    /// Counts the time since `start`, on every core, as given to `target`.
    pub fn charge(&mut self, target: TargetId, start: Instant) {
        self.scheduler.charge(target, start.elapsed().as_secs_f64() * parallel::cores() as f64);
    }

    pub fn coverage(&self) -> Vec<CoverageTable> {
        self.coverage.tables().into_iter().chain(self.scheduler.coverage()).collect()
    }

    /// Runs jobs until one fails or the round is over. Some may still be running then, so that no
    /// core idles between rounds.
    pub fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Program>> {
        let mut found = self.nothing_found();
        loop {
            // No round follows the one that generates the last program, so it waits for all jobs.
            let is_last = found.generated >= round.cases;
            if !is_last && (!found.suspects.is_empty() || Instant::now() >= round.deadline) {
                return Ok(found);
            }
            while self.running_jobs < parallel::cores() {
                let allowed = round.cases.saturating_sub(found.generated + self.running_programs);
                let Some(job) = self.scheduler.next_job(allowed, round.avoid) else { break };
                self.start(job)?;
            }
            if self.running_jobs == 0 {
                return Ok(found);
            }
            let left = round.deadline.saturating_duration_since(Instant::now());
            let timeout = if is_last { Duration::MAX } else { left };
            if let Ok((job, result)) = self.finished.recv_timeout(timeout) {
                self.collect(&job, result, &mut found)?;
            }
        }
    }

    /// Waits for the running jobs.
    pub fn drain(&mut self) -> Result<Exploration<Program>> {
        let mut found = self.nothing_found();
        while self.running_jobs > 0 {
            let (job, result) = self.finished.recv()?;
            self.collect(&job, result, &mut found)?;
        }
        Ok(found)
    }

    fn start(&mut self, job: Job) -> Result<()> {
        let (testbed, sender) = (Arc::clone(&self.testbed), self.sender.clone());
        let new_programs = job.new_programs;
        let work = move || {
            let result =
                catch_unwind(AssertUnwindSafe(|| job.run(&testbed))).unwrap_or_else(|_| {
                    let Job { numbers, seed, .. } = &job;
                    Err(anyhow!("a bug in layerfuzz, on programs {numbers:?} of seed {seed}"))
                });
            // This fails only if the campaign has been dropped.
            let _ = sender.send((job, result));
        };
        let thread = std::thread::Builder::new().stack_size(parallel::STACK_BYTES);
        thread.spawn(work).context("cannot start a thread")?;
        self.running_jobs += 1;
        self.running_programs += new_programs;
        Ok(())
    }

    fn collect(
        &mut self,
        job: &Job,
        result: Result<JobResult>,
        found: &mut Exploration<Program>,
    ) -> Result<()> {
        self.running_jobs -= 1;
        self.running_programs -= job.new_programs;
        let result = result?;
        found.interesting.extend(self.scheduler.record(job, &result));
        found.generated += job.new_programs;
        found.suspects.extend(result.suspects);
        result.tallies.iter().for_each(|(target, tally)| found.tallies[*target] += tally);
        self.coverage.merge(result.coverage);
        Ok(())
    }

    fn nothing_found(&self) -> Exploration<Program> {
        let tallies = vec![Tally::default(); self.testbed.targets.len()];
        Exploration { generated: 0, tallies, suspects: Vec::new(), interesting: Vec::new() }
    }
}
