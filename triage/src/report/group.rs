//! Grouping: which failures are one fault.
//!
//! Minimization differs from run to run, so a fault is recognised by triggers and cases together.

use itertools::{Itertools, iproduct};
use layerfuzz_core::{Explanation, Layer, digest};

use super::finding::Finding;
use super::schema::Report;
use super::signature::Signature;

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

    /// Whether the report should show this finding in place of `other`, which is the same fault.
    pub(crate) fn improves_on(&self, other: &Self) -> bool {
        let quality = |finding: &Self| {
            let small = std::cmp::Reverse(finding.size.minimized);
            (finding.confidence, finding.default_settings, finding.fully_minimized, small)
        };
        quality(self) > quality(other) || other.is_gone()
    }

    /// Whether the two have the same case, or triggers that match each other's cases.
    pub(crate) fn looks_like(&self, other: &Self) -> bool {
        iproduct!(&self.signatures, &other.signatures).any(|(a, b)| a.has_the_trigger_of(b))
    }

    /// Copies the history of `old`, a finding of the same fault that this one replaces.
    pub(crate) fn inherit_from(&mut self, old: &Self) {
        let gone = old.no_longer_reproduces_on.iter().filter(|it| !self.fails_on.contains(it));
        self.no_longer_reproduces_on = gone.cloned().collect();
        self.absorb(old);
        (self.found, self.repeats) = (old.found.clone(), old.repeats);
        self.cause = old.cause.clone();
    }

    /// Derives an id from the first trigger, so that other runs which reach it give the same id.
    pub(crate) fn new_id(&self, is_taken: impl Fn(&str) -> bool) -> String {
        let Self { campaign, layer, implementation, signatures, case_text, .. } = self;
        let trigger = signatures.first().map(|it| it.trigger.to_string()).unwrap_or_default();
        let identity = if trigger.is_empty() { case_text } else { &trigger };
        let mut id = digest(format!("{campaign}\n{layer}\n{implementation}\n{identity}"));
        while is_taken(&id[..8]) {
            id = digest(id);
        }
        id[..8].to_owned()
    }

    /// Adds the targets, links, inputs, signatures and cause keys of `other`, which is the same
    /// fault. The case and the attribution stay.
    pub(crate) fn absorb(&mut self, other: &Self) {
        let union = |ours: &[String], theirs| {
            Vec::from_iter(ours.iter().chain::<&[String]>(theirs).unique().cloned())
        };
        // A case that is not minimal may fail on another target through another fault.
        let credible = |targets: &[String]| {
            let is_credible = |it: &&String| other.fully_minimized || !self.passes_on.contains(it);
            Vec::from_iter(targets.iter().filter(is_credible).cloned())
        };
        let (fails_on, attributed_on) = (credible(&other.fails_on), credible(&other.attributed_on));
        self.fails_on = union(&self.fails_on, &fails_on);
        self.related = union(&self.related, &other.related);
        self.inputs = union(&self.inputs, &other.inputs);
        absorb_explanation(&mut self.explanation, &other.explanation);
        // A finding with an unknown layer is attributed on every target that fails. One with a
        // known layer must not inherit that list.
        if other.layer != Layer::Unknown || self.layer == Layer::Unknown {
            self.attributed_on = union(&self.attributed_on, &attributed_on);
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

/// Needs, workarounds and traces describe one minimal case, so they are taken only together, by a
/// finding that has no explanation. The locations hold for the fault as a whole.
fn absorb_explanation(ours: &mut Explanation, theirs: &Explanation) {
    let keys = std::mem::take(&mut ours.cause_keys);
    if *ours == Explanation::default() {
        *ours = theirs.clone();
    } else if ours.locations.is_empty() && !theirs.locations.is_empty() {
        ours.locations = theirs.locations.clone();
        ours.locations_limit = theirs.locations_limit.clone();
    }
    ours.cause_keys = &keys | &theirs.cause_keys;
}

impl Report {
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

    /// Links two faults that one case triggers. Each drops from `fails_on` the targets that are
    /// attributed only to the other.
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
