//! `issue.md`: one finding, ready to paste into the tracker of the code at fault.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::text::printable;
use layerfuzz_core::{digest, shell};
use minijinja::{Environment, context};

use super::{common, markdown};
use crate::files::{Durability, write_file};
use crate::report::finding::Finding;
use crate::report::listing::Listed;
use crate::report::schema::Report;

pub(super) const ISSUE: &str = "issue.md";
/// Holds the digest of the text last written to [`ISSUE`]. If that file differs, the user has
/// edited it.
const DIGEST: &str = ".issue.digest";
/// Receives the new text if the user has edited [`ISSUE`].
const NEWER: &str = "issue.new.md";
/// Receives an existing [`ISSUE`] that has no digest, since it may hold edits.
const OLDER: &str = "issue.old.md";
/// Further findings of the same cause are only counted.
const MOST_SIBLINGS: usize = 6;

pub(super) struct Issues(Environment<'static>);

impl Issues {
    pub fn new() -> Result<Self> {
        let mut templates = markdown::templates();
        templates.add_template(ISSUE, include_str!("templates/issue.md"))?;
        Ok(Self(templates))
    }

    fn text(
        &self,
        folder: &Path,
        report: &Report,
        listed: &Listed<'_>,
        finding: &Finding,
    ) -> Result<String> {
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
        Ok(shell::hide_home(&printable(&self.0.get_template(ISSUE)?.render(context)?)))
    }

    /// Never overwrites a user's edits. Returns a message if a text went to [`NEWER`] or [`OLDER`].
    pub fn write(
        &self,
        folder: &Path,
        report: &Report,
        listed: &Listed<'_>,
        finding: &Finding,
    ) -> Result<Option<String>> {
        let text = self.text(folder, report, listed, finding)?;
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
