//! The reports that are made from `report.json`: a page, a draft issue for each finding, and files
//! for CI. All that came from users or tools stays text in each of them.

mod issue;
mod junit;
mod page;
mod sarif;

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Trigger, text};
use minijinja::value::ViaDeserialize;
use minijinja::{Environment, UndefinedBehavior};

use self::issue::Issues;
use crate::store::{Durability, write_atomically, write_file};
use crate::{Finding, Report};

pub const PAGE: &str = "report.html";

/// Also restores the deleted files of findings. Gives what the user should hear of.
pub fn write_all(folder: &Path, report: &Report) -> Result<Vec<String>> {
    let (issues, mut notices) = (Issues::new()?, Vec::new());
    for finding in &report.findings {
        for (path, text) in finding.files().filter(|(path, _)| !folder.join(path).exists()) {
            write_file(&folder.join(path), text, Durability::Process)?;
        }
        notices.extend(issues.write(folder, report, finding)?);
    }
    write_atomically(&folder.join(PAGE), &text::printable(&page::render(folder, report)?))?;
    write_atomically(&folder.join("junit.xml"), &text::printable(&junit::render(report)?))?;
    write_atomically(&folder.join("report.sarif"), &sarif::render(folder, report)?)?;
    Ok(notices)
}

pub(crate) fn write_issue(
    folder: &Path,
    report: &Report,
    finding: &Finding,
) -> Result<Option<String>> {
    Issues::new()?.write(folder, report, finding)
}

/// One sentence on a finding, for CI systems.
fn describe(finding: &Finding) -> String {
    let Finding { title, layer, confidence, fails_on, .. } = finding;
    format!("{title}. Layer: {layer} ({confidence}). Fails on {}.", by_tool(fails_on))
}

/// The text of a finding's stand-alone program. A user may have moved the file away.
fn source(folder: &Path, finding: &Finding) -> Option<String> {
    text::read(&folder.join(finding.stand_alone.file.as_ref()?)).ok()
}

/// A target's tool and version, and the configuration that follows them.
pub fn tool_of(target: &str) -> (&str, &str) {
    target.split_once(' ').unwrap_or((target, ""))
}

/// Targets, gathered by tool. More than a few configurations of one are only counted.
pub fn by_tool(targets: &[String]) -> String {
    let tools = targets.iter().map(|target| tool_of(target).0).unique();
    let gather = |tool| match Vec::from_iter(targets.iter().filter(|it| tool_of(it).0 == tool))[..]
    {
        ref few if few.len() <= 3 => few.iter().join(", "),
        ref many => format!("{} (+{} configurations)", many[0], many.len() - 1),
    };
    tools.map(gather).join("; ")
}

/// The parts of a sentence, in which every second one stood between backquotes as code.
fn spans(text: &str) -> Vec<String> {
    let parts = Vec::from_iter(text.split('`').map(String::from));
    let is_paired = parts.len() % 2 == 1 && !text.contains("``");
    if is_paired { parts } else { vec![text.to_owned()] }
}

fn templates() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.add_filter("file_name", |path: &str| crate::finding::file_name(path).to_owned());
    environment.add_filter("trigger", |trigger: ViaDeserialize<Trigger>| trigger.to_string());
    environment.add_filter("by_tool", |targets: Vec<String>| by_tool(&targets));
    environment.add_filter("spans", spans);
    environment
}
