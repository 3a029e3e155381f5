//! The reports that are made from `report.json`: a page, a draft issue for each finding, and files
//! for CI. All that came from users or tools stays text in each of them.

mod ci;
mod issue;
mod page;

use std::path::Path;

use anyhow::Result;
use layerfuzz_core::text;
use minijinja::{Environment, UndefinedBehavior};

use crate::store::write_atomically;
use crate::{Finding, Report};

pub const PAGE: &str = "report.html";

pub fn write_all(folder: &Path, report: &Report) -> Result<()> {
    for finding in &report.findings {
        write_issue(folder, report, finding)?;
    }
    write_atomically(&folder.join(PAGE), &page::render(folder, report)?)?;
    write_atomically(&folder.join("junit.xml"), &ci::junit(report)?)?;
    write_atomically(&folder.join("report.sarif"), &ci::sarif(folder, report)?)
}

pub(crate) fn write_issue(folder: &Path, report: &Report, finding: &Finding) -> Result<()> {
    let issue = issue::render(report, finding, source(folder, finding))?;
    write_atomically(&folder.join(finding.path("issue.md")), &issue)
}

/// The text of a finding's stand-alone program. A user may have moved the file away.
fn source(folder: &Path, finding: &Finding) -> Option<String> {
    text::read(&folder.join(finding.stand_alone.file.as_ref()?)).ok()
}

fn templates() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.add_filter("file_name", |path: &str| crate::finding::file_name(path).to_owned());
    environment.add_filter("trigger", |clauses| {
        let minijinja::value::ViaDeserialize::<layerfuzz_core::Trigger>(trigger) = clauses;
        trigger.to_string()
    });
    environment
}
