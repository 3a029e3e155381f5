//! Matches new failures against findings and known entries, and findings against known entries.

use std::collections::HashMap;

use itertools::Itertools;
use layerfuzz_core::{CampaignKind, Case, Trigger};

use super::finding::Finding;
use super::index::{Index, Key, entries};
use super::schema::Report;
use super::signature::Signature;
use crate::diagnose::confirm::Failing;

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

    /// The triggers to steer around on `target`.
    pub fn triggers(&self, campaign: CampaignKind, target: &String) -> Vec<Trigger> {
        let found = self.unfixed_on(campaign, target).flat_map(|finding| &finding.signatures);
        let known = self.known.iter().filter(|known| known.is_unfixed_on(target));
        let signatures = found.chain(known.flat_map(|known| &known.entry.signatures));
        signatures.map(|signature| &signature.trigger).unique().cloned().collect()
    }

    fn unfixed_on(&self, kind: CampaignKind, target: &String) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| {
            finding.campaign == kind
                && finding.fails_on.contains(target)
                && !finding.no_longer_reproduces_on.contains(target)
        })
    }

    /// Sets `accepted` on each finding from the known entry that has its id or recognises it.
    pub(crate) fn mark_accepted(&mut self) {
        let known = Vec::from_iter(self.known.iter().map(|known| &known.entry));
        let by_id = HashMap::<_, _>::from_iter(known.iter().rev().map(|entry| (&entry.id, *entry)));
        let mut index = Index::default();
        for (at, entry) in known.iter().enumerate() {
            entry.signatures.iter().for_each(|signature| index.add_signature(signature, at));
            entry.case_text.iter().for_each(|text| index.add(Key::Case(text), at));
        }
        for finding in &mut self.findings {
            let recognising = || {
                let mut lists =
                    Vec::from_iter(finding.signatures.iter().flat_map(|it| index.covering(it)));
                lists.push(index.get(Key::Case(&finding.case_text)));
                entries(lists).into_iter().map(|at| known[at]).find(|entry| entry.accepts(finding))
            };
            let entry = by_id.get(&finding.id).copied().or_else(recognising);
            finding.accepted = entry.map(|entry| entry.acceptance.clone());
        }
    }
}
