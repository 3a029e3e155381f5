//! What the page says was never reached.
//!
//! The tables count only the search, and triage runs further calls. So what a finding uses counts
//! as reached too.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use layerfuzz_core::CoverageTable;
use minijinja::{Value, context};

use crate::report::finding::Finding;
use crate::report::schema::Report;

/// A row is an operation, and may go on to name what was forced.
fn parts(row: &str) -> (&str, Option<(&str, &str)>) {
    let (operation, forced) = row.split_once(", ").unwrap_or((row, ""));
    (operation, forced.split_once('='))
}

fn uses_operation(finding: &Finding, operation: &str) -> bool {
    // Such a row names a call and its form, as in `bcast as messages`.
    let is_in_line = |line: &str| {
        let mut words = operation.split(' ').filter(|word| *word != "as");
        operation.contains(' ')
            && words.all(|word| line.split([' ', '=']).any(|it| it.eq_ignore_ascii_case(word)))
    };
    finding.operations.iter().any(|own| own.rsplit('.').next() == Some(operation))
        || finding.case_text.lines().any(is_in_line)
}

pub(super) fn view(table: &CoverageTable, report: &Report) -> Value {
    let is_on_target =
        |it: &&Finding| table.target.is_empty() || it.fails_on.contains(&table.target);
    let findings = report.findings.iter().filter(is_on_target).collect_vec();
    let (empty, counted): (Vec<_>, Vec<_>) =
        table.rows.iter().partition(|(_, counts)| counts.values().all(|&count| count == 0));
    let (reached, forced): (BTreeSet<_>, BTreeSet<_>) =
        counted.iter().map(|(row, _)| parts(row)).unzip();

    let operations = empty.iter().map(|(row, _)| parts(row).0).dedup();
    let unreached = operations
        .filter(|it| !reached.contains(it) && !findings.iter().any(|own| uses_operation(own, it)));
    let mut unforced = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, value) in empty.iter().filter_map(|(row, _)| parts(row).1) {
        let line = format!("set {name}={value}\n");
        if !forced.contains(&Some((name, value)))
            && !findings.iter().any(|it| it.case_text.contains(&line))
        {
            unforced.entry(name).or_default().insert(value);
        }
    }
    context! {
        title => table.title,
        target => table.target,
        columns => BTreeSet::from_iter(table.rows.values().flat_map(BTreeMap::keys)),
        rows => counted,
        unreached => unreached.unique().collect_vec(),
        unforced,
    }
}
