//! The page: one HTML file that needs no other, and no network.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Inference, Layer, text};
use minijinja::{Value, context};

use super::issue::ISSUE;
use super::{common, coverage};
use crate::report::finding::Finding;
use crate::report::listing::Listed;
use crate::report::rank;
use crate::report::schema::Report;

pub(super) fn render(folder: &Path, report: &Report) -> Result<String> {
    let mut templates = common::templates();
    templates.add_template("page.html", include_str!("templates/page.html"))?;
    templates.add_template("cause.html", include_str!("templates/cause.html"))?;
    templates.add_template("finding.html", include_str!("templates/finding.html"))?;
    templates.add_template("recording.html", include_str!("templates/recording.html"))?;
    templates.add_template("overview.html", include_str!("templates/overview.html"))?;
    templates.add_template("covered.html", include_str!("templates/covered.html"))?;
    templates.add_template("text.html", include_str!("templates/text.html"))?;
    templates.add_template("page.css", include_str!("templates/page.css"))?;
    templates.add_template("page.js", include_str!("templates/page.js"))?;

    let (findings, listing) = (&report.findings, report.listing());
    let mut matrix = BTreeMap::<&String, BTreeMap<Layer, usize>>::new();
    for Listed { cause, findings } in &listing {
        let cells = findings
            .iter()
            .flat_map(|it| [it.layer, cause.layer].map(|layer| (&it.implementation, layer)));
        cells.unique().for_each(|(code, layer)| {
            *matrix.entry(code).or_default().entry(layer).or_default() += 1
        });
    }
    let totals = report.totals(None);
    let ids = findings.iter().flat_map(|it| [&it.id, &it.cause]);
    let idle =
        totals.iter().filter(|it| it.tally.cases == it.tally.inconclusive).map(|it| &it.target);
    Ok(templates.get_template("page.html")?.render(context! {
        report,
        matrix,
        open => report.open_causes(),
        open_findings => report.open_findings(),
        causes => Vec::from_iter(listing.iter().zip(1..).map(|(listed, number)| cause_view(folder, listed, number))),
        layers => BTreeSet::from_iter(findings.iter().map(|finding| finding.layer)),
        targets => BTreeSet::from_iter(findings.iter().flat_map(|finding| &finding.fails_on)),
        totals,
        ids => BTreeSet::from_iter(ids),
        idle => Vec::from_iter(idle),
        campaigns => BTreeSet::from_iter(totals.iter().map(|it| it.campaign)),
        headline => common::headline_of_comparison(report),
        recordings => common::recordings(report),
        left_out => report.left_out(),
        coverage => Vec::from_iter(report.coverage.iter().map(|table| coverage::view(table, report))),
        over_time => over_time(report, &listing),
    })?)
}

fn cause_view(folder: &Path, listed: &Listed<'_>, number: usize) -> Value {
    let Listed { cause, findings } = listed;
    let status = match listed.is_open() {
        true => "open",
        false if findings.iter().all(|finding| finding.is_gone()) => "gone",
        false if findings.iter().any(|finding| finding.accepted.is_some()) => "accepted",
        false => "compared",
    };
    context! {
        cause,
        number,
        status,
        change => listed.change(),
        limit => findings.iter().find_map(|it| it.explanation.locations_limit.as_ref()),
        views => Vec::from_iter(findings.iter().map(|finding| finding_view(folder, finding))),
    }
}

/// A finding, and what the page shows of it beyond its fields.
fn finding_view(folder: &Path, finding: &Finding) -> Value {
    let status = match finding.change {
        _ if finding.is_gone() => "gone".to_owned(),
        _ if finding.accepted.is_some() => "accepted".to_owned(),
        Some(change) if !finding.is_open() => change.to_string(),
        _ => "open".to_owned(),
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
        words => search_words(finding),
        // The file has the user's edits, and was written just before the page.
        issue => text::read(&folder.join(finding.path(ISSUE))).ok(),
        source => common::source(folder, finding),
        cleared => Vec::from_iter(cleared),
        ranks => BTreeSet::from_iter(ranks),
    }
}

/// What a search looks in. It leaves out the experiments and the reproducer, which also name the
/// targets and the calls that work.
fn search_words(finding: &Finding) -> String {
    let Finding { id, cause, title, layer, symptom, component, implementation, failure, .. } =
        finding;
    let own = format!(
        "{id} {cause} {title} {layer} {symptom} {component} {implementation} {}",
        rank::why(finding)
    );
    let places = finding.explanation.locations.iter().map(common::place);
    let lists = [&finding.fails_on, &finding.operations].into_iter().flatten().map(String::as_str);
    let texts = lists.chain([failure.summary.as_str()]).chain(finding.case_text.lines().skip(1));
    format!("{own} {} {}", places.format(" "), texts.format(" "))
        .to_lowercase()
        .split_whitespace()
        .unique()
        .join(" ")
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
    let moments = listing.iter().filter_map(|it| it.findings.iter().map(moment).reduce(f64::min));
    let moments = Vec::from_iter(moments.sorted_by(f64::total_cmp));
    let seconds = moments.last().map_or(0.0, |last| *last).max(seconds).max(1.0);
    let span = humantime::format_duration(std::time::Duration::from_secs(seconds as u64));
    context! { moments, seconds, span => span.to_string() }
}
