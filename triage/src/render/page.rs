//! The page: one HTML file that needs no other, and no network.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{CoverageTable, Inference, Layer};
use minijinja::{Value, context};

use super::common;
use crate::report::finding::Finding;
use crate::report::listing::Listed;
use crate::report::schema::Report;

pub(super) fn render(folder: &Path, report: &Report) -> Result<String> {
    let mut templates = common::templates();
    templates.add_filter("grouped", grouped);
    templates.add_template("page.html", include_str!("templates/page.html"))?;
    templates.add_template("cause.html", include_str!("templates/cause.html"))?;
    templates.add_template("finding.html", include_str!("templates/finding.html"))?;
    templates.add_template("text.html", include_str!("templates/text.html"))?;
    templates.add_template("page.css", include_str!("templates/page.css"))?;
    templates.add_template("page.js", include_str!("templates/page.js"))?;

    let (findings, listing) = (&report.findings, report.listing());
    let mut matrix = BTreeMap::<&String, BTreeMap<Layer, usize>>::new();
    for cause in &report.causes {
        *matrix.entry(&cause.implementation).or_default().entry(cause.layer).or_default() += 1;
    }
    Ok(templates.get_template("page.html")?.render(context! {
        report,
        matrix,
        open => report.open_causes(),
        open_findings => report.open_findings(),
        causes => Vec::from_iter(listing.iter().map(|listed| cause_view(folder, listed))),
        layers => BTreeSet::from_iter(findings.iter().map(|finding| finding.layer)),
        targets => BTreeSet::from_iter(findings.iter().flat_map(|finding| &finding.fails_on)),
        totals => report.totals(None),
        left_out => report.left_out(),
        coverage => Vec::from_iter(report.coverage.iter().map(coverage)),
        over_time => over_time(report, &listing),
    })?)
}

fn cause_view(folder: &Path, listed: &Listed<'_>) -> Value {
    let Listed { cause, findings } = listed;
    let status = match listed.is_open() {
        true => "open",
        false if findings.iter().all(|finding| finding.is_gone()) => "gone",
        false => "accepted",
    };
    context! {
        cause,
        status,
        limit => findings.iter().find_map(|it| it.explanation.locations_limit.as_ref()),
        views => Vec::from_iter(findings.iter().map(|finding| finding_view(folder, finding))),
    }
}

/// A finding, and what the page shows of it beyond its fields.
fn finding_view(folder: &Path, finding: &Finding) -> Value {
    let status = match finding.accepted {
        _ if finding.is_gone() => "gone",
        Some(_) => "accepted",
        None => "open",
    };
    let cleared = finding.evidence.iter().flat_map(|evidence| match &evidence.inference {
        Inference::Clears(layers) => &layers[..],
        _ => &[],
    });
    let in_steps = finding.timeline.iter().flat_map(|step| &step.ranks);
    let ranks = in_steps.chain(finding.failure.ranks.iter().map(|state| &state.rank));
    context! {
        finding,
        status,
        source => common::source(folder, finding),
        cleared => Vec::from_iter(cleared),
        ranks => BTreeSet::from_iter(ranks),
    }
}

fn coverage(table: &CoverageTable) -> Value {
    let (unreached, reached): (Vec<_>, Vec<_>) =
        table.rows.iter().partition(|(_, counts)| counts.values().all(|&count| count == 0));
    context! {
        title => table.title,
        target => table.target,
        columns => BTreeSet::from_iter(table.rows.values().flat_map(BTreeMap::keys)),
        rows => reached,
        unreached => Vec::from_iter(unreached.iter().map(|(name, _)| name)),
    }
}

/// When each cause was first met, on an axis on which the invocations follow one another.
fn over_time(report: &Report, listing: &[Listed<'_>]) -> Value {
    let mut starts = BTreeMap::new();
    let mut seconds = 0.0;
    for invocation in &report.invocations {
        starts.insert(&invocation.id, seconds);
        seconds += invocation.seconds;
    }
    let moment =
        |it: &&Finding| starts.get(&it.found.invocation).unwrap_or(&0.0) + it.found.seconds;
    let moments = listing.iter().filter_map(|Listed { cause, findings }| {
        Some((findings.iter().map(moment).reduce(f64::min)?, &cause.id))
    });
    let moments = Vec::from_iter(moments.sorted_by(|a, b| a.0.total_cmp(&b.0)));
    let seconds = moments.last().map_or(0.0, |last| last.0).max(seconds).max(1.0);
    let span = humantime::format_duration(std::time::Duration::from_secs(seconds as u64));
    context! { moments, seconds, span => span.to_string() }
}

fn grouped(number: u64) -> String {
    let digits = Vec::from_iter(number.to_string().chars());
    digits.rchunks(3).rev().map(String::from_iter).join(",")
}
