//! `suite`: an upper library's own tests on each stack, and what their outcomes suggest.

use anyhow::{Result, ensure};
use layerfuzz_core::Outcome;
use layerfuzz_mpi::{MpiOptions, Suite, conclude};

use crate::cli::SuiteArgs;
use crate::status::Status;
use crate::terminal::{Spinner, one_line, say};

pub fn suite(args: SuiteArgs) -> Result<Status> {
    let ranks = args.targets.ranks.map_or(Suite::RANKS, usize::from);
    let options = MpiOptions { ranks, ..args.targets.mpi_options(0)? };
    let spinner = Spinner::new("running the tests on each stack".to_owned());
    let runs = Suite { command: args.command, build: args.build, time: args.time }.run(&options)?;
    drop(spinner);
    for run in &runs {
        say(format_args!("{}  {}: {}", run.stack, run.outcome, one_line(&run.remark)));
        if let Some(outcome) = run.without_single_copy {
            say(format_args!("  without single copy: {outcome}"));
        }
    }
    say(conclude(&runs));
    let silent = runs.iter().filter(|run| run.outcome == Outcome::Inconclusive).count();
    let allowed = if options.wrappers.is_empty() { runs.len() - 1 } else { 0 };
    ensure!(silent <= allowed, "{silent} of {} stacks gave no conclusive verdict", runs.len());
    Ok(Status::findings_if(runs.iter().any(|run| run.outcome == Outcome::Fails)))
}
