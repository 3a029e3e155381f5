//! What the recording of a user's program has shown.

use std::path::Path;

use console::style;
use layerfuzz_core::Recording;
use layerfuzz_triage::{Report, render};

use crate::terminal::{counted, one_line, say};

/// The page has them all.
const MOST_FUNCTIONS: usize = 10;

pub fn show(folder: &Path, report: &Report, recording: &Recording) {
    let Recording { command, target, ending, seconds, not_recorded, .. } = recording;
    let row = |label: &str, text: &str| say(format_args!("  {label:14}{}", one_line(text)));
    say(format_args!("\n{}", style(one_line(&format!("{command} on {target}"))).bold()));
    row("ended", &format!("after {seconds:.1} s, {ending}"));
    row("calls", &recording.share());
    row("plans", &format!("{} in {}", recording.cases.len(), folder.join("recorded").display()));
    for it in not_recorded.iter().take(MOST_FUNCTIONS) {
        row(
            "not recorded",
            &format!("{}, {}: {}", it.function, counted(it.calls as usize, "call"), it.reason),
        );
    }
    if let Some(more @ 1..) = not_recorded.len().checked_sub(MOST_FUNCTIONS) {
        row("not recorded", &format!("{more} more, which the report lists"));
    }
    recording
        .illegal
        .iter()
        .for_each(|rule| row("suspect", &format!("the program itself. {rule}")));
    for id in &recording.can_meet {
        row("can meet", &format!("{id} {}", render::title_of(report, id)));
    }
    if recording.can_meet.is_empty() {
        row("can meet", "none of the causes in this folder or in --known");
    }
}
