//! Stand-alone C programs that make a plan's calls, built and run before they are handed over.

mod attempts;
mod checks;
mod code;
mod debugger;
mod exact;
mod names;
mod plain;
mod source;
#[cfg(test)]
mod tests;
mod trial;
mod writer;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_core::{Failure, Outcome, Reproducer};

use self::attempts::Attempt;
use self::checks::Checks;
pub use self::debugger::{Debugger, debug};
pub use self::names::handle_names;
use self::source::Style;
use self::trial::{Expected, HeapCheck, Program, SOURCE};
use crate::case::Plan;
use crate::model::Memory;
use crate::run::stack::Stack;
use crate::sibling::Api;

const MOST_MISMATCHES: usize = 10;
/// For all attempts together. A long plan on more ranks than cores could otherwise take hours.
const MOST_TIME: Duration = Duration::from_secs(120);

/// The first program that fails on `stack` and not on `healthy`, where the plan passes. If there is
/// none, the plainest one, which is then not said to fail. A flaky plan may need `repeats` runs.
pub fn make(
    stack: &Stack,
    healthy: Option<&Stack>,
    plan: &Plan,
    failure: &Failure,
    repeats: usize,
) -> Result<Reproducer> {
    let (mut plainest, deadline) = (None, Instant::now() + MOST_TIME);
    for attempt in attempts::in_order(plan, failure, repeats) {
        if plainest.is_some() && Instant::now() > deadline {
            break;
        }
        let Some(program) =
            source::program(stack.api(), &attempt.plan, &attempt.checks, attempt.style)
        else {
            continue;
        };
        let with_commands = |heap| {
            let commands = trial::commands(stack, plan, heap)?;
            let source = source::opening_comment(failure, stack, &commands) + &program;
            anyhow::Ok((source, commands))
        };
        let (source, _) = with_commands(attempt.runs[0])?;
        let Tried { heap, checked, output } =
            try_on_both(stack, healthy, &attempt, &source, deadline)?;
        let (source, commands) = with_commands(heap)?;
        let reproducer = Reproducer {
            file_name: SOURCE.to_owned(),
            source,
            commands,
            ranks: Some(plan.ranks),
            env: heap.environment(stack, &plan.settings),
            checked,
            output: mismatches_in(&output).filter(|_| attempt.style == Style::Plain),
        };
        if reproducer.checked[0].1 == Outcome::Fails {
            return Ok(reproducer);
        }
        plainest.get_or_insert(reproducer);
    }
    plainest.context("the plan cannot be written as a program")
}

/// A program that makes all of a plan's checks, on the data that the worker uses.
pub fn checking_program(api: Api, plan: &Plan, has_watchdog: bool) -> Result<String> {
    let remaps = plan.transfers().any(|transfer| transfer.memory == Memory::Remapped);
    let checks = Checks { watchdog: has_watchdog, ..Checks::default().widened() };
    source::program(api, plan, &checks, if remaps { Style::Mapped } else { Style::Exact })
        .context("the plan cannot be written as a program")
}

/// The lines in which a program reports wrong data, without what the launcher adds.
fn mismatches_in(output: &str) -> Option<String> {
    let lines = output.lines().filter(|line| line.starts_with("rank ")).sorted();
    Some(lines.take(MOST_MISMATCHES).join("\n")).filter(|text| !text.is_empty())
}

struct Tried {
    /// How the program was run.
    heap: HeapCheck,
    /// The outcome on the failing stack comes first.
    checked: Vec<(String, Outcome)>,
    /// What it printed there.
    output: String,
}

fn try_on_both(
    stack: &Stack,
    healthy: Option<&Stack>,
    attempt: &Attempt,
    source: &str,
    deadline: Instant,
) -> Result<Tried> {
    let build = |stack| anyhow::Ok(Program::build(stack, &attempt.plan, source, &[])?.ok());
    let run_healthy = |program: &Option<Program<'_>>, heap| match program {
        Some(program) => program.run(heap, Expected::Pass, deadline),
        None => Ok(Outcome::Inconclusive),
    };
    let usual = attempt.runs[0];
    let (own, other) = std::thread::scope(|scope| {
        let on_healthy = move |healthy| -> Result<_> {
            let program = build(healthy)?;
            Ok((run_healthy(&program, usual)?, program))
        };
        let start = |it| std::thread::Builder::new().spawn_scoped(scope, move || on_healthy(it));
        let other = healthy.map(start).transpose().context("cannot start a thread")?;
        let own = match build(stack)? {
            Some(program) => {
                (run_until_it_fails(&program, stack, attempt, deadline)?, program.output())
            }
            None => ((usual, Outcome::Inconclusive), String::new()),
        };
        let other = other.map(|it| it.join().expect("a trial does not panic")).transpose()?;
        anyhow::Ok((own, other))
    })?;
    let ((heap, outcome), output) = own;
    let mut checked = vec![(stack.name.clone(), outcome)];
    if let Some((healthy, (outcome, program))) = healthy.zip(other) {
        let outcome = if heap == usual { outcome } else { run_healthy(&program, heap)? };
        // The plan passes there, so the fault may be the program's own.
        if outcome == Outcome::Fails && checked[0].1 == Outcome::Fails {
            checked[0].1 = Outcome::Inconclusive;
        }
        checked.push((healthy.name.clone(), outcome));
    }
    Ok(Tried { heap, checked, output })
}

fn run_until_it_fails(
    program: &Program<'_>,
    stack: &Stack,
    attempt: &Attempt,
    deadline: Instant,
) -> Result<(HeapCheck, Outcome)> {
    let expected =
        if attempt.checks.watchdog { Expected::FailureOrHang } else { Expected::Failure };
    let mut outcome = Outcome::Inconclusive;
    for &heap in attempt.runs.iter().filter(|heap| heap.is_available(stack)) {
        match program.run(heap, expected, deadline)? {
            Outcome::Fails => return Ok((heap, Outcome::Fails)),
            Outcome::Passes => outcome = Outcome::Passes,
            Outcome::Inconclusive => {}
        }
    }
    Ok((attempt.runs[0], outcome))
}
