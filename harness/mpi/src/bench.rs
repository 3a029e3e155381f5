//! Runs single plans for triage, on pools that it keeps for as long as they stay healthy.

use anyhow::Result;
use layerfuzz_core::{Start, TargetId, Verdict};

use crate::conditions::Conditions;
use crate::model::{self, Resolved};
use crate::plan::{Plan, Settings, Step};
use crate::pool::{Care, Pool};
use crate::stack::Stack;

/// Shrinking keeps coming back to a few sizes and settings.
const KEPT_POOLS: usize = 6;

pub struct Bench {
    pub stacks: Vec<Stack>,
    /// The least recently used comes first.
    pools: Vec<(TargetId, Pool)>,
}

impl Bench {
    pub fn new(stacks: Vec<Stack>) -> Self {
        Self { stacks, pools: Vec::new() }
    }

    pub fn rest(&mut self) {
        self.pools.clear();
    }

    pub fn run(&mut self, target: TargetId, plan: &Plan, start: Start) -> Result<Verdict> {
        let stack = &self.stacks[target];
        let (settings, resolved) = (stack.own_settings(&plan.settings), plan.resolve());
        if let Some(reason) = obstacle(stack, plan, &resolved, &settings) {
            return Ok(Verdict::Inconclusive(reason));
        }
        let fits = |(own, pool): &(TargetId, Pool)| {
            *own == target && pool.size() == plan.ranks && pool.settings == settings
        };
        let kept = self.pools.iter().position(fits).map(|index| self.pools.remove(index).1);
        let mut pool = match kept.filter(|_| start == Start::Warm) {
            Some(pool) => pool,
            None => match launch(stack, plan.ranks, &settings)? {
                Ok(pool) => pool,
                Err(reason) => return Ok(Verdict::Inconclusive(reason)),
            },
        };
        let care = if start == Start::Fresh { Care::Confirming } else { Care::Shrinking };
        let verdict = pool.run(stack, plan, &resolved, care)?.verdict;
        if verdict == Verdict::Pass && plan.steps.last() != Some(&Step::Finalize) {
            self.pools.drain(..(self.pools.len() + 1).saturating_sub(KEPT_POOLS));
            self.pools.push((target, pool));
        }
        Ok(verdict)
    }
}

/// A library may refuse forced settings. One that does not start without any is a broken set-up.
pub fn launch(stack: &Stack, ranks: usize, settings: &Settings) -> Result<Result<Pool, String>> {
    match Pool::start(stack, ranks, settings) {
        Ok(pool) => Ok(Ok(pool)),
        Err(_) if settings.is_empty() => Pool::start(stack, ranks, settings)
            .map(Ok)
            .map_err(|error| error.context(format!("cannot start {}", stack.name))),
        Err(error) => Ok(Err(format!("the ranks did not start with these settings: {error:#}"))),
    }
}

/// Why this stack can give no verdict on the plan.
fn obstacle(
    stack: &Stack,
    plan: &Plan,
    resolved: &[Resolved],
    settings: &Settings,
) -> Option<String> {
    let options = &stack.options;
    if options.as_installed && !settings.is_empty() {
        return Some("the plan forces settings, which --as-installed rules out".to_owned());
    }
    let makes_grid =
        resolved.iter().flat_map(|step| &step.created).any(|comm| comm.grid().is_some());
    let lacking = plan.transfers().find_map(|transfer| stack.abilities.lack(transfer));
    if let Some(lacking) = lacking.or((makes_grid && !stack.abilities.blacs).then_some("BLACS")) {
        return Some(format!("{} has no {lacking}", stack.name));
    }
    let needed = model::rank_memory(plan, resolved);
    if needed > options.rank_budget() {
        let [needed, budget] = [needed, options.rank_budget()].map(bytesize::ByteSize);
        return Some(format!(
            "the plan needs {needed} on a rank, and the budget is {budget}; raise --max-bytes"
        ));
    }
    let conditions = Conditions::of(settings);
    if !conditions.allow_world(plan.ranks) {
        return Some("a forced algorithm is documented to need two ranks".to_owned());
    }
    plan.steps
        .iter()
        .zip(resolved)
        .find_map(|(step, resolved)| conditions.broken_by(step, resolved))
}
