//! What the report formats share: the template engine, and texts about a cause or a finding.

use std::path::Path;

use itertools::Itertools;
use layerfuzz_core::{Location, Recording, StackTrace, Trigger, Workaround, shell, text};
use minijinja::value::ViaDeserialize;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use crate::report::cause::Cause;
use crate::report::comparison::{Change, Comparison};
use crate::report::finding::{Finding, file_name};
use crate::report::schema::Report;
use crate::target_names::by_tool;

/// A few sentences on a finding and its cause, for CI systems.
pub(super) fn describe(finding: &Finding, cause: &Cause) -> String {
    let Finding { title, layer, confidence, fails_on, .. } = finding;
    let Cause { id, priority, why, locations, workaround, .. } = cause;
    let mut sentences = vec![
        format!("{title}. Layer: {layer} ({confidence}). Fails on {}.", by_tool(fails_on)),
        format!("Cause {id}, of {priority} priority: {why}."),
    ];
    if !locations.is_empty() {
        sentences.push(format!("Look in {}.", locations.iter().map(place).join(", ")));
    }
    sentences.extend(workaround.iter().map(|it| format!("Workaround: {}", settings(it))));
    sentences.join(" ")
}

/// One sentence with the causes that got worse, were fixed and stayed.
pub fn headline_of_comparison(report: &Report) -> Option<String> {
    let (Comparison { old, new, .. }, listing) = (report.comparison.as_ref()?, report.listing());
    let count = |change| listing.iter().filter(|it| it.change() == Some(change)).count();
    let [worse, fixed, same] = [Change::Worse, Change::Fixed, Change::Same].map(count);
    let worse = match (worse, report.open_causes()) {
        (0, _) => "nothing got worse".to_owned(),
        (1, 1) => "1 cause got worse".to_owned(),
        (all, open) if all == open => format!("{all} causes got worse"),
        (all, open) => format!("{all} got worse ({} of them known)", all - open),
    };
    Some(format!("From {old} to {new}, {worse}, {fixed} fixed, {same} the same."))
}

/// The title and the code of the cause or the known entry with this id.
pub fn title_of(report: &Report, id: &str) -> String {
    let found = report.cause(id).map(|it| (&it.title, &it.implementation, Some(it.layer)));
    let known = report.known.iter().map(|it| &it.entry).find(|it| it.id == id);
    match found.or(known.map(|it| (&it.title, &it.implementation, it.layer))) {
        Some((title, code, Some(layer))) => format!("{title} ({layer} in {code})"),
        Some((title, ..)) => title.clone(),
        None => String::new(),
    }
}

/// A function, with its file and line where they are known.
pub fn place(Location { function, file, line, .. }: &Location) -> String {
    match (file, line) {
        (Some(file), Some(line)) => format!("{function} ({file}:{line})"),
        (Some(file), None) => format!("{function} ({file})"),
        (None, _) => function.clone(),
    }
}

/// The variables and flags of a workaround, as a shell takes them.
pub fn settings(Workaround { env, flags }: &Workaround) -> String {
    let variables = env.iter().map(|(name, value)| format!("{name}={}", shell::line([value])));
    variables.chain(flags.iter().map(|flag| shell::line([flag]))).join(" ")
}

/// Traces as one text. Equal ones, as of the ranks in a hang, stand once under all their titles.
fn traces(traces: &[StackTrace]) -> String {
    let block = |frames: &Vec<String>| {
        let alike = traces.iter().filter(|trace| trace.frames == *frames);
        let titles = alike.map(|trace| format!("{}:", trace.title));
        titles.chain(frames.iter().map(|frame| format!("  {frame}"))).join("\n")
    };
    traces.iter().map(|trace| &trace.frames).unique().map(block).join("\n\n")
}

/// The text of a finding's stand-alone program. A user may have moved the file away.
pub(super) fn source(folder: &Path, finding: &Finding) -> Option<String> {
    text::read(&folder.join(finding.stand_alone.file.as_ref()?)).ok()
}

/// Splits a sentence at backquotes, so that every second part is code. A sentence with unpaired
/// backquotes stays whole.
pub(super) fn spans(text: &str) -> Vec<String> {
    let parts = Vec::from_iter(text.split('`').map(String::from));
    let is_paired = parts.len() % 2 == 1 && !text.contains("``");
    if is_paired { parts } else { vec![text.to_owned()] }
}

fn grouped(number: u64) -> String {
    let digits = Vec::from_iter(number.to_string().chars());
    digits.rchunks(3).rev().map(String::from_iter).join(",")
}

/// Each recording, with its counts in a sentence and the titles of the causes that it can meet.
pub(super) fn recordings(report: &Report) -> Vec<Value> {
    let view = |recording: &Recording| {
        let can_meet = recording.can_meet.iter().map(|id| (id, title_of(report, id)));
        context! { recording, share => recording.share(), can_meet => Vec::from_iter(can_meet) }
    };
    report.recordings.iter().map(view).collect()
}

pub(super) fn templates() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.add_filter("file_name", |path: &str| file_name(path).to_owned());
    environment.add_filter("trigger", |trigger: ViaDeserialize<Trigger>| trigger.to_string());
    environment.add_filter("by_tool", |targets: Vec<String>| by_tool(&targets));
    environment.add_filter("spans", spans);
    environment.add_filter("grouped", grouped);
    environment.add_filter("place", |it: ViaDeserialize<Location>| place(&it));
    environment.add_filter("settings", |it: ViaDeserialize<Workaround>| settings(&it));
    environment.add_filter("traces", |all: ViaDeserialize<Vec<StackTrace>>| traces(&all));
    environment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_traces_stand_once() {
        let trace = |title: &str, frame: &str| StackTrace {
            title: title.into(),
            frames: vec![frame.into(), "main".into()],
        };
        let all = [trace("rank 0", "wait"), trace("rank 1", "send"), trace("rank 2", "wait")];
        assert_eq!(traces(&all), "rank 0:\nrank 2:\n  wait\n  main\n\nrank 1:\n  send\n  main");
    }
}
