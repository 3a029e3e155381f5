//! `suite`: an upper library's own tests on each stack, and what their outcomes suggest.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use layerfuzz_core::Outcome;
use layerfuzz_mpi::{Suite, SuiteRun, conclude};
use layerfuzz_triage::{Report, render};

use super::{record, run};
use crate::cli::SuiteArgs;
use crate::status::Status;
use crate::terminal::{Spinner, one_line, say};

pub fn suite(args: SuiteArgs) -> Result<Status> {
    let options = args.targets.program_options()?;
    let spinner = Spinner::new("running the tests on each stack".to_owned());
    let runs = Suite { command: args.command, build: args.build, time: args.time }.run(&options)?;
    drop(spinner);
    runs.iter().for_each(show);
    if let Some(run) = runs.iter().find(|run| run.cannot_start) {
        bail!("the set-up is broken: on {}, {}", run.stack, run.remark);
    }
    let recorded = runs.iter().filter_map(|run| run.recorded.as_ref()).collect_vec();
    let mut causes = Vec::new();
    if !recorded.is_empty() {
        record::replay(run::open_store(&args.output)?, &recorded, &args.targets, &args.output)?;
        causes = causes_met(&Report::read(&args.output.out)?, &runs);
        say("");
    }
    let confirmed = causes.iter().map(|(stack, _)| stack.clone()).dedup().collect_vec();
    conclude(&runs, &confirmed).lines().for_each(|line| say(one_line(line)));
    causes.iter().for_each(|(_, cause)| say(format_args!("  {}", one_line(cause))));

    let silent = runs.iter().filter(|run| run.outcome == Outcome::Inconclusive).count();
    let is_named_silent =
        runs.iter().any(|run| run.is_named && run.outcome == Outcome::Inconclusive);
    ensure!(
        silent < runs.len() && !is_named_silent,
        "{silent} of {} stacks gave no conclusive verdict",
        runs.len()
    );
    Ok(Status::findings_if(
        runs.iter().any(|run| run.outcome == Outcome::Fails || run.differing_line.is_some()),
    ))
}

fn show(run: &SuiteRun) {
    say(format_args!("{}  {}: {}", run.stack, run.outcome, one_line(&run.remark)));
    if let Some(outcome) = run.without_single_copy {
        say(format_args!("  without single copy: {outcome}"));
    }
    match run.differing_line.as_deref() {
        Some("") => say("  lacks a line that the other prints"),
        Some(line) => say(format_args!("  prints: {:.300}", one_line(line))),
        None => {}
    }
}

/// Each stack whose run was recorded, with a line on each cause that the program meets there.
fn causes_met(report: &Report, runs: &[SuiteRun]) -> Vec<(String, String)> {
    let is_of_a_run = |command: &String, target: &String| {
        runs.iter()
            .flat_map(|run| &run.recorded)
            .any(|it| (&it.recording.command, &it.recording.target) == (command, target))
    };
    let mut causes = Vec::new();
    for recording in report.recordings.iter().filter(|it| is_of_a_run(&it.command, &it.target)) {
        let target = &recording.target;
        for id in &recording.can_meet {
            let finding =
                report.findings.iter().find(|it| it.cause == *id && it.fails_on.contains(target));
            let known = report
                .known
                .iter()
                .find(|it| it.entry.id == *id && it.reproduces_on.contains(target));
            let name = finding
                .map(|it| format!("finding {}", it.id))
                .or(known.map(|_| format!("known {id}")));
            causes.extend(
                name.map(|name| {
                    (target.clone(), format!("{name}: {}", render::title_of(report, id)))
                }),
            );
        }
    }
    causes
}
