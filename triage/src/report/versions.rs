//! Links the findings that are one fault in different versions of a tool.
//!
//! Functions are renamed, and one build has symbols where another has none, so the keys of a cause
//! often differ between versions. The trigger and the layer stay.

use std::hash::Hash;

use itertools::Itertools;

use super::finding::Finding;
use super::index::{Index, entries};

/// For each finding, numbers that it shares with those that it is linked to. `tools` has the tool
/// of each finding.
pub(super) fn links_between_versions(
    findings: &[Finding],
    tools: &[impl Hash + Eq],
) -> Vec<Vec<usize>> {
    let mut links = vec![Vec::new(); findings.len()];
    let by_tool = (0..findings.len()).into_group_map_by(|at| (&tools[*at], findings[*at].layer));
    let version = |at: &usize| &findings[*at].implementation;
    for own in by_tool.into_values().filter(|own| !own.iter().map(version).all_equal()) {
        // Hundreds of builds can have one fault, so equal signatures are compared only once.
        let all =
            own.iter().flat_map(|at| findings[*at].signatures.iter().map(move |it| (it, *at)));
        let equal = all.into_group_map_by(|(it, _)| (it.symptom, &it.trigger, &it.case_text));
        let (equal, mut index) = (equal.into_values().collect_vec(), Index::default());
        equal.iter().enumerate().for_each(|(number, all)| index.add_signature(all[0].0, number));
        for one in &equal {
            for other in entries(index.covering(one[0].0)).into_iter().map(|it| &equal[it]) {
                let holders = || one.iter().chain(other).map(|(_, at)| at);
                if !holders().map(version).all_equal() && one[0].0.is_same_fault(other[0].0) {
                    holders().for_each(|at| links[*at].push(one[0].1));
                }
            }
        }
    }
    links
}
