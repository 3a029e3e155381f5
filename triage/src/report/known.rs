//! Known findings and causes: those that a user has accepted, and that do not fail a run.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::{CampaignKind, Layer};
use serde::{Deserialize, Serialize};

use super::acceptance::Acceptance;
use super::finding::Finding;
use super::listing::Listed;
use super::signature::Signature;
use crate::target_names::without_version;

/// An entry with only an id accepts the finding or the cause with that id. The other fields let it
/// match the same fault under any id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    #[serde(default)]
    pub title: String,
    #[serde(flatten)]
    pub acceptance: Acceptance,
    pub campaign: Option<CampaignKind>,
    pub layer: Option<Layer>,
    #[serde(default)]
    pub implementation: String,
    #[serde(default)]
    pub targets: Vec<String>,
    /// How many runs must pass before it no longer reproduces.
    pub tries: Option<usize>,
    /// Present if the entry is a whole cause, even one that has no keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause_keys: Option<BTreeSet<String>>,
    pub case_text: Option<String>,
    #[serde(default)]
    pub signatures: Vec<Signature>,
}

/// An entry, with the results of replaying its case in the latest run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Known {
    #[serde(flatten)]
    pub entry: Entry,
    pub reproduces_on: Vec<String>,
    pub no_longer_reproduces_on: Vec<String>,
    /// The targets on which there was no time to run its case.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked_on: Vec<String>,
    pub repeats: u64,
}

impl Entry {
    pub(crate) fn new(finding: &Finding, acceptance: Acceptance) -> Self {
        Self {
            id: finding.id.clone(),
            title: finding.title.clone(),
            acceptance,
            campaign: Some(finding.campaign),
            layer: Some(finding.layer),
            implementation: finding.implementation.clone(),
            targets: finding.attributed_on.clone(),
            tries: finding.reproduces.is_flaky().then(|| finding.reproduces.repeats()),
            cause_keys: None,
            case_text: Some(finding.case_text.clone()),
            signatures: finding.signatures.iter().map(brief).collect(),
        }
    }

    /// The case to replay is that of the lead finding.
    pub(crate) fn of_cause(
        Listed { cause, findings }: &Listed<'_>,
        acceptance: Acceptance,
    ) -> Self {
        let keys = findings.iter().flat_map(|finding| &finding.explanation.cause_keys);
        let signatures = findings.iter().flat_map(|finding| &finding.signatures);
        Self {
            id: cause.id.clone(),
            title: cause.title.clone(),
            cause_keys: Some(keys.cloned().collect()),
            signatures: signatures.unique_by(|it| (it.symptom, &it.trigger)).map(brief).collect(),
            ..Self::new(findings[0], acceptance)
        }
    }

    /// An accepted bug stays accepted in another version of the same tool.
    pub(crate) fn accepts(&self, finding: &Finding) -> bool {
        let same_code = self.layer == Some(finding.layer)
            && without_version(&self.implementation) == without_version(&finding.implementation);
        let same_target = finding.attributed_on.iter().all(|target| self.targets.contains(target));
        let recognised = itertools::iproduct!(&self.signatures, &finding.signatures)
            .any(|(ours, theirs)| ours.recognises(theirs.symptom, &theirs.places));
        let same_case =
            self.case_text.as_ref().is_some_and(|text| text.lines().eq(finding.case_text.lines()));
        (same_code || same_target) && (recognised || same_case)
    }
}

fn brief(signature: &Signature) -> Signature {
    Signature { places: Vec::new(), case_text: String::new(), ..signature.clone() }
}

impl Known {
    pub(crate) fn is_unfixed_on(&self, target: &String) -> bool {
        (self.entry.targets.contains(target) || self.reproduces_on.contains(target))
            && !self.no_longer_reproduces_on.contains(target)
    }
}
