//! Causes: the findings that one patch would fix, derived from the findings alone.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::iter::successors;

use itertools::{Either, Itertools};
use layerfuzz_core::{Layer, Location, MOST_LOCATIONS, Workaround, digest};
use serde::Serialize;

use super::finding::Finding;
use super::rank::{self, Priority};
use super::title::distinct_titles;
use super::versions::links_between_versions;
use crate::target_names::any_build_of;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub id: String,
    pub title: String,
    /// That of the lead finding, and all versions of it that have the cause.
    pub implementation: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_versions: Vec<String>,
    pub layer: Layer,
    /// The first is the lead finding, which gives the title, the priority and `why`.
    pub findings: Vec<String>,
    pub priority: Priority,
    pub why: String,
    /// The likeliest comes first.
    pub locations: Vec<Location>,
    /// It was seen to make the case of every finding pass.
    pub workaround: Option<Workaround>,
}

/// The causes of `findings`, in order of priority. A cause keeps the id that the earliest of its
/// findings carries, so the oldest finding must come first.
pub(crate) fn causes_of(findings: &[Finding]) -> Vec<Cause> {
    let mut groups = linked_by_keys(findings);
    let ids = choose_ids(findings, &groups);
    groups.iter_mut().for_each(|group| group.sort_by_cached_key(|&finding| lead_order(finding)));
    let titles = distinct_titles(&Vec::from_iter(groups.iter().map(|group| group[0])));
    let causes = itertools::izip!(&groups, ids, titles).map(|(group, id, title)| {
        let (lead, cost) = (group[0], rank::cost(group[0]));
        let cause = Cause {
            id,
            title,
            implementation: lead.implementation.clone(),
            other_versions: (group.iter().map(|finding| finding.implementation.clone()))
                .filter(|it| *it != lead.implementation)
                .unique()
                .collect(),
            layer: best_layer(group),
            findings: group.iter().map(|finding| finding.id.clone()).collect(),
            priority: Priority::of_cost(cost),
            why: rank::why(lead),
            locations: likeliest_locations(group),
            workaround: shared_workaround(group),
        };
        let is_closed = !group.iter().any(|finding| finding.is_open());
        let code = (lead.campaign, &lead.implementation, cause.layer, cause.title.clone());
        ((cause.priority, is_closed, cost, Reverse(lead.confidence), code), cause)
    });
    causes.sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, cause)| cause).collect()
}

/// The connected sets of findings that share a key in one tool, or that are one fault in two of its
/// versions. The sets, and the findings in each, keep the given order.
fn linked_by_keys(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let tools =
        Vec::from_iter(findings.iter().map(|it| (it.campaign, any_build_of(&it.implementation))));
    let links = links_between_versions(findings, &tools);
    let keys = |at: usize| {
        let (tool, own) =
            (&tools[at], findings[at].explanation.cause_keys.iter().map(Either::Left));
        own.chain(links[at].iter().map(Either::Right)).map(move |key| (tool, key))
    };
    let holders = (0..findings.len()).flat_map(|at| keys(at).map(move |key| (key, at)));
    let mut holders: HashMap<_, _> = holders.into_group_map();
    let (mut seen, mut groups) = (HashSet::new(), Vec::new());
    for first in 0..findings.len() {
        let (mut group, mut waiting) = (Vec::new(), vec![first]);
        while let Some(at) = waiting.pop() {
            if seen.insert(at) {
                group.push(at);
                // Each key is followed once, which keeps the search linear.
                waiting.extend(keys(at).filter_map(|key| holders.remove(&key)).flatten());
            }
        }
        if !group.is_empty() {
            groups.push(group.into_iter().sorted().map(|at| &findings[at]).collect());
        }
    }
    groups
}

fn choose_ids(findings: &[Finding], groups: &[Vec<&Finding>]) -> Vec<String> {
    let mut taken = HashSet::<_>::from_iter(findings.iter().map(|finding| finding.id.clone()));
    // Ids in use are claimed first, so that a new cause cannot take one.
    let kept = Vec::from_iter(groups.iter().map(|group| {
        let mut carried = group.iter().map(|finding| &finding.cause).filter(|id| is_id(id));
        carried.find(|&id| taken.insert(id.clone())).cloned()
    }));
    let mut fresh = |oldest: &Finding| {
        let mut ids = successors(oldest.possible_cause_ids().next(), |id| Some(short_digest(id)));
        ids.find(|id| taken.insert(id.clone())).unwrap_or_default()
    };
    kept.into_iter().zip(groups).map(|(id, group)| id.unwrap_or_else(|| fresh(group[0]))).collect()
}

fn is_id(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn short_digest(text: &str) -> String {
    digest(text)[..8].to_owned()
}

impl Finding {
    /// The ids that a run can give this finding's cause: one for each key, then one for no key.
    /// Which of them a run gives depends on the finding that it met first.
    pub(crate) fn possible_cause_ids(&self) -> impl Iterator<Item = String> {
        let Self { campaign, implementation, explanation, id, .. } = self;
        let identities = explanation.cause_keys.iter().chain([id]);
        identities
            .map(move |it| short_digest(&format!("cause\n{campaign}\n{implementation}\n{it}")))
    }
}

/// A fixed finding does not speak for a cause that still has others.
fn lead_order(finding: &Finding) -> impl Ord {
    let quality =
        (finding.reproducer.is_none(), Reverse(finding.confidence), finding.size.minimized);
    (finding.is_gone(), rank::cost(finding), quality, finding.case_text.len(), &finding.id)
}

/// The layer that most of the best-attributed findings have. A tie goes to the earlier finding.
fn best_layer(group: &[&Finding]) -> Layer {
    let best = group.iter().max_set_by_key(|it| (it.layer != Layer::Unknown, it.confidence));
    let layers = best.iter().map(|finding| finding.layer);
    let votes = layers.clone().counts();
    layers.min_by_key(|layer| Reverse(votes[layer])).unwrap_or(Layer::Unknown)
}

/// Every finding's first location comes before any second one, because copies of one mistake are
/// in different functions.
fn likeliest_locations(group: &[&Finding]) -> Vec<Location> {
    let all = group.iter().flat_map(|finding| finding.explanation.locations.iter().enumerate());
    let ordered = all.sorted_by_key(|(place, _)| *place).map(|(_, location)| location);
    ordered.unique_by(|location| &location.function).take(MOST_LOCATIONS).cloned().collect()
}

fn shared_workaround(group: &[&Finding]) -> Option<Workaround> {
    let helps_all = |workaround: &&Workaround| {
        group.iter().all(|finding| finding.explanation.workarounds.contains(workaround))
    };
    group[0].explanation.workarounds.iter().find(helps_all).cloned()
}
