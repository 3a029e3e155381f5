//! The loop that runs what the scheduler decides, on one stack.

use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, bail};
use itertools::Itertools;
use layerfuzz_core::{Suspect, Tally, TargetId, Verdict};

use super::scheduler::{Epoch, Scheduler};
use crate::case::{Plan, Step};
use crate::model::features::Trigger;
use crate::run::pool::{Pool, Purpose};
use crate::run::stack::Stack;
use crate::run::{Cores, await_ranks};

pub struct Explorer {
    target: TargetId,
    pub scheduler: Scheduler,
    /// How many it has run.
    pub plans: u64,
    running: Option<Running>,
}

struct Running {
    pool: Pool,
    epoch: Epoch,
    /// The steps of the plans that have passed in this pool.
    history: Vec<Vec<Step>>,
}

impl Explorer {
    pub fn new(target: TargetId, stack: &Stack) -> Self {
        Self { target, scheduler: Scheduler::new(target, stack), plans: 0, running: None }
    }

    pub fn set_triggers(&mut self, triggers: Vec<Trigger>) {
        self.scheduler.set_triggers(triggers, self.running.as_mut().map(|it| &mut it.epoch));
    }

    pub fn is_starting(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.pool.is_starting())
    }

    /// Runs one batch of at most `most` plans on these cores, or else ends the epoch.
    pub fn run_batch(
        &mut self,
        stack: &Stack,
        cores: &Cores,
        most: u64,
        tally: &mut Tally,
    ) -> Result<Option<Suspect<Plan>>> {
        let started = Instant::now();
        self.await_epoch(stack)?;
        if let Some(running) = self.running.as_ref().filter(|_| stack.is_placed_by_us()) {
            running.pool.confine_to(cores);
        }
        let suspect = self.run_in_epoch(stack, most.try_into().unwrap_or(usize::MAX), tally)?;
        // The next pool then starts while another stack runs, or while a failure is triaged.
        // Outside namespaces, one that is never used would leave files that nobody knows of.
        if self.running.is_none() && stack.is_isolated() {
            self.running = Some(self.launch(stack)?);
        }
        tally.seconds += started.elapsed().as_secs_f64();
        Ok(suspect)
    }

    fn run_in_epoch(
        &mut self,
        stack: &Stack,
        most: usize,
        tally: &mut Tally,
    ) -> Result<Option<Suspect<Plan>>> {
        let Some(Running { pool, epoch, history }) = &mut self.running else { return Ok(None) };
        // Not generated while the last batch ran: spinning ranks would starve this thread.
        let mut batch = self.scheduler.next_batch(stack, epoch, most, tally);
        if batch.is_empty() {
            return self.finalize(stack);
        }
        // The memory that was free may not be enough for two stacks.
        static HUGE_TURN: Mutex<()> = Mutex::new(());
        let _turn = epoch.profile.is_huge.then(|| HUGE_TURN.lock());
        let plans = batch.iter().map(|it| &it.plan).collect_vec();
        let result = pool.run(stack, &plans, Purpose::Searching)?;
        self.scheduler.observe(stack, epoch, &batch, &result, tally);
        batch.truncate(result.last + 1);
        self.plans += batch.len() as u64;
        tally.cases += result.last as u64;
        tally.count(&result.verdict);
        tally.calls += batch.iter().map(|it| it.plan.calls).sum::<u64>();
        history.extend(batch.into_iter().map(|it| it.plan.steps));
        if let Some(failure) = result.verdict.failure().filter(|_| epoch.outlives(&result)) {
            let (ranks, settings) = (epoch.profile.ranks, epoch.profile.settings.clone());
            let case = Plan { ranks, settings, steps: history.pop().expect("one has run") };
            let failure = failure.clone();
            return Ok(Some(Suspect { target: self.target, case, failure, history: Vec::new() }));
        }
        Ok((result.verdict != Verdict::Pass)
            .then(|| self.end_epoch(stack, result.verdict))
            .flatten())
    }

    fn launch(&mut self, stack: &Stack) -> Result<Running> {
        let epoch = self.scheduler.next_epoch(stack);
        let (name, ranks) = (&stack.name, epoch.profile.ranks);
        if let Some(reason) = stack.conditions(&stack.forced_settings()).broken_by_launch(ranks) {
            bail!("{name} cannot be fuzzed on {ranks} ranks with the settings given: {reason}");
        }
        let pool = Pool::launch(stack, ranks, &epoch.profile.settings)?;
        Ok(Running { pool, epoch, history: Vec::new() })
    }

    /// Afterwards no epoch is running only if the library has refused its settings.
    fn await_epoch(&mut self, stack: &Stack) -> Result<()> {
        let mut running = self.running.take().map_or_else(|| self.launch(stack), Ok)?;
        if running.pool.is_starting() {
            let Ok(pool) = await_ranks(stack, running.pool)? else {
                self.scheduler.end_epoch(stack, &running.epoch, None);
                return Ok(());
            };
            running.pool = pool;
        }
        self.running = Some(running);
        Ok(())
    }

    /// Ends the epoch with `MPI_Finalize`, which is where some damage first shows.
    pub fn finalize(&mut self, stack: &Stack) -> Result<Option<Suspect<Plan>>> {
        self.running.take_if(|running| running.pool.is_starting());
        let Some(Running { pool, history, .. }) = &mut self.running else { return Ok(None) };
        let verdict = pool.finalize(stack)?;
        history.push(vec![Step::FINALIZE]);
        Ok(self.end_epoch(stack, verdict))
    }

    /// `verdict` is that of the last plan in the history.
    fn end_epoch(&mut self, stack: &Stack, verdict: Verdict) -> Option<Suspect<Plan>> {
        let Running { pool, epoch, history } = self.running.take()?;
        self.scheduler.end_epoch(stack, &epoch, Some(&pool.output()));
        let Verdict::Fail(failure) = verdict else { return None };
        let (ranks, settings) = (epoch.profile.ranks, &epoch.profile.settings);
        let plan = |steps| Plan { ranks, settings: settings.clone(), steps };
        let mut history = history.into_iter().map(plan).collect_vec();
        Some(Suspect { target: self.target, case: history.pop()?, failure: *failure, history })
    }
}
