//! Distinct titles: where two findings have one title, each gets what tells it from the other.

use std::collections::HashSet;

use itertools::Itertools;
use layerfuzz_core::Clause;

use super::finding::Finding;

/// Gives one fact about each of several findings, or `None` for one that lacks it.
type Facts = fn(&[&Finding]) -> Vec<Option<String>>;

/// In the order in which they are tried. Among three triggers, one clause may not be enough.
const DISTINCTIONS: [Facts; 5] =
    [implementations, rarest_clauses, rarest_clauses, functions, symptoms];

/// A title for each finding. It starts from the plain title, so additions never pile up.
pub(crate) fn distinct_titles(findings: &[&Finding]) -> Vec<String> {
    let mut additions = vec![Vec::<String>::new(); findings.len()];
    for facts_of in DISTINCTIONS {
        let alike = (0..findings.len())
            .into_group_map_by(|&at| (findings[at].plain_title(), additions[at].clone()));
        for group in alike.into_values().filter(|group| group.len() > 1) {
            let facts = facts_of(&Vec::from_iter(group.iter().map(|&at| findings[at])));
            if !facts.iter().all_equal() {
                group.into_iter().zip(facts).for_each(|(at, fact)| additions[at].extend(fact));
            }
        }
    }
    let title = |at: usize, additions: &[String]| match additions {
        [] => findings[at].plain_title().to_owned(),
        _ => format!("{} ({})", findings[at].plain_title(), additions.join(", ")),
    };
    let titles = Vec::from_iter((0..findings.len()).map(|at| title(at, &additions[at])));
    let shared = HashSet::<_>::from_iter(titles.iter().duplicates());
    let with_id = |at: usize| title(at, &[&additions[at][..], &[findings[at].id.clone()]].concat());
    let distinct =
        |at: usize| if shared.contains(&titles[at]) { with_id(at) } else { titles[at].clone() };
    (0..findings.len()).map(distinct).collect()
}

fn implementations(findings: &[&Finding]) -> Vec<Option<String>> {
    findings.iter().map(|finding| Some(finding.implementation.clone())).collect()
}

/// The clause of each trigger that the fewest others have, and of those the shortest.
fn rarest_clauses(findings: &[&Finding]) -> Vec<Option<String>> {
    let clauses = |finding: &&Finding| {
        let all = finding.signatures.iter().take(1).flat_map(|signature| &signature.trigger.0);
        Vec::from_iter(all.map(Clause::to_string).unique())
    };
    let counts = findings.iter().flat_map(clauses).counts();
    let rarest = |finding| {
        let telling = clauses(finding).into_iter().filter(|it| counts[it] < findings.len());
        telling.min_by_key(|clause| (counts[clause], clause.len()))
    };
    findings.iter().map(rarest).collect()
}

fn functions(findings: &[&Finding]) -> Vec<Option<String>> {
    let first = |it: &&Finding| Some(format!("in {}", it.explanation.locations.first()?.function));
    findings.iter().map(first).collect()
}

fn symptoms(findings: &[&Finding]) -> Vec<Option<String>> {
    findings.iter().map(|finding| Some(finding.symptom.to_string())).collect()
}
