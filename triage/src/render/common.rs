//! What the report formats share: the template engine, and texts about a finding.

use std::path::Path;

use layerfuzz_core::{Trigger, text};
use minijinja::value::ViaDeserialize;
use minijinja::{Environment, UndefinedBehavior};

use crate::report::finding::{Finding, file_name};
use crate::target_names::by_tool;

/// One sentence on a finding, for CI systems.
pub(super) fn describe(finding: &Finding) -> String {
    let Finding { title, layer, confidence, fails_on, .. } = finding;
    format!("{title}. Layer: {layer} ({confidence}). Fails on {}.", by_tool(fails_on))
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
    environment
}
