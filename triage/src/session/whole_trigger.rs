//! Whether a target has a known fault, judged on the fault's whole trigger.
//!
//! One minimal case is not enough. A fix may cover that case alone, and another version may need a
//! little more data or one more rank to show the same fault.

use anyhow::Result;
use layerfuzz_core::{Campaign, KnownFault, TargetId, Verdict};

use crate::diagnose::confirm::run_fresh;
use crate::report::finding::Finding;
use crate::report::known::Entry;
use crate::report::signature::Signature;

/// Further signatures mostly repeat the first ones, and each takes seconds.
const MOST_SIGNATURES: usize = 3;

/// What is needed to look for a fault again.
pub struct Fault {
    pub case_text: String,
    /// How often the case must pass.
    pub tries: usize,
    signatures: Vec<Signature>,
    /// That of the first signature.
    site: Option<String>,
    /// As in [`KnownFault`].
    pub(super) keeps_to_its_functions: bool,
}

pub struct Trial {
    pub verdict: Verdict,
    /// The case that failed, if it is not the fault's own.
    pub variant: Option<String>,
}

impl Fault {
    pub fn of(finding: &Finding, least_tries: usize) -> Self {
        Self {
            case_text: finding.case_text.clone(),
            tries: finding.reproduces.repeats().max(least_tries),
            signatures: finding.signatures.clone(),
            site: Some(finding.failure.site.clone()),
            keeps_to_its_functions: false,
        }
    }

    /// A case that has not been triaged, and so has no trigger.
    pub fn of_case(case_text: String, tries: usize) -> Self {
        Self { case_text, tries, signatures: Vec::new(), site: None, keeps_to_its_functions: false }
    }

    pub(crate) fn of_entry(entry: &Entry, least_tries: usize) -> Option<Self> {
        let tries = entry.tries.unwrap_or_default().max(least_tries);
        Some(Self {
            signatures: entry.signatures.clone(),
            ..Self::of_case(entry.case_text.clone()?, tries)
        })
    }

    /// Whether a failure of its case is like one that it was seen to have.
    pub fn has_symptom_of(&self, verdict: &Verdict) -> bool {
        let is_like = |symptom| self.signatures.iter().any(|it| it.symptom == symptom);
        verdict.failure().is_some_and(|it| self.signatures.is_empty() || is_like(it.symptom))
    }
}

/// `case` is the fault's own. If it fails in another way and no variant fails, that is the verdict.
pub(super) fn try_whole_trigger<K: Campaign>(
    campaign: &mut K,
    target: TargetId,
    case: &K::Case,
    fault: &Fault,
) -> Result<Trial> {
    let verdict = run_fresh(campaign, target, case, fault.tries)?;
    if fault.has_symptom_of(&verdict) || matches!(verdict, Verdict::Inconclusive(_)) {
        return Ok(Trial { verdict, variant: None });
    }
    for (index, signature) in fault.signatures.iter().enumerate().take(MOST_SIGNATURES) {
        let Signature { symptom, trigger, case_text, .. } = signature;
        let is_own = index == 0 || case_text.is_empty();
        let start = if is_own { case.clone() } else { case_text.parse()? };
        let known = KnownFault {
            trigger,
            symptom: *symptom,
            site: fault.site.as_deref().filter(|_| index == 0),
            keeps_to_its_functions: fault.keeps_to_its_functions,
        };
        if let Some((variant, failure)) = campaign.fuzz_trigger(target, &start, &known)? {
            return Ok(Trial { verdict: failure.into(), variant: Some(variant.to_string()) });
        }
    }
    Ok(Trial { verdict, variant: None })
}
