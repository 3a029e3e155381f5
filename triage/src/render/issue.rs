//! `issue.md`: one finding, ready to paste into the tracker of the code at fault.

use anyhow::Result;
use minijinja::context;

use crate::{Finding, Report};

pub(super) fn render(report: &Report, finding: &Finding, source: Option<String>) -> Result<String> {
    let mut templates = super::templates();
    templates.add_filter("prose", prose);
    templates.add_filter("fenced", fenced);
    let invocation = report.invocations.iter().find(|it| it.id == finding.found.invocation);
    let context = context! { f => finding, source, invocation };
    Ok(templates.render_named_str("issue.md", include_str!("issue.md"), context)?)
}

/// Text on one line, with no markup. An underscore within a word is none, and stays readable.
fn prose(text: &str) -> String {
    let characters = Vec::from_iter(text.chars());
    let is_word = |at: Option<usize>| {
        at.and_then(|at| characters.get(at)).is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (at, &character) in characters.iter().enumerate() {
        let within_word = is_word(at.checked_sub(1)) && is_word(Some(at + 1));
        if "\\`*[]<>|&~#@$".contains(character) || (character == '_' && !within_word) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// A code block whose fence is longer than any within it.
fn fenced(text: &str, language: Option<&str>) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{}\n{}\n{fence}", language.unwrap_or_default(), text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(prose("MPI_Reduce _a_ <b>|\n[c]"), r"MPI_Reduce \_a\_ \<b\>\| \[c\]");
        assert_eq!(fenced("a\n```\nb\n", None), "````\na\n```\nb\n````");
    }
}
