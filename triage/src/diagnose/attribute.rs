//! Attribution: from the outcomes of experiments to the layer at fault.
//!
//! `confirmed` needs an experiment that shows the fault in a layer, or experiments that clear all
//! the others. A swap that hides a failure only makes a layer `likely`. A conflict is `unknown`.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::{Inference, Investigation, Layer};
use serde::{Deserialize, Serialize};

/// From the weakest to the strongest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Confidence {
    Unknown,
    Likely,
    Confirmed,
}

pub struct Attribution {
    pub layer: Layer,
    pub confidence: Confidence,
    /// The reasoning, in one sentence.
    pub conclusion: String,
}

impl Attribution {
    /// Lowers `confirmed` to `likely`. A case that is not yet minimal can trigger a second fault,
    /// and an experiment may have hit that one.
    pub fn allow_for_other_faults(&mut self) {
        if self.confidence == Confidence::Confirmed {
            self.confidence = Confidence::Likely;
            self.conclusion += " The case is not yet minimal, so that may be another fault.";
        }
    }
}

/// With a `flaky` failure, an experiment can pass by chance, so clearing proves less.
pub fn attribute(investigation: &Investigation, flaky: bool) -> Attribution {
    let [mut shown, mut cleared, mut suggested] = [const { BTreeSet::new() }; 3];
    for evidence in &investigation.evidence {
        match &evidence.inference {
            Inference::Nothing => {}
            Inference::Shows(layer) => shown.extend([*layer]),
            Inference::Clears(layers) => cleared.extend(layers.iter().copied()),
            Inference::Suggests(layer) => suggested.extend([*layer]),
        }
    }
    let stack = BTreeSet::from_iter(investigation.stack.iter().map(|level| level.layer));
    let left = &stack - &cleared;
    let hiding = &left & &suggested;
    let only = |layers: &BTreeSet<Layer>| layers.iter().copied().exactly_one().ok();
    let names = |layers: &BTreeSet<Layer>| layers.iter().join(", ");
    let blame = |layer, confidence, conclusion| Attribution { layer, confidence, conclusion };
    let unknown = |conclusion| blame(Layer::Unknown, Confidence::Unknown, conclusion);

    match (only(&shown), only(&left), only(&hiding)) {
        (Some(layer), ..) if cleared.contains(&layer) => unknown(format!(
            "The evidence conflicts: one experiment shows the fault in {layer}, and one clears it."
        )),
        (Some(layer), ..) => blame(
            layer,
            Confidence::Confirmed,
            format!("An experiment shows the fault in the {layer} layer itself."),
        ),
        _ if !shown.is_empty() => {
            unknown(format!("The evidence conflicts: it shows a fault in {}.", names(&shown)))
        }
        (_, Some(layer), _) if flaky => blame(
            layer,
            Confidence::Likely,
            format!("Experiments clear every layer but {layer}, though they may pass by chance."),
        ),
        (_, Some(layer), _) => blame(
            layer,
            Confidence::Confirmed,
            format!("Experiments clear every layer but {layer}."),
        ),
        (.., Some(layer)) => blame(
            layer,
            Confidence::Likely,
            format!("Swapping {layer} hides the failure. Not cleared: {}.", names(&left)),
        ),
        _ if stack.is_empty() => unknown("No experiment was run.".to_owned()),
        _ if left.is_empty() => unknown("The evidence conflicts: it clears every layer.".into()),
        _ => unknown(format!("No experiment tells these layers apart: {}.", names(&left))),
    }
}

#[cfg(test)]
mod tests {
    use Confidence::{Confirmed, Likely};
    use Inference::{Clears, Shows, Suggests};
    use Layer::{Collective, ReductionOp, Transport};
    use layerfuzz_core::{Evidence, Outcome, StackLayer};

    use super::*;

    fn conclude(inferences: Vec<Inference>, flaky: bool) -> (Layer, Confidence) {
        let level =
            |layer| StackLayer { layer, implementation: String::new(), component: String::new() };
        let evidence =
            |inference| Evidence { experiment: String::new(), outcome: Outcome::Passes, inference };
        let investigation = Investigation {
            stack: [Collective, ReductionOp, Transport].map(level).into(),
            evidence: inferences.into_iter().map(evidence).collect(),
            ..Investigation::default()
        };
        let attribution = attribute(&investigation, flaky);
        (attribution.layer, attribution.confidence)
    }

    #[test]
    fn evidence_leads_to_a_layer_or_to_none() {
        let unknown = (Layer::Unknown, Confidence::Unknown);
        let table = [
            (vec![Shows(ReductionOp), Suggests(Transport)], (ReductionOp, Confirmed)),
            (vec![Clears(vec![ReductionOp, Transport])], (Collective, Confirmed)),
            (vec![Suggests(Transport)], (Transport, Likely)),
            // Another transport hides the failure, yet the same messages arrive whole.
            (
                vec![Suggests(Transport), Clears(vec![Transport]), Clears(vec![ReductionOp])],
                (Collective, Confirmed),
            ),
            (vec![Suggests(Transport), Suggests(Collective)], unknown),
            (vec![Shows(Transport), Shows(ReductionOp)], unknown),
            (vec![Shows(Transport), Clears(vec![Transport, ReductionOp])], unknown),
            (vec![Clears(vec![Collective, ReductionOp, Transport])], unknown),
            (vec![], unknown),
        ];
        for (inferences, expected) in table {
            assert_eq!(conclude(inferences.clone(), false), expected, "{inferences:?}");
        }
    }

    #[test]
    fn passes_do_not_confirm_a_flaky_failure() {
        assert_eq!(conclude(vec![Clears(vec![ReductionOp, Transport])], true).1, Likely);
        assert_eq!(conclude(vec![Shows(Transport)], true).1, Confirmed);
    }
}
