//! Builds and runs a reproducer, and tells its own failure from a launch that failed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::process::{self, Ending, Limits};
use layerfuzz_core::{Outcome, Symptom, environment, scratch};
use layerfuzz_rank::shared_memory;

use super::{PROGRAM, SOURCE, build_arguments, source};
use crate::case::Plan;
use crate::run::stack::{Launch, Stack, cache_folder};

/// Linked beside the reproducer. Each rank that gets through `MPI_Init` copies its memory map to
/// [`LOG`], and adds [`EXITED`] if it calls `exit`. It leaves the heap as it is.
const LOG_START: &str = include_str!("log_start.c");
const LOG: &str = "started";
const EXITED: &str = "exited\n";
/// MPICH's launcher exits with this once a rank has been killed, by whomever.
const RANK_KILLED: Ending = Ending::Exited(9);

pub fn check(
    stack: &Stack,
    plan: &Plan,
    source: &str,
    tries: usize,
    symptom: Symptom,
) -> Result<Outcome> {
    let folder = match stack.options.listen {
        // Other hosts see the cache, since the worker is in it.
        Some(_) => scratch::folder_in(&cache_folder()?)?,
        None => scratch::folder_for_programs()?,
    };
    let folder = folder.path();
    let files = [(SOURCE, source), ("log_start.c", LOG_START)];
    files
        .iter()
        .try_for_each(|(name, text)| fs::write(folder.join(name), text))
        .with_context(scratch::advice)?;
    let log_start = ["log_start.c", "-Wl,--wrap=MPI_Init"].map(String::from).to_vec();
    if stack.wrapper.compile(folder, &[log_start, build_arguments(stack, plan)].concat()).is_err() {
        return Ok(Outcome::Inconclusive);
    }
    let mut outcome = Outcome::Inconclusive;
    for _ in 0..tries {
        match run(stack, plan, folder, symptom)? {
            Outcome::Fails => return Ok(Outcome::Fails),
            Outcome::Passes => outcome = Outcome::Passes,
            Outcome::Inconclusive => {}
        }
    }
    Ok(outcome)
}

fn run(stack: &Stack, plan: &Plan, folder: &Path, symptom: Symptom) -> Result<Outcome> {
    let watchdog = source::watchdog_seconds(plan);
    let program = vec![folder.join(PROGRAM).display().to_string(), watchdog.to_string()];
    let launch = Launch {
        ranks: plan.ranks,
        settings: &plan.settings,
        program,
        scratch: folder,
        env: Vec::new(),
    };
    let launch_seconds = if stack.options.launcher.is_some() { 30 } else { 5 };
    fs::write(folder.join(LOG), "")?;
    let finished =
        process::run(&mut stack.command(launch)?, Limits::seconds(launch_seconds + 2 * watchdog));
    let log = String::from_utf8_lossy(&fs::read(folder.join(LOG))?).into_owned();
    if !stack.is_isolated() && stack.options.listen.is_none() {
        shared_memory::files_in(&log).into_iter().for_each(|file| drop(fs::remove_file(file)));
    }
    let finished = finished?;
    let was_killed = match finished.ending {
        RANK_KILLED => !log.contains(EXITED),
        ending => ending.outside_cause().is_some(),
    };
    let shortage = environment::shortage_in(&finished.stderr_text());
    Ok(match finished.ending {
        _ if log.is_empty() => Outcome::Inconclusive,
        Ending::Exited(0) => Outcome::Passes,
        _ if was_killed || shortage.is_some() => Outcome::Inconclusive,
        Ending::Exited(_) | Ending::Signalled(_) => Outcome::Fails,
        // A launcher can itself get stuck over the ranks that the watchdog ends.
        Ending::TimedOut if symptom == Symptom::Hang => Outcome::Fails,
        Ending::TimedOut | Ending::Flooded => Outcome::Inconclusive,
    })
}
