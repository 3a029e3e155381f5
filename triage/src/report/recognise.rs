//! Matches new failures against findings and known entries, and findings against known entries.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use layerfuzz_core::{CampaignKind, Case, Features, Symptom, Trigger};

use super::finding::Finding;
use super::index::{Index, Key, entries};
use super::known::Entry;
use super::schema::Report;
use super::signature::Signature;
use crate::diagnose::confirm::Failing;
use crate::target_names::without_version;

impl Report {
    /// The id of the finding or known entry that explains a failure on `target`.
    pub fn recognise<C: Case>(&self, target: &String, it: &Failing<C>) -> Option<String> {
        let (symptom, places) = (it.failure.symptom, it.places());
        let found =
            self.unfixed_on(C::CAMPAIGN, target).filter(|f| f.attributed_on.contains(target));
        let found = found.map(|finding| (&finding.id, &finding.signatures));
        let known = self.known.iter().filter(|known| known.is_unfixed_on(target));
        let mut all = found.chain(known.map(|known| (&known.entry.id, &known.entry.signatures)));
        let explains = |signature: &Signature| signature.recognises(symptom, &places);
        all.find(|(_, signatures)| signatures.iter().any(explains)).map(|(id, _)| id.clone())
    }

    /// The id of the finding whose failure on `target` had the same stack.
    pub fn recognise_stack<C: Case>(&self, target: &String, it: &Failing<C>) -> Option<String> {
        let own = it.failure.stack_digest.as_ref()?;
        let mut found = self.unfixed_on(C::CAMPAIGN, target);
        // Forced algorithms can each make the code that they share crash in the same place.
        let is_same = |finding: &&Finding| {
            finding.failure.stack_digest.as_ref() == Some(own)
                && (finding.default_settings || finding.symptom != Symptom::Crash)
        };
        found.find(is_same).map(|finding| finding.id.clone())
    }

    /// The triggers to steer around on `target`.
    pub fn triggers(&self, campaign: CampaignKind, target: &String) -> Vec<Trigger> {
        let found = self.unfixed_on(campaign, target).flat_map(|finding| &finding.signatures);
        let known = self.known.iter().filter(|known| known.is_unfixed_on(target));
        let signatures = found.chain(known.flat_map(|known| &known.entry.signatures));
        signatures.map(|signature| &signature.trigger).unique().cloned().collect()
    }

    /// The ids of the causes, and then of the known entries with no finding here, whose triggers
    /// match one of `places`. What has been fixed is left out.
    pub(crate) fn met_at(&self, places: &[Features]) -> Vec<String> {
        let is_met = |all: &[Signature]| all.iter().any(|it| it.covers(places));
        let found = self.findings.iter().filter(|it| !it.is_gone() && is_met(&it.signatures));
        let is_new =
            |entry: &&Entry| !found.clone().any(|it| it.cause == entry.id || entry.accepts(it));
        let known = self
            .known
            .iter()
            .filter(|it| it.no_longer_reproduces_on.is_empty() || !it.reproduces_on.is_empty());
        let known = known.map(|it| &it.entry).filter(|it| is_met(&it.signatures)).filter(is_new);
        found.clone().map(|it| &it.cause).chain(known.map(|it| &it.id)).unique().cloned().collect()
    }

    fn unfixed_on(&self, kind: CampaignKind, target: &String) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| {
            finding.campaign == kind
                && finding.fails_on.contains(target)
                && !finding.no_longer_reproduces_on.contains(target)
        })
    }

    /// Sets `accepted` on each finding from the known entry for it, or else for its cause. Says
    /// whether that changed any.
    pub(super) fn mark_accepted(&mut self) -> bool {
        let known = KnownIndex::new(self.known.iter().map(|known| &known.entry).collect());
        let own = Vec::from_iter(self.findings.iter().map(|it| known.entry_for_finding(it)));
        let mut causes = HashMap::new();
        for (finding, own) in self.findings.iter().zip(&own) {
            // A cause that had no keys can be recognised only through its finding.
            let keyless = own.filter(|it| it.cause_keys.as_ref().is_some_and(BTreeSet::is_empty));
            if let Some(entry) = known.entry_for_cause(finding).or(keyless) {
                causes.entry(finding.cause.clone()).or_insert(entry);
            }
        }
        let mut changed = false;
        for (finding, own) in self.findings.iter_mut().zip(own) {
            let entry = own.or(causes.get(&finding.cause).copied());
            let accepted = entry.map(|entry| entry.acceptance.clone());
            changed |= accepted != finding.accepted;
            finding.accepted = accepted;
        }
        changed
    }
}

/// Finds the known entry that accepts a finding. Where several do, the first counts.
struct KnownIndex<'a> {
    entries: Vec<&'a Entry>,
    by_id: HashMap<&'a String, &'a Entry>,
    /// By the implementation without its version, and one key.
    by_cause_key: HashMap<(String, String), &'a Entry>,
    by_signature: Index,
}

impl<'a> KnownIndex<'a> {
    fn new(entries: Vec<&'a Entry>) -> Self {
        let (mut by_id, mut by_cause_key) = (HashMap::new(), HashMap::new());
        let mut by_signature = Index::default();
        for (at, &entry) in entries.iter().enumerate() {
            by_id.entry(&entry.id).or_insert(entry);
            for key in entry.cause_keys.iter().flatten() {
                let tool = without_version(&entry.implementation);
                by_cause_key.entry((tool, key.clone())).or_insert(entry);
            }
            entry.signatures.iter().for_each(|it| by_signature.add_signature(it, at));
            entry.case_text.iter().for_each(|text| by_signature.add(Key::Case(text), at));
        }
        Self { entries, by_id, by_cause_key, by_signature }
    }

    fn entry_for_finding(&self, finding: &Finding) -> Option<&'a Entry> {
        self.by_id.get(&finding.id).copied().or_else(|| {
            let index = &self.by_signature;
            let mut lists =
                Vec::from_iter(finding.signatures.iter().flat_map(|it| index.covering(it)));
            lists.push(index.get(Key::Case(&finding.case_text)));
            entries(lists).into_iter().map(|at| self.entries[at]).find(|it| it.accepts(finding))
        })
    }

    /// The entry that names the finding's cause, by one of its ids or by one of its keys.
    fn entry_for_cause(&self, finding: &Finding) -> Option<&'a Entry> {
        let ids = [finding.cause.clone()].into_iter().chain(finding.possible_cause_ids());
        let tool = without_version(&finding.implementation);
        let keys = finding.explanation.cause_keys.iter().map(|key| (tool.clone(), key.clone()));
        let by_key = keys.filter_map(|key| self.by_cause_key.get(&key));
        let by_key = by_key.filter(|it| it.campaign.is_none_or(|kind| kind == finding.campaign));
        ids.filter_map(|id| self.by_id.get(&id)).chain(by_key).next().copied()
    }
}
