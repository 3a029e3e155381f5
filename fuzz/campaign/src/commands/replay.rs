//! `replay`: cases run once on each target, with nothing stored.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use console::style;
use itertools::Itertools;
use layerfuzz_core::Verdict;

use crate::cases;
use crate::cli::ReplayArgs;
use crate::status::Status;
use crate::terminal::{note, one_line, say};

pub fn replay(mut args: ReplayArgs) -> Result<Status> {
    let cases = cases::collect(args.paths, &mut args.targets)?;
    let mut failed = false;
    let (mut silent, mut typos) = (Vec::new(), Vec::new());
    for kind in cases.iter().map(|case| case.kind).unique() {
        let mut fuzzer = args.targets.open(kind, 0)?;
        fuzzer
            .left_out()
            .iter()
            .for_each(|sentence| note(format_args!("left out: {}", one_line(sentence))));
        typos.extend(cases::typos(&*fuzzer, &cases)?);
        let targets = fuzzer.targets().to_vec();
        let width = targets.iter().map(|target| target.name.len()).max().unwrap_or(0);
        let mut conclusive = BTreeSet::new();
        for case in cases.iter().filter(|case| case.kind == kind) {
            say(style(case.path.display()).bold());
            for (id, target) in targets.iter().enumerate() {
                let verdict = fuzzer.replay(&case.text, id, 1)?;
                say(format_args!("  {:width$}  {}", target.name, describe(&verdict)));
                failed |= verdict.failure().is_some();
                conclusive.extend((!matches!(verdict, Verdict::Inconclusive(_))).then_some(id));
            }
        }
        fuzzer.suspend()?;
        let wanted =
            targets.into_iter().enumerate().filter(|(_, it)| it.requested || conclusive.is_empty());
        silent.extend(wanted.filter(|(id, _)| !conclusive.contains(id)).map(|(_, it)| it.name));
    }
    ensure!(typos.is_empty(), typos.join("\n"));
    ensure!(silent.is_empty(), "no conclusive verdict came from {}", silent.join(", "));
    Ok(Status::findings_if(failed))
}

pub fn describe(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Pass => style("pass").green().to_string(),
        Verdict::Inconclusive(reason) => {
            format!("{}: {}", style("inconclusive").yellow(), one_line(reason))
        }
        Verdict::Fail(failure) => {
            format!(
                "{} ({}): {}",
                style("fail").red().bold(),
                failure.symptom,
                one_line(&failure.summary)
            )
        }
    }
}
