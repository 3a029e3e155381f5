//! Signatures: the symptom and trigger by which a fault is recognised again.

use layerfuzz_core::{Features, Symptom, Trigger};
use serde::{Deserialize, Serialize};

/// Describes one minimal case of a fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub symptom: Symptom,
    pub trigger: Trigger,
    /// The features of the failing steps or expressions. Other triggers are matched against them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<Features>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub case_text: String,
}

impl Signature {
    pub(crate) fn covers(&self, places: &[Features]) -> bool {
        places.iter().any(|place| self.trigger.matches(place))
    }

    pub(crate) fn recognises(&self, symptom: Symptom, places: &[Features]) -> bool {
        self.symptom == symptom && self.covers(places)
    }

    /// With the same symptom, one trigger must match the other's case. With different symptoms,
    /// each trigger must match the other's case.
    pub(crate) fn is_same_fault(&self, other: &Self) -> bool {
        self.has_the_trigger_of(other)
            || self.recognises(other.symptom, &other.places)
            || other.recognises(self.symptom, &self.places)
    }

    pub(crate) fn has_the_trigger_of(&self, other: &Self) -> bool {
        (self.covers(&other.places) && other.covers(&self.places))
            || self.case_text == other.case_text
    }
}
