//! Grouping: which failures are one fault.
//!
//! Minimization differs from run to run, so a fault is recognised by triggers and cases together.

use itertools::{Itertools, iproduct};
use layerfuzz_core::{CampaignKind, Case, Features, Layer, Symptom, Trigger, digest};

use crate::finding::Signature;
use crate::{Failing, Finding, Report};

impl Signature {
    fn covers(&self, places: &[Features]) -> bool {
        places.iter().any(|place| self.trigger.matches(place))
    }

    pub(crate) fn recognises(&self, symptom: Symptom, places: &[Features]) -> bool {
        self.symptom == symptom && self.covers(places)
    }

    /// One fault can have several symptoms, but then each trigger must cover the other's case.
    fn is_same_fault(&self, other: &Self) -> bool {
        self.has_the_trigger_of(other)
            || self.recognises(other.symptom, &other.places)
            || other.recognises(self.symptom, &self.places)
    }

    fn has_the_trigger_of(&self, other: &Self) -> bool {
        (self.covers(&other.places) && other.covers(&self.places))
            || self.case_text == other.case_text
    }
}

impl Finding {
    pub(crate) fn is_same_fault(&self, other: &Self) -> bool {
        let share_a_target = self.attributed_on.iter().any(|one| other.attributed_on.contains(one));
        let unknown = self.layer == Layer::Unknown || other.layer == Layer::Unknown;
        let same_code = self.is_in_same_code(other)
            || (share_a_target && (unknown || self.case_text == other.case_text));
        self.campaign == other.campaign
            && same_code
            && iproduct!(&self.signatures, &other.signatures).any(|(a, b)| a.is_same_fault(b))
    }

    pub(crate) fn is_in_same_code(&self, other: &Self) -> bool {
        (self.layer, &self.implementation) == (other.layer, &other.implementation)
    }

    /// Whether this is a better account of a fault than `other`, so that it should be shown.
    pub(crate) fn improves_on(&self, other: &Self) -> bool {
        let merit = |finding: &Self| {
            let small = std::cmp::Reverse(finding.size.minimized);
            (finding.confidence, finding.default_settings, finding.fully_minimized, small)
        };
        merit(self) > merit(other) || other.is_gone()
    }

    /// Whether it has the case of `other`, or its trigger in effect.
    pub(crate) fn looks_like(&self, other: &Self) -> bool {
        iproduct!(&self.signatures, &other.signatures).any(|(a, b)| a.has_the_trigger_of(b))
    }

    /// Takes the place of `old`, a worse account of the same fault.
    pub(crate) fn succeed(&mut self, old: &Self) {
        let gone = old.no_longer_reproduces_on.iter().filter(|it| !self.fails_on.contains(it));
        self.no_longer_reproduces_on = gone.cloned().collect();
        self.absorb(old);
        (self.found, self.repeats) = (old.found.clone(), old.repeats);
    }

    /// An id that other runs give to the same fault if they arrive at the same trigger.
    pub(crate) fn new_id(&self, is_taken: impl Fn(&str) -> bool) -> String {
        let Self { campaign, layer, implementation, signatures, case_text, .. } = self;
        let triggers = signatures.iter().map(|signature| &signature.trigger).join("; ");
        let mark = if triggers.is_empty() { case_text } else { &triggers };
        let mut id = digest(format!("{campaign}\n{layer}\n{implementation}\n{mark}"));
        while is_taken(&id[..8]) {
            id = digest(id);
        }
        id[..8].to_owned()
    }

    /// Adds what `other` knows of the same fault, and leaves this one's case and verdict.
    pub(crate) fn absorb(&mut self, other: &Self) {
        let union = |ours: &[String], theirs| {
            Vec::from_iter(ours.iter().chain::<&[String]>(theirs).unique().cloned())
        };
        self.fails_on = union(&self.fails_on, &other.fails_on);
        self.related = union(&self.related, &other.related);
        // A finding with no layer claims every target that fails, which one with a layer must not.
        if other.layer != Layer::Unknown || self.layer == Layer::Unknown {
            self.attributed_on = union(&self.attributed_on, &other.attributed_on);
        }
        self.passes_on.retain(|target| !self.fails_on.contains(target));
        for signature in &other.signatures {
            let same = |ours: &Signature| {
                (ours.symptom, &ours.trigger) == (signature.symptom, &signature.trigger)
            };
            if !self.signatures.iter().any(same) {
                self.signatures.push(signature.clone());
            }
        }
    }
}

impl Report {
    /// The id of the finding or known entry that explains a failure on `target`.
    pub fn recognise<C: Case>(&self, target: &String, it: &Failing<C>) -> Option<String> {
        let (symptom, places) = (it.failure.symptom, it.places());
        let found =
            self.standing_on(C::CAMPAIGN, target).filter(|f| f.attributed_on.contains(target));
        let found = found.map(|finding| (&finding.id, &finding.signatures));
        let known = self.known.iter().filter(|known| known.stands_on(target));
        let mut all = found.chain(known.map(|known| (&known.entry.id, &known.entry.signatures)));
        let explains = |signature: &Signature| signature.recognises(symptom, &places);
        all.find(|(_, signatures)| signatures.iter().any(explains)).map(|(id, _)| id.clone())
    }

    /// The triggers to steer around on `target`.
    pub fn triggers(&self, campaign: CampaignKind, target: &String) -> Vec<Trigger> {
        let found = self.standing_on(campaign, target).flat_map(|finding| &finding.signatures);
        let known = self.known.iter().filter(|known| known.stands_on(target));
        let signatures = found.chain(known.flat_map(|known| &known.entry.signatures));
        signatures.map(|signature| &signature.trigger).unique().cloned().collect()
    }

    fn standing_on(&self, kind: CampaignKind, target: &String) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| {
            finding.campaign == kind
                && finding.fails_on.contains(target)
                && !finding.no_longer_reproduces_on.contains(target)
        })
    }

    /// Links a finding to those in other code that look like it.
    pub(crate) fn relate_to_lookalikes(&mut self, id: &str) {
        let Some(new) = self.position(id) else { return };
        for other in 0..self.findings.len() {
            if self.findings[new].looks_like(&self.findings[other]) {
                self.relate_positions(new, other);
            }
        }
    }

    pub(crate) fn relate(&mut self, one: &str, other: &str) {
        if let Some((one, other)) = self.position(one).zip(self.position(other)) {
            self.relate_positions(one, other);
        }
    }

    /// Links two faults that one case sets off. Each gives up the targets that the other explains.
    pub(crate) fn relate_positions(&mut self, one: usize, other: usize) {
        for pair in [[one, other], [other, one]] {
            let Ok([from, to]) = self.findings.get_disjoint_mut(pair) else { return };
            let (ours, theirs) = (&from.attributed_on, &to.attributed_on);
            from.fails_on.retain(|target| ours.contains(target) || !theirs.contains(target));
            if !from.related.contains(&to.id) {
                from.related.push(to.id.clone());
            }
        }
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.findings.iter().position(|finding| finding.id == id)
    }
}

/// A name without the version that ends its first word: `gcc -O2` for `gcc-12.2.0 -O2`.
pub(crate) fn without_version(name: &str) -> String {
    let (tool, flags) = name.split_at(name.find(' ').unwrap_or(name.len()));
    let versioned = |(at, _): &(usize, &str)| tool[at + 1..].starts_with(char::is_numeric);
    let end = tool.match_indices('-').find(versioned).map_or(tool.len(), |(at, _)| at);
    format!("{}{flags}", &tool[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_version_is_taken_from_a_name() {
        let names =
            ["openmpi-5.0.11", "gcc-12.2.0 -O2", "wasm-opt-108 v8-11", "mpich-4.1-rc1", "x"];
        let bare = ["openmpi", "gcc -O2", "wasm-opt v8-11", "mpich", "x"];
        assert_eq!(names.map(without_version), bare);
    }
}
