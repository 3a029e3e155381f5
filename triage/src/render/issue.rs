//! `issue.md`: one finding, ready to paste into the tracker of the code at fault.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::text::printable;
use layerfuzz_core::{digest, shell};
use minijinja::{Environment, context};

use crate::store::{Durability, write_file};
use crate::{Finding, Report};

const ISSUE: &str = "issue.md";
/// The digest of the text that we last made for [`ISSUE`]. Any other text there is the user's.
const DIGEST: &str = ".issue.digest";
/// Where our text goes while the user's is in its place.
const NEWER: &str = "issue.new.md";
/// Where a text goes that has no digest, and so may or may not hold edits.
const OLDER: &str = "issue.old.md";

pub(super) struct Issues(Environment<'static>);

impl Issues {
    pub fn new() -> Result<Self> {
        let mut templates = super::templates();
        templates.add_filter("prose", prose);
        templates.add_filter("fenced", fenced);
        templates.add_filter("command", |line: &str| shell::hide_home_in_command(line));
        templates.add_template(ISSUE, include_str!("issue.md"))?;
        Ok(Self(templates))
    }

    /// Never overwrites a user's edits. Says where a text went, if not to its usual place.
    pub fn write(
        &self,
        folder: &Path,
        report: &Report,
        finding: &Finding,
    ) -> Result<Option<String>> {
        let invocation = report.invocations.iter().find(|it| it.id == finding.found.invocation);
        let context =
            context! { f => finding, source => super::source(folder, finding), invocation };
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

/// Text on one line, with no markup. An underscore within a word is none, and stays readable.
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
