//! The summary of an output folder, as the terminal shows it.

mod comparison;
mod recording;

use std::cmp::Reverse;
use std::path::Path;

use console::style;
use indicatif::HumanCount;
use itertools::Itertools;
use layerfuzz_core::{Tally, shell};
use layerfuzz_triage::{Finding, Listed, Report, by_tool, render, tool_of};

use crate::status::Status;
use crate::terminal::{counted, one_line, say};

/// Shows the counts of one invocation or of all, then each open cause. Gives the exit status.
pub fn show(folder: &Path, report: &Report, invocation: Option<&str>) -> Status {
    show_counts(report, invocation);
    let listing = report.listing();
    if report.comparison.is_some() && report.open_findings() > 0 {
        say(format_args!("\n{}", style("Worse").bold()));
    }
    listing.iter().for_each(|listed| show_cause(folder, listed));
    report.comparison.iter().for_each(|it| comparison::show(folder, report, it));
    report.recordings.iter().for_each(|it| recording::show(folder, report, it));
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
            by_tool(on),
            one_line(title)
        ));
    }
    let unchecked = report.known.iter().filter(|known| !known.unchecked_on.is_empty());
    let unchecked = Vec::from_iter(unchecked.map(|known| one_line(&known.entry.id)));
    if !unchecked.is_empty() {
        let count = counted(unchecked.len(), "known finding");
        say(format_args!("no time to check {count}: {}", unchecked.join(", ")));
    }
    report.notices.iter().for_each(|notice| say(one_line(notice)));
    if !report.unreproduced.is_empty() {
        let (count, kept) =
            (counted(report.unreproduced.len(), "failure"), folder.join("unreproduced"));
        say(format_args!("{count} did not recur in fresh processes: see {}", kept.display()));
    }
    if !report.untriaged.is_empty() {
        let (count, kept) = (counted(report.untriaged.len(), "failure"), folder.join("untriaged"));
        let command =
            ["layerfuzz", "triage", &kept.to_string_lossy(), "--out", &folder.to_string_lossy()];
        say(format_args!("{count} not triaged: run `{}`", shell::line(command)));
    }
    let known = report.known.iter().filter(|known| !known.reproduces_on.is_empty());
    let accepted = report.findings.iter().filter(|f| f.accepted.is_some() && !f.is_gone());
    let accepted = known.count().max(accepted.count());
    let besides = if accepted > 0 { format!(", besides {accepted} known") } else { String::new() };
    let open = report.open_findings();
    let page = folder.join(render::PAGE);
    if let Some(headline) = render::headline_of_comparison(report) {
        say(format_args!("{} Report: {}", style(one_line(&headline)).bold(), page.display()));
        return Status::findings_if(open > 0);
    }
    say(format_args!(
        "{}, {}{besides}. Report: {}",
        style(counted(report.open_causes(), "cause")).bold(),
        counted(open, "finding"),
        page.display()
    ));
    Status::findings_if(open > 0)
}

/// One row for each tool, over all its configurations.
fn show_counts(report: &Report, invocation: Option<&str>) {
    let totals = report.totals(invocation);
    let tools = Vec::from_iter(totals.iter().map(|run| tool_of(&run.target).0).unique());
    let width = tools.iter().map(|tool| tool.len()).max().unwrap_or(0).max(4);
    let row = |[tool, targets, cases, calls, seconds, avoided]: [&str; 6]| {
        format!("{tool:width$} {targets:>8} {cases:>11} {calls:>14} {seconds:>8} {avoided:>8}")
    };
    say(format_args!(
        "\n{}",
        style(row(["tool", "targets", "cases", "calls", "seconds", "avoided"])).dim()
    ));
    let mut losses = Vec::new();
    for tool in tools {
        let runs = Vec::from_iter(totals.iter().filter(|run| tool_of(&run.target).0 == tool));
        let mut tally = Tally::default();
        runs.iter().for_each(|run| tally += &run.tally);
        let [targets, cases, calls] = [runs.len() as u64, tally.cases, tally.calls]
            .map(|count| HumanCount(count).to_string());
        let avoided = 100.0 * tally.steps_avoided as f64 / tally.steps.max(1) as f64;
        say(row([
            tool,
            &targets,
            &cases,
            &calls,
            &format!("{:.1}", tally.seconds),
            &format!("{avoided:.1}%"),
        ]));
        losses.extend(losses_of(tool, &tally));
    }
    losses.iter().for_each(say);
}

/// A line each for inconclusive cases and failed launches, with the first reason.
fn losses_of(tool: &str, tally: &Tally) -> impl Iterator<Item = String> {
    let losses = [
        (tally.inconclusive, tally.cases, "cases gave no verdict", &tally.inconclusive_reason),
        (tally.failed_launches, tally.launches, "launches failed", &tally.failed_launch_reason),
    ];
    losses.into_iter().filter_map(move |(lost, all, what, reason)| {
        Some(format!(
            "{tool}: {lost} of {all} {what}. The first: {:.300}",
            one_line(reason.as_ref()?)
        ))
    })
}

/// Shows a cause with its open findings, if it has any.
fn show_cause(folder: &Path, Listed { cause, findings }: &Listed<'_>) {
    let mut open = findings.iter().filter(|finding| finding.is_open());
    let Some(first) = open.next() else { return };
    let row = |label: &str, text: &str| say(format_args!("  {label:11}{}", one_line(text)));
    say(format_args!(
        "\n{} {}",
        style(&cause.id).red().bold(),
        style(one_line(&cause.title)).bold()
    ));
    row("priority", &format!("{}: {}", cause.priority, cause.why));
    if let Some(likeliest) = cause.locations.first() {
        row("look in", &format!("{}: {}", render::place(likeliest), likeliest.evidence));
    }
    let in_layer = findings.iter().filter(|finding| finding.layer == cause.layer);
    let surest = in_layer.min_by_key(|finding| Reverse(finding.confidence)).unwrap_or(first);
    let component = match &*surest.component {
        "" => String::new(),
        component => format!(" ({component})"),
    };
    row("layer", &format!("{}{component}, {}", cause.layer, surest.confidence));
    let fails_on = findings.iter().filter(|it| it.is_open()).flat_map(|it| &it.fails_on);
    row("fails on", &by_tool(&Vec::from_iter(fails_on.unique().cloned())));
    cause.workaround.iter().for_each(|it| row("workaround", &render::settings(it)));
    row("finding", &format!("{} {}", first.id, facts(first)));
    open.for_each(|other| row("also", &format!("{} {}", other.id, other.title)));
    row("to file", &folder.join(first.path("issue.md")).to_string_lossy());
}

fn facts(finding: &Finding) -> String {
    let Finding { symptom, size, reproduces, .. } = finding;
    let mut facts =
        vec![symptom.to_string(), format!("size {} -> {}", size.original, size.minimized)];
    facts.push(format!("{} settings", if finding.default_settings { "default" } else { "forced" }));
    if reproduces.is_flaky() {
        facts.push(format!("flaky: {} of {} runs", reproduces.failures, reproduces.runs));
    }
    facts.extend(finding.related.iter().map(|id| format!("related to {id}")));
    facts.join(", ")
}
