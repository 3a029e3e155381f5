//! `summary.md`: the causes in a few lines each, for the summary of a CI job.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::shell;
use layerfuzz_core::text::printable;
use minijinja::context;

use super::{common, markdown};
use crate::report::comparison::Change;
use crate::report::listing::Listed;
use crate::report::schema::Report;

/// GitHub shows no summary that is larger than 1 MiB.
const MOST_CAUSES: usize = 30;

pub(super) fn render(report: &Report) -> Result<String> {
    let listing = report.listing();
    let section = |heading: &str, belongs: &dyn Fn(&Listed<'_>) -> bool| {
        let causes = listing.iter().filter(|it| belongs(it)).collect_vec();
        let view = |it: &&Listed<'_>| {
            let lead = it.findings.iter().find(|it| it.is_open()).unwrap_or(&it.findings[0]);
            context! { cause => it.cause, lead, is_open => it.is_open() }
        };
        let shown = causes.iter().take(MOST_CAUSES).map(view).collect_vec();
        context! { heading, more => causes.len() - shown.len(), causes => shown }
    };
    let sections = match report.comparison {
        None => vec![section("Open causes", &|it| it.is_open())],
        Some(_) => [
            ("Worse", Change::Worse),
            ("Fixed", Change::Fixed),
            ("The same", Change::Same),
            ("Not judged", Change::Unjudged),
        ]
        .map(|(heading, change)| section(heading, &|it| it.change() == Some(change)))
        .into(),
    };
    let context = context! {
        report,
        sections,
        headline => common::headline_of_comparison(report),
        open => report.open_causes(),
        totals => report.totals(report.invocations.last().filter(|_| report.comparison.is_some()).map(|it| it.id.as_str())),
        recordings => common::recordings(report),
    };
    let text = markdown::templates().render_named_str(
        "summary.md",
        include_str!("templates/summary.md"),
        context,
    )?;
    Ok(shell::hide_home(&printable(&text)))
}
