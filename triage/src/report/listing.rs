//! Keeps a report's causes, titles and order in step with its findings, and lists them for readers.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::cause::{Cause, causes_of};
use super::comparison::Change;
use super::finding::Finding;
use super::schema::Report;
use super::title::distinct_titles;

/// A cause with its findings, of which the lead comes first.
pub struct Listed<'a> {
    pub cause: &'a Cause,
    pub findings: Vec<&'a Finding>,
}

impl Listed<'_> {
    pub fn is_open(&self) -> bool {
        self.findings.iter().any(|finding| finding.is_open())
    }

    /// In a comparison: worse if any finding is, and fixed only if none stays.
    pub fn change(&self) -> Option<Change> {
        let changes = Vec::from_iter(self.findings.iter().filter_map(|finding| finding.change));
        let gravest = changes.iter().copied().min();
        if gravest == Some(Change::Fixed) && changes.contains(&Change::Same) {
            Some(Change::Same)
        } else {
            gravest
        }
    }

    /// Each finding, paired with the cause.
    pub(crate) fn with_cause(&self) -> impl Iterator<Item = (&Finding, &Cause)> + Clone {
        self.findings.iter().map(|&finding| (finding, self.cause))
    }
}

impl Report {
    /// Works out again all that follows from the findings and the known entries.
    pub fn refresh(&mut self) {
        self.derive_causes();
        // Acceptance can follow from a cause, and the order of causes follows from acceptance.
        if self.mark_accepted() {
            self.derive_causes();
        }
    }

    /// Sets the causes and the titles, and sorts the findings: open ones first, by their causes.
    pub(super) fn derive_causes(&mut self) {
        self.sort_oldest_first();
        self.causes = causes_of(&self.findings);
        let titles = distinct_titles(&Vec::from_iter(&self.findings));
        let members = self.causes.iter().flat_map(|it| it.findings.iter().map(move |id| (id, it)));
        let places: HashMap<_, _> =
            members.enumerate().map(|(place, (id, cause))| (id, (place, cause))).collect();
        for (finding, title) in self.findings.iter_mut().zip(titles) {
            finding.cause = places[&finding.id].1.id.clone();
            finding.retitle(title);
        }
        self.findings.sort_by_cached_key(|finding| (!finding.is_open(), places[&finding.id].0));
        if let Some(comparison) = &mut self.comparison {
            comparison.list(&self.findings);
        }
    }

    /// A finding that a merge has just brought counts as new, so that the folder's own ids stay.
    fn sort_oldest_first(&mut self) {
        let listed = HashSet::<_>::from_iter(self.causes.iter().flat_map(|it| &it.findings));
        let starts: HashMap<_, _> = self.invocations.iter().map(|it| &it.id).zip(0..).collect();
        self.findings.sort_by_cached_key(|Finding { id, found, .. }| {
            let start: Option<usize> = starts.get(&found.invocation).copied();
            (!listed.contains(id), start, (found.seconds * 1e6) as u64)
        });
    }

    pub fn cause(&self, id: &str) -> Option<&Cause> {
        self.causes.iter().find(|cause| cause.id == id)
    }

    pub fn open_causes(&self) -> usize {
        self.findings.iter().filter(|it| it.is_open()).unique_by(|it| &it.cause).count()
    }

    /// The causes in the order in which they are shown: open ones first, by priority.
    pub fn listing(&self) -> Vec<Listed<'_>> {
        let by_id: HashMap<_, _> = self.findings.iter().map(|it| (&it.id, it)).collect();
        let listed = self.causes.iter().map(|cause| {
            let findings = cause.findings.iter().filter_map(|id| by_id.get(id).copied());
            Listed { cause, findings: findings.collect() }
        });
        listed.sorted_by_cached_key(|listed| (!listed.is_open(), listed.change())).collect()
    }
}
