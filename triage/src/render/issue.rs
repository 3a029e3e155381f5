//! `issue.md`: one finding, ready to paste into the tracker of the code at fault.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::text::printable;
use layerfuzz_core::{digest, shell};
use minijinja::{Environment, context};

use super::common;
use crate::files::{Durability, write_file};
use crate::report::finding::Finding;
use crate::report::listing::Listed;
use crate::report::schema::Report;

const ISSUE: &str = "issue.md";
/// Holds the digest of the text last written to [`ISSUE`]. If that file differs, the user has
/// edited it.
const DIGEST: &str = ".issue.digest";
/// Receives the new text if the user has edited [`ISSUE`].
const NEWER: &str = "issue.new.md";
/// Receives an existing [`ISSUE`] that has no digest, since it may hold edits.
const OLDER: &str = "issue.old.md";
/// Further findings of the same cause are only counted.
const MOST_SIBLINGS: usize = 6;
/// A longer block is folded away, so that the issue stays quick to read.
const MOST_UNFOLDED_LINES: usize = 20;

pub(super) struct Issues(Environment<'static>);

impl Issues {
    pub fn new() -> Result<Self> {
        let mut templates = common::templates();
        templates.add_filter("prose", prose);
        templates.add_filter("code", code);
        templates.add_filter("fenced", fenced);
        templates.add_filter("folded", folded);
        templates.add_filter("command", |line: &str| shell::hide_home_in_command(line));
        templates.add_template(ISSUE, include_str!("templates/issue.md"))?;
        Ok(Self(templates))
    }

    /// Never overwrites a user's edits. Returns a message if a text went to [`NEWER`] or [`OLDER`].
    pub fn write(
        &self,
        folder: &Path,
        report: &Report,
        listed: &Listed<'_>,
        finding: &Finding,
    ) -> Result<Option<String>> {
        let invocation = report.invocations.iter().find(|it| it.id == finding.found.invocation);
        let others = listed.findings.iter().filter(|other| other.id != finding.id);
        let siblings = Vec::from_iter(others.take(MOST_SIBLINGS).map(|other| {
            context! { title => other.title, location => other.explanation.locations.first() }
        }));
        let locations = match &finding.explanation.locations[..] {
            [] => &listed.cause.locations,
            own => own,
        };
        let context = context! {
            f => finding,
            source => common::source(folder, finding),
            invocation,
            locations,
            more_siblings => listed.findings.len() - 1 - siblings.len(),
            siblings,
        };
        let text = shell::hide_home(&printable(&self.0.get_template(ISSUE)?.render(context)?));

        let path = |name| folder.join(finding.path(name));
        let write = |name, text: &str| write_file(&path(name), text, Durability::Process);
        let fresh = digest(&text);
        // A power cut can leave a new file empty.
        let present = fs::read(path(ISSUE)).ok().filter(|bytes| !bytes.is_empty()).map(digest);
        let ours = fs::read_to_string(path(DIGEST)).ok();
        let notice = match (present.filter(|present| *present != fresh), ours) {
            (Some(present), Some(ours)) if present != ours => {
                if ours == fresh {
                    return Ok(None);
                }
                write(NEWER, &text)?;
                let [kept, newer] = [ISSUE, NEWER].map(|name| path(name).display().to_string());
                return Ok(Some(format!(
                    "{kept} was edited and is kept; the current text is in {newer}"
                )));
            }
            (Some(_), None) => {
                fs::rename(path(ISSUE), path(OLDER))
                    .with_context(|| format!("cannot write {}", path(OLDER).display()))?;
                Some(format!(
                    "each {ISSUE} of an earlier release is kept as {OLDER}, in case it was edited"
                ))
            }
            _ => None,
        };
        write(ISSUE, &text)?;
        write(DIGEST, &fresh)?;
        Ok(notice)
    }
}

/// Escapes Markdown and joins the lines. An underscore inside a word is not markup, and is left as
/// it is.
fn prose(text: &str) -> String {
    let characters = Vec::from_iter(shell::hide_home(&printable(text)).chars());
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

/// A code span, or escaped prose for a text that could end one.
fn code(text: &str) -> String {
    let is_plain = !text.is_empty() && !text.contains(|it: char| it == '`' || it.is_control());
    if is_plain { format!("`{text}`") } else { prose(text) }
}

/// A code block, which the reader must open if it is long.
fn folded(text: &str) -> String {
    match (text.lines().count(), fenced(text, None)) {
        (..=MOST_UNFOLDED_LINES, block) => block,
        (lines, block) => {
            format!("<details><summary>{lines} lines</summary>\n\n{block}\n\n</details>")
        }
    }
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
        assert_eq!([code("f<int>"), code("a`<b>\n")], ["`f<int>`", r"a\`\<b\> "]);
    }

    #[test]
    fn only_a_long_block_is_folded() {
        assert_eq!(folded("a"), "```\na\n```");
        assert!(
            folded(&"a\n".repeat(21)).starts_with("<details><summary>21 lines</summary>\n\n```")
        );
    }
}
