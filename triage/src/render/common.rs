//! What the report formats share: the template engine, and texts about a cause or a finding.

use std::path::Path;

use itertools::Itertools;
use layerfuzz_core::{Location, StackTrace, Trigger, Workaround, shell, text};
use minijinja::value::ViaDeserialize;
use minijinja::{Environment, UndefinedBehavior};

use crate::report::cause::Cause;
use crate::report::finding::{Finding, file_name};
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
fn spans(text: &str) -> Vec<String> {
    let parts = Vec::from_iter(text.split('`').map(String::from));
    let is_paired = parts.len() % 2 == 1 && !text.contains("``");
    if is_paired { parts } else { vec![text.to_owned()] }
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
