//! Runs single plans for triage, on pools that it keeps for as long as they stay healthy.

use super::code::Address;
use super::pool::{CallStack, Pool, Purpose, Trace};
use super::stack::Stack;
use crate::case::Plan;
use crate::model::{Settings, Transfer};
use anyhow::Result;
use indexmap::IndexSet;
use itertools::Itertools;
use layerfuzz_core::{CoverageKey, Start, Tally, TargetId, Verdict, coverage_key, process};

/// Shrinking keeps coming back to a few sizes and settings.
const MOST_IDLE_POOLS: usize = 8;
/// A spare pool is launched ahead of its use, up to this size. A larger launch already keeps the
/// cores busy.
const LARGEST_SPARE: usize = 3;

pub struct Runner {
    pub stacks: Vec<Stack>,
    /// Those that the latest plan took.
    pub edges: Vec<CoverageKey>,
    /// What the ranks of the latest plan have printed, if they were started for it.
    pub output: String,
    /// The least recently used comes first.
    kept: Vec<IdlePool>,
    /// The target, ranks and settings of the latest new pool.
    last_launch: Option<(TargetId, usize, Settings)>,
}

/// What was seen of one run.
pub struct Observation {
    pub verdict: Verdict,
    /// Every rank is done with the plan, if perhaps with wrong data or an error.
    pub is_complete: bool,
    pub stacks: Vec<CallStack>,
    /// The reason if there is none.
    pub trace: Result<Trace, String>,
}

impl Observation {
    fn not_run(reason: String) -> Self {
        Self {
            verdict: Verdict::Inconclusive(reason.clone()),
            is_complete: false,
            stacks: Vec::new(),
            trace: Err(reason),
        }
    }
}

struct IdlePool {
    target: TargetId,
    pool: Pool,
    /// It has given wrong data, and may have been damaged on the way.
    has_failed: bool,
}

impl Runner {
    pub fn new(stacks: Vec<Stack>) -> Self {
        Self {
            stacks,
            edges: Vec::new(),
            output: String::new(),
            kept: Vec::new(),
            last_launch: None,
        }
    }

    pub fn suspend(&mut self) {
        self.kept.clear();
    }

    pub fn discard_used_pools(&mut self) {
        self.kept.retain(|kept| kept.pool.is_unused());
    }

    pub fn run(&mut self, target: TargetId, plan: &Plan, start: Start) -> Result<Verdict> {
        let purpose = match start {
            Start::Fresh => Purpose::Confirming,
            Start::Patient => Purpose::Proving,
            Start::Warm => Purpose::Shrinking,
        };
        Ok(self.observe(target, plan, start, purpose, None)?.verdict)
    }

    /// Records which of these blocks run, or else which of all the library's.
    pub fn trace(
        &mut self,
        target: TargetId,
        plan: &Plan,
        start: Start,
        only: Option<&IndexSet<Address>>,
    ) -> Result<Observation> {
        self.observe(target, plan, start, Purpose::Tracing, only)
    }

    fn observe(
        &mut self,
        target: TargetId,
        plan: &Plan,
        start: Start,
        purpose: Purpose,
        only: Option<&IndexSet<Address>>,
    ) -> Result<Observation> {
        let (settings, resolved) =
            (self.stacks[target].family.own_settings(&plan.launch_settings()), plan.resolve());
        self.output.clear();
        if let Some(reason) = self.stacks[target].obstacle(plan, &resolved, &settings) {
            return Ok(Observation::not_run(reason));
        }
        let mut kept = match self.take(target, plan.ranks, &settings, start)? {
            Ok(kept) => kept,
            Err(reason) => return Ok(Observation::not_run(reason)),
        };
        let stack = &self.stacks[target];
        let plans = [&stack.api().lower(plan.ranks, plan.steps.clone(), resolved)];
        let mut tracing = Ok(());
        if purpose == Purpose::Tracing && kept.pool.load_libraries(stack, &plans)?.is_none() {
            tracing = kept.pool.start_tracing(stack, only).map_err(|error| format!("{error:#}"));
        }
        let run = kept.pool.run(stack, &plans, purpose)?;
        let trace = tracing.map(|()| kept.pool.trace());
        if start == Start::Fresh {
            self.output = kept.pool.printed();
        }
        self.edges = run.edges.iter().map(|edge| coverage_key((target, edge))).collect();
        // The earlier failure may have caused this one, so it is tried again in another pool.
        if kept.has_failed && !run.is_complete {
            drop(kept);
            return self.observe(target, plan, start, purpose, only);
        }
        kept.has_failed |= run.verdict != Verdict::Pass;
        let is_alive = run.is_complete && !plan.finalizes();
        let is_clean =
            run.verdict == Verdict::Pass && !plan.transfers().any(Transfer::may_leave_messages);
        // An upper library has its own copies of the world.
        let can_renew = stack.libraries_for(&plan.steps).next().is_none();
        if is_alive && (is_clean || can_renew && kept.pool.renew_world()) {
            self.keep(kept);
        }
        Ok(Observation {
            verdict: run.verdict,
            is_complete: run.is_complete,
            stacks: run.stacks,
            trace,
        })
    }

    fn take(
        &mut self,
        target: TargetId,
        ranks: usize,
        settings: &Settings,
        start: Start,
    ) -> Result<Result<IdlePool, String>> {
        let fits = |kept: &IdlePool| {
            kept.target == target && kept.pool.size() == ranks && kept.pool.settings == *settings
        };
        let is_used = |kept: &IdlePool| fits(kept) && !kept.pool.is_unused();
        if let Some(index) = self.kept.iter().rposition(is_used).filter(|_| start == Start::Warm) {
            return Ok(Ok(self.kept.remove(index)));
        }
        // A spare that is never used costs as much as one that is, so only a launch that has just
        // been needed twice gets one.
        let launch = Some((target, ranks, settings.clone()));
        let is_recurring = std::mem::replace(&mut self.last_launch, launch) == self.last_launch;
        self.kept.retain(|kept| !is_used(kept));
        let spare = self.kept.iter().position(fits).map(|index| self.kept.remove(index).pool);
        self.make_room(target, ranks);
        let pool = spare.map_or_else(|| Pool::launch(&self.stacks[target], ranks, settings), Ok)?;
        // Outside namespaces, a spare that is never used would leave files that nobody knows of.
        let wants_spare =
            is_recurring && ranks <= LARGEST_SPARE && self.stacks[target].is_isolated();
        if wants_spare && std::thread::available_parallelism()?.get() > 1 {
            let spare = Pool::launch(&self.stacks[target], ranks, settings)?;
            self.keep(IdlePool { target, pool: spare, has_failed: false });
        }
        Ok(await_ranks(&self.stacks[target], pool)?.map(|pool| IdlePool {
            target,
            pool,
            has_failed: false,
        }))
    }

    /// Ends kept pools until `/dev/shm` can take this many more ranks.
    pub fn make_room(&mut self, target: TargetId, ranks: usize) {
        while !self.kept.is_empty() && self.stacks[target].shared_memory_shortage(ranks).is_some() {
            self.kept.remove(0);
        }
    }

    fn keep(&mut self, kept: IdlePool) {
        self.kept.drain(..(self.kept.len() + 1).saturating_sub(MOST_IDLE_POOLS));
        self.kept.push(kept);
    }
}

/// A library may refuse forced settings. One that does not start without any is a broken set-up.
pub fn await_ranks(stack: &Stack, pool: Pool) -> Result<Result<Pool, String>> {
    let (ranks, settings) = (pool.size(), pool.settings.clone());
    let started = counted_start(stack, pool);
    process::ensure_not_cancelled()?;
    match started {
        Ok(pool) => Ok(Ok(pool)),
        Err(_) if settings.is_empty() => {
            let again = counted_start(stack, Pool::launch(stack, ranks, &settings)?);
            again.map(Ok).map_err(|error| error.context(format!("cannot start {}", stack.name)))
        }
        Err(error) => Ok(Err(format!("the ranks did not start with these settings: {error:#}"))),
    }
}

fn counted_start(stack: &Stack, pool: Pool) -> Result<Pool> {
    let forced = pool.settings.iter().map(|(name, value)| format!("{name}={value}")).collect_vec();
    let started = pool.ready(stack);
    let reason = started.as_ref().err().map(|error| match forced.len() {
        0 => format!("{error:#}"),
        1..=3 => format!("under {}, {error:#}", forced.join(" ")),
        // A summary shows only the start of a reason, so a long list comes last.
        many => format!("under {many} settings, {error:#}\nThe settings: {}", forced.join(" ")),
    });
    *stack.launches.lock().expect("no holder panics") += &Tally {
        launches: 1,
        failed_launches: reason.is_some().into(),
        failed_launch_reason: reason,
        ..Tally::default()
    };
    started
}
