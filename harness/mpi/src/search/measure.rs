//! Measures what stored plans reach, for pruning a corpus.

use std::time::Duration;

use crate::case::Plan;
use crate::run::await_ranks;
use crate::run::pool::{Pool, Purpose};
use crate::run::stack::Stack;
use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{CoverageKey, Verdict, coverage_key};

/// Adds the edges that each plan takes on `stack` to its keys. A plan that does not pass gets a
/// key of its own, so that it is kept. The ranks end cleanly, so a gcov build writes its counts.
pub fn add_edges(stack: &Stack, plans: &[Plan], keys: &mut [Vec<CoverageKey>]) -> Result<()> {
    let launches =
        plans.iter().zip(keys).into_group_map_by(|(plan, _)| (plan.ranks, plan.launch_settings()));
    for ((ranks, settings), group) in launches {
        let settings = &settings;
        if stack.family.own_settings(settings) != *settings {
            continue;
        }
        let mut live = None;
        for (plan, keys) in group {
            let resolved = plan.resolve();
            if live.is_none() && stack.obstacle(plan, &resolved, settings).is_none() {
                live = await_ranks(stack, Pool::launch(stack, ranks, settings)?)?.ok();
            }
            let pool =
                live.as_mut().filter(|_| stack.obstacle(plan, &resolved, settings).is_none());
            let run =
                pool.map(|pool| pool.run_plan(stack, plan, Purpose::Confirming)).transpose()?;
            match &run {
                Some(run) if run.verdict == Verdict::Pass => {
                    keys.extend(run.edges.iter().map(|edge| coverage_key((&stack.name, edge))));
                }
                _ => keys.push(coverage_key(plan.to_string())),
            }
            if run.is_some_and(|run| !run.is_complete || plan.finalizes()) {
                live = None;
            }
        }
        if let Some(mut pool) = live {
            pool.finalize(stack)?;
            pool.await_exit(Duration::from_secs(10));
        }
    }
    Ok(())
}
