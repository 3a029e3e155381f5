//! Runs a test program on a sibling of MPI. No recorder watches it, so only its time limit ends a
//! hang.

use std::time::{Duration, Instant};

use anyhow::Result;
use layerfuzz_core::process::{self, Ending, Limits};
use layerfuzz_core::{Outcome, scratch};

use super::Attempt;
use crate::model::Settings;
use crate::record::{LOADER_ERRORS, ProgramRun, ending_in_words};
use crate::run::stack::{Launch, Stack};
use crate::sibling::Sibling;

pub fn attempt(
    stack: &Stack,
    sibling: &dyn Sibling,
    words: Vec<String>,
    settings: &Settings,
    time: Duration,
) -> Result<Attempt> {
    let Some(name) = words.first() else {
        let remark = format!("no BLACS tester is packaged for {}; name one", stack.api().name());
        return Ok(Attempt::not_run(remark, false));
    };
    let Ok(program) = which::which(name) else {
        return Ok(Attempt::not_run(format!("cannot find the program {name}"), false));
    };
    if stack.is_linked_against_another(&program) {
        return Ok(Attempt::not_run(format!("{name} is linked against another library"), false));
    }
    let (logs, ranks, env) =
        (scratch::folder()?, stack.options.ranks, Vec::from_iter(stack.yielding()));
    let launch = Launch { ranks, settings, program: words.clone(), scratch: logs.path(), env };
    let started = Instant::now();
    let limits = Limits { time, ..Limits::seconds(0) };
    let finished = process::run(&mut stack.command_for_program(sibling, launch)?, limits)?;
    let ending = ending_in_words(&finished, time);
    let outcome = match finished.ending {
        Ending::Exited(0) => Outcome::Passes,
        Ending::Flooded => Outcome::Inconclusive,
        _ if LOADER_ERRORS.iter().any(|it| finished.stderr_text().contains(it)) => {
            return Ok(Attempt::not_run(format!("{name} does not start: {ending}"), true));
        }
        _ => Outcome::Fails,
    };
    let (remark, seconds) = (ending.clone(), started.elapsed().as_secs_f64());
    let run = Some(ProgramRun { finished, ending, seconds, logs });
    Ok(Attempt { outcome, remark, cannot_start: false, words, run })
}
