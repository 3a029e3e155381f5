//! Measures what stored plans reach, for pruning a corpus.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{CoverageKey, Verdict, coverage_key};

use crate::bench::{await_ranks, obstacle};
use crate::plan::{Plan, Step};
use crate::pool::{Care, Pool};
use crate::stack::Stack;

/// Adds the edges that each plan takes on `stack` to its marks. A plan that does not pass gets a
/// mark of its own, so that it is kept. The ranks end cleanly, so a gcov build writes its counts.
pub fn add_edges(stack: &Stack, plans: &[Plan], marks: &mut [Vec<CoverageKey>]) -> Result<()> {
    let launches =
        plans.iter().zip(marks).into_group_map_by(|(plan, _)| (plan.ranks, &plan.settings));
    for ((ranks, settings), group) in launches {
        if stack.own_settings(settings) != *settings {
            continue;
        }
        let mut live = None;
        for (plan, marks) in group {
            let resolved = plan.resolve();
            if live.is_none() && obstacle(stack, plan, &resolved, settings).is_none() {
                live = await_ranks(stack, Pool::launch(stack, ranks, settings)?)?.ok();
            }
            let pool =
                live.as_mut().filter(|_| obstacle(stack, plan, &resolved, settings).is_none());
            let run =
                pool.map(|pool| pool.run(stack, plan, &resolved, Care::Confirming)).transpose()?;
            match &run {
                Some(run) if run.verdict == Verdict::Pass => {
                    marks.extend(run.edges.iter().map(|edge| coverage_key((&stack.name, edge))));
                }
                _ => marks.push(coverage_key(plan.to_string())),
            }
            if run.is_some_and(|run| !run.is_complete || plan.steps.contains(&Step::Finalize)) {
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
