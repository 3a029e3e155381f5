//! The reports that are made from `report.json`: a page, a draft issue for each finding, and files
//! for CI. Each escapes the text that came from users or tools.

mod common;
mod coverage;
mod issue;
mod junit;
mod markdown;
mod page;
mod sarif;
mod summary;

use std::path::Path;

use anyhow::Result;
use layerfuzz_core::text;

pub use self::common::{headline_of_comparison, place, settings, title_of};
use self::issue::Issues;
use crate::files::{Durability, write_atomically, write_file};
use crate::report::schema::Report;

pub const PAGE: &str = "report.html";

/// Writes every report, and restores the deleted files of findings. Returns messages for the user.
pub fn write_all(folder: &Path, report: &Report) -> Result<Vec<String>> {
    let (issues, mut notices) = (Issues::new()?, Vec::new());
    for listed in report.listing() {
        for finding in &listed.findings {
            for (path, text) in finding.files().filter(|(path, _)| !folder.join(path).exists()) {
                write_file(&folder.join(path), text, Durability::Process)?;
            }
            notices.extend(issues.write(folder, report, &listed, finding)?);
        }
    }
    write_atomically(&folder.join(PAGE), &text::printable(&page::render(folder, report)?))?;
    write_atomically(&folder.join("junit.xml"), &text::printable(&junit::render(report)?))?;
    write_atomically(&folder.join("report.sarif"), &sarif::render(folder, report)?)?;
    write_atomically(&folder.join("summary.md"), &summary::render(report)?)?;
    Ok(notices)
}

pub(crate) fn write_issue(folder: &Path, report: &Report, id: &str) -> Result<Option<String>> {
    for listed in report.listing() {
        if let Some(finding) = listed.findings.iter().find(|finding| finding.id == id) {
            return Issues::new()?.write(folder, report, &listed, finding);
        }
    }
    Ok(None)
}
