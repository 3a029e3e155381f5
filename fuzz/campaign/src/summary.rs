//! The summary of an output folder, as the terminal shows it.

use std::path::Path;

use console::style;
use indicatif::HumanCount;
use itertools::Itertools;
use layerfuzz_triage::{Finding, Report, render};

use crate::Status;
use crate::terminal::{counted, plain, say};

/// Target names that are spelt out on one line.
const NAMES_SHOWN: usize = 4;

/// Shows the counts of one invocation or of all, then every finding. Gives the exit status.
pub fn show(folder: &Path, report: &Report, invocation: Option<&str>) -> Status {
    let totals = report.totals(invocation);
    let width = totals.iter().map(|run| run.target.len()).max().unwrap_or(0).max(6);
    let row = |cells: [&str; 5]| {
        let [target, cases, calls, seconds, avoided] = cells;
        format!("{target:width$} {cases:>11} {calls:>14} {seconds:>8} {avoided:>8}")
    };
    say(format_args!("\n{}", style(row(["target", "cases", "calls", "seconds", "avoided"])).dim()));
    for run in &totals {
        let tally = &run.tally;
        let [cases, calls] = [tally.cases, tally.calls].map(|count| HumanCount(count).to_string());
        let avoided = 100.0 * tally.steps_avoided as f64 / tally.steps.max(1) as f64;
        say(row([
            &run.target,
            &cases,
            &calls,
            &format!("{:.1}", tally.seconds),
            &format!("{avoided:.1}%"),
        ]));
    }

    for finding in report.findings.iter().filter(|finding| finding.is_open()) {
        show_finding(folder, finding);
    }
    say("");
    let mut fixed = Vec::new();
    for known in &report.known {
        fixed.push((&known.entry.id, &known.entry.title, &known.no_longer_reproduces_on));
    }
    fixed.extend(report.findings.iter().map(|f| (&f.id, &f.title, &f.no_longer_reproduces_on)));
    for (id, title, on) in fixed.iter().filter(|(.., on)| !on.is_empty()).unique_by(|(id, ..)| id) {
        say(format_args!(
            "{id} {} on {}: {}",
            style("no longer reproduces").green(),
            names(on),
            plain(title)
        ));
    }
    if !report.unreproduced.is_empty() {
        let (count, kept) =
            (counted(report.unreproduced.len(), "failure"), folder.join("unreproduced"));
        say(format_args!("{count} did not recur in fresh processes: see {}", kept.display()));
    }
    if !report.untriaged.is_empty() {
        let (count, kept) = (counted(report.untriaged.len(), "failure"), folder.join("untriaged"));
        say(format_args!(
            "{count} not triaged in time: run `layerfuzz triage {} --out {}`",
            kept.display(),
            folder.display()
        ));
    }
    let known = report.known.iter().filter(|known| !known.reproduces_on.is_empty());
    let accepted = report.findings.iter().filter(|f| f.accepted.is_some() && !f.is_gone());
    let accepted = known.count().max(accepted.count());
    let besides = if accepted > 0 { format!(", besides {accepted} known") } else { String::new() };
    let open = report.open_findings();
    let page = folder.join(render::PAGE);
    say(format_args!(
        "{}{besides}. Report: {}",
        style(counted(open, "finding")).bold(),
        page.display()
    ));
    Status::findings_if(open > 0)
}

fn show_finding(folder: &Path, finding: &Finding) {
    let Finding { id, symptom, layer, component, confidence, size, reproduces, .. } = finding;
    say(format_args!("\n{} {}", style(id).red().bold(), style(plain(&finding.title)).bold()));
    let component =
        if component.is_empty() { String::new() } else { format!(" ({})", plain(component)) };
    say(format_args!("  layer     {}{component}, {confidence}", style(layer).cyan()));
    say(format_args!("  fails on  {}", names(&finding.fails_on)));
    let mut facts =
        vec![symptom.to_string(), format!("size {} -> {}", size.original, size.minimized)];
    facts.push(format!("{} settings", if finding.default_settings { "default" } else { "forced" }));
    if reproduces.is_flaky() {
        facts.push(format!("flaky: {} of {} runs", reproduces.failures, reproduces.runs));
    }
    facts.extend(finding.related.iter().map(|id| format!("related to {id}")));
    say(format_args!("  case      {}", facts.join(", ")));
    say(format_args!("  to file   {}", folder.join(finding.path("issue.md")).display()));
}

fn names(targets: &[String]) -> String {
    let shown = targets.iter().take(NAMES_SHOWN).join(", ");
    match targets.len().saturating_sub(NAMES_SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
