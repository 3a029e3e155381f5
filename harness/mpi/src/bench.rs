//! Runs single plans for triage, on pools that it keeps for as long as they stay healthy.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{CoverageKey, Start, Tally, TargetId, Verdict, coverage_key, process};

use crate::model::{self, Resolved};
use crate::plan::settings::TRANSPORT;
use crate::plan::{Plan, Settings, Step, Transfer};
use crate::pool::{Care, Pool};
use crate::stack::Stack;

/// Shrinking keeps coming back to a few sizes and settings.
const KEPT_POOLS: usize = 8;
/// A larger launch keeps the cores busy by itself, so a spare beside it gains nothing.
const LARGEST_SPARE: usize = 3;

pub struct Bench {
    pub stacks: Vec<Stack>,
    /// Those that the latest plan took.
    pub edges: Vec<CoverageKey>,
    /// The least recently used comes first.
    kept: Vec<Kept>,
}

struct Kept {
    target: TargetId,
    pool: Pool,
    /// It has given wrong data, and may have been damaged on the way.
    is_survivor: bool,
}

impl Bench {
    pub fn new(stacks: Vec<Stack>) -> Self {
        Self { stacks, edges: Vec::new(), kept: Vec::new() }
    }

    pub fn suspend(&mut self) {
        self.kept.clear();
    }

    pub fn forget_used(&mut self) {
        self.kept.retain(|kept| kept.pool.is_unused());
    }

    pub fn run(&mut self, target: TargetId, plan: &Plan, start: Start) -> Result<Verdict> {
        let (settings, resolved) =
            (self.stacks[target].own_settings(&plan.settings), plan.resolve());
        if let Some(reason) = obstacle(&self.stacks[target], plan, &resolved, &settings) {
            return Ok(Verdict::Inconclusive(reason));
        }
        let mut kept = match self.take(target, plan.ranks, &settings, start)? {
            Ok(kept) => kept,
            Err(reason) => return Ok(Verdict::Inconclusive(reason)),
        };
        let care = if start == Start::Fresh { Care::Confirming } else { Care::Shrinking };
        let stack = &self.stacks[target];
        let run = kept.pool.run(stack, plan, &resolved, care)?;
        self.edges = run.edges.iter().map(|edge| coverage_key((target, edge))).collect();
        if kept.is_survivor && !run.is_complete {
            drop(kept);
            return self.run(target, plan, start);
        }
        kept.is_survivor |= run.verdict != Verdict::Pass;
        let is_alive = run.is_complete && plan.steps.last() != Some(&Step::Finalize);
        let is_clean =
            run.verdict == Verdict::Pass && !plan.transfers().any(Transfer::has_empty_block);
        if is_alive && (is_clean || is_unharmed(stack, &mut kept.pool, plan)?) {
            self.keep(kept);
        }
        Ok(run.verdict)
    }

    fn take(
        &mut self,
        target: TargetId,
        ranks: usize,
        settings: &Settings,
        start: Start,
    ) -> Result<Result<Kept, String>> {
        let fits = |kept: &Kept| {
            kept.target == target && kept.pool.size() == ranks && kept.pool.settings == *settings
        };
        let is_used = |kept: &Kept| fits(kept) && !kept.pool.is_unused();
        if let Some(index) = self.kept.iter().rposition(is_used).filter(|_| start == Start::Warm) {
            return Ok(Ok(self.kept.remove(index)));
        }
        // Only a pool that was asked for before is likely to be asked for again.
        let is_recurring = settings.len() <= 2 || self.kept.iter().any(fits);
        self.kept.retain(|kept| !is_used(kept));
        let spare = self.kept.iter().position(fits).map(|index| self.kept.remove(index).pool);
        self.make_room(target, ranks);
        let pool = spare.map_or_else(|| Pool::launch(&self.stacks[target], ranks, settings), Ok)?;
        // Outside namespaces, a spare that is never used would leave files that nobody knows of.
        let wants_spare =
            is_recurring && ranks <= LARGEST_SPARE && self.stacks[target].is_isolated();
        if wants_spare && std::thread::available_parallelism()?.get() > 1 {
            let spare = Pool::launch(&self.stacks[target], ranks, settings)?;
            self.keep(Kept { target, pool: spare, is_survivor: false });
        }
        Ok(await_ranks(&self.stacks[target], pool)?.map(|pool| Kept {
            target,
            pool,
            is_survivor: false,
        }))
    }

    /// Ends kept pools until `/dev/shm` can take this many more ranks.
    pub fn make_room(&mut self, target: TargetId, ranks: usize) {
        while !self.kept.is_empty() && self.stacks[target].shared_memory_shortage(ranks).is_some() {
            self.kept.remove(0);
        }
    }

    fn keep(&mut self, kept: Kept) {
        self.kept.drain(..(self.kept.len() + 1).saturating_sub(KEPT_POOLS));
        self.kept.push(kept);
    }
}

/// Whether the plan's calls work on plain data. A stray message would now meet one of them.
fn is_unharmed(stack: &Stack, pool: &mut Pool, failed: &Plan) -> Result<bool> {
    let plain = failed.with_transfers(|transfer| *transfer = transfer.echo());
    match model::validate(&plain) {
        Ok(resolved) if plain != *failed => {
            Ok(pool.run(stack, &plain, &resolved, Care::Shrinking)?.verdict == Verdict::Pass)
        }
        _ => Ok(false),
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

/// Why this stack can give no verdict on the plan.
pub fn obstacle(
    stack: &Stack,
    plan: &Plan,
    resolved: &[Resolved],
    settings: &Settings,
) -> Option<String> {
    let options = &stack.options;
    if options.as_installed && !settings.is_empty() {
        return Some("the plan forces settings, which --as-installed rules out".to_owned());
    }
    if !options.picks_transport() && settings.contains_key(TRANSPORT) {
        return Some("the plan forces a transport, which --listen rules out".to_owned());
    }
    if let Some(unknown) = stack.unknown_setting(settings) {
        return Some(unknown.message);
    }
    if let Some(name) =
        settings.iter().find_map(|(name, value)| stack.overriding_variable(name, value))
    {
        return Some(format!("the plan sets {name}, and --env gives it another value"));
    }
    if let Some(lacking) = stack.abilities.lack_for(plan, resolved) {
        return Some(format!("{} has no {lacking}", stack.name));
    }
    let needed = model::rank_memory(plan, resolved);
    if needed > options.rank_budget() {
        let [needed, budget] = [needed, options.rank_budget()].map(bytesize::ByteSize);
        return Some(format!(
            "the plan needs {needed} on a rank, and the budget is {budget}; raise --max-bytes"
        ));
    }
    let conditions = stack.conditions(settings);
    let mut steps = plan.steps.iter().zip(resolved);
    let by_step = || steps.find_map(|(step, resolved)| conditions.broken_by(step, resolved));
    conditions.broken_by_launch(plan.ranks).or_else(by_step)
}
