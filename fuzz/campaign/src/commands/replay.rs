//! `replay`: cases and findings run on each target, with nothing stored.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use console::style;
use itertools::Itertools;
use layerfuzz_core::text::printable;
use layerfuzz_core::{CampaignKind, Verdict};
use layerfuzz_mpi::{Debugger, Plan};
use layerfuzz_triage::{Fault, Finding, Fuzzer, Trial, counterparts};

use super::folders;
use crate::cases::{self, CaseFile};
use crate::cli::{ReplayArgs, Targets};
use crate::status::Status;
use crate::terminal::{note, one_line, say};

/// A case, and its finding if it was named by that.
type Item = (CaseFile, Option<Finding>);

pub fn replay(mut args: ReplayArgs) -> Result<Status> {
    let items = items(&mut args)?;
    if let Some(tool) = &args.under {
        return under_debugger(&Debugger::new(tool)?, &items, &args.targets);
    }
    let mut failed = false;
    let (mut silent, mut typos) = (Vec::new(), Vec::new());
    for kind in items.iter().map(|(case, _)| case.kind).unique() {
        let mut fuzzer = args.targets.open(kind, 0)?;
        fuzzer
            .left_out()
            .iter()
            .for_each(|sentence| note(format_args!("left out: {}", one_line(sentence))));
        typos.extend(cases::typos(&*fuzzer, items.iter().map(|(case, _)| case))?);
        let targets = fuzzer.targets().to_vec();
        let width = targets.iter().map(|target| target.name.len()).max().unwrap_or(0);
        let mut conclusive = BTreeSet::new();
        for (case, finding) in items.iter().filter(|(case, _)| case.kind == kind) {
            say(style(one_line(&heading(case, finding.as_ref()))).bold());
            // Other tools never had the fault, so its trigger is not tried on them.
            let fails_on = finding.iter().flat_map(|it| &it.fails_on);
            let affected =
                BTreeSet::from_iter(fails_on.flat_map(|name| counterparts(name, &targets)));
            for (id, target) in targets.iter().enumerate() {
                let finding = finding.as_ref().filter(|_| affected.contains(&id));
                let verdict = fuzzer.replay(&case.text, id, 1)?;
                let output = args.show_output.then(|| output_of(&*fuzzer, &verdict));
                let trial = match finding.filter(|_| verdict == Verdict::Pass) {
                    Some(finding) => fuzzer.try_fault(&Fault::of(finding, 1), id)?,
                    None => Trial { verdict, variant: None },
                };
                let is_whole = finding.is_some() && trial.verdict == Verdict::Pass;
                let remark = if is_whole { ", on its whole trigger" } else { "" };
                say(format_args!("  {:width$}  {}{remark}", target.name, describe(&trial.verdict)));
                show_variant(&trial);
                output
                    .iter()
                    .flat_map(|it| it.lines())
                    .for_each(|line| say(format_args!("    | {line}")));
                failed |= trial.verdict.failure().is_some();
                conclusive
                    .extend((!matches!(trial.verdict, Verdict::Inconclusive(_))).then_some(id));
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

fn items(args: &mut ReplayArgs) -> Result<Vec<Item>> {
    let strays =
        args.targets.take_operands(|value| folders::is_id(value) || cases::is_operand(value));
    args.paths.extend(strays.into_iter().map(PathBuf::from));
    ensure!(!args.paths.is_empty(), "name at least one case, a folder of cases, or a finding");
    let (mut items, mut files) = (Vec::new(), Vec::new());
    for path in &args.paths {
        let Some(findings) = folders::named_findings(path, &args.out)? else {
            files.push(path.clone());
            continue;
        };
        for finding in findings {
            // The user may have edited the case in a finding's folder.
            let file = path.join(finding.case.rsplit('/').next().unwrap_or_default());
            let stored = CaseFile {
                path: path.clone(),
                kind: finding.campaign,
                text: finding.case_text.clone(),
            };
            let case = if file.is_file() { CaseFile::read(&file)? } else { stored };
            let is_unchanged = case.text.lines().eq(finding.case_text.lines());
            items.push((case, is_unchanged.then_some(finding)));
        }
    }
    if !files.is_empty() {
        items
            .extend(cases::collect(files, &mut args.targets)?.into_iter().map(|case| (case, None)));
    }
    Ok(items)
}

fn heading(case: &CaseFile, finding: Option<&Finding>) -> String {
    match finding.filter(|_| !case.path.exists()) {
        Some(finding) => format!("{} {}", finding.id, finding.title),
        None => case.path.display().to_string(),
    }
}

fn output_of(fuzzer: &dyn Fuzzer, verdict: &Verdict) -> String {
    let of_failure = verdict.failure().into_iter().flat_map(|failure| {
        let traces = failure
            .stack_traces
            .iter()
            .map(|it| format!("{}:\n  {}", it.title, it.frames.join("\n  ")));
        fuzzer.output().is_none().then(|| failure.output.clone()).into_iter().chain(traces)
    });
    printable(&fuzzer.output().into_iter().chain(of_failure).filter(|it| !it.is_empty()).join("\n"))
}

fn under_debugger(debugger: &Debugger, items: &[Item], targets: &Targets) -> Result<Status> {
    let plan = |(case, _): &Item| {
        ensure!(
            case.kind == CampaignKind::Mpi,
            "--under runs ranks, and {} is no plan",
            case.path.display()
        );
        Ok(case.text.parse::<Plan>()?)
    };
    let plans: Vec<_> = items.iter().map(plan).try_collect()?;
    let mut verdicts = Vec::new();
    layerfuzz_mpi::debug(
        &targets.mpi_options(0)?,
        &plans,
        debugger,
        &mut |index, stack, verdict| {
            let (case, finding) = &items[index];
            match verdict {
                None => {
                    say(style(one_line(&format!("{} on {stack}", heading(case, finding.as_ref()))))
                        .bold())
                }
                Some(verdict) => say(format_args!("  {stack}  {}", describe(verdict))),
            }
            verdicts.extend(verdict.cloned());
        },
    )?;
    ensure!(
        verdicts.iter().any(|it| !matches!(it, Verdict::Inconclusive(_))),
        "no stack could run it"
    );
    Ok(Status::findings_if(verdicts.iter().any(|it| it.failure().is_some())))
}

/// Prints the case that failed, if it is not the one that was asked for.
pub fn show_variant(trial: &Trial) {
    if let Some(text) = &trial.variant {
        say("    in another case of the same trigger:");
        text.lines().for_each(|line| say(format_args!("      {line}")));
    }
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
