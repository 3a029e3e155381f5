//! Experiments on a failing case. A campaign runs them, and triage draws the conclusion.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::explanation::Explanation;
use super::layer::Layer;
use crate::case::trigger::Trigger;
use crate::verdict::Verdict;

/// One layer of the stack that a case ran through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackLayer {
    pub layer: Layer,
    /// Whose code this layer is, such as `gcc-12.2.0`. Targets that share a layer give it the same
    /// name, so that a fault in it is one finding.
    pub implementation: String,
    /// The part of it that ran, as far as the experiments tell: an algorithm, a pass. May be empty.
    pub component: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passes,
    Fails,
    Inconclusive,
}

impl From<&Verdict> for Outcome {
    fn from(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Passes,
            Verdict::Fail(_) => Self::Fails,
            Verdict::Inconclusive(_) => Self::Inconclusive,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Passes => "passes",
            Self::Fails => "fails",
            Self::Inconclusive => "inconclusive",
        })
    }
}

/// What the outcome of one experiment says about the layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Inference {
    /// Says nothing about any layer, and is only shown in the report.
    Nothing,
    /// This layer failed on its own, or its output is wrong in itself.
    Shows(Layer),
    /// The failure does not need these layers, or they did the same work correctly.
    Clears(Vec<Layer>),
    /// Replacing this layer made the failure go away. That is only a hint, since the replacement
    /// may merely hide a fault in another layer.
    Suggests(Layer),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// Such as `the same messages sent point to point`.
    pub experiment: String,
    pub outcome: Outcome,
    pub inference: Inference,
}

/// All that a campaign learned about one minimal failing case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Investigation {
    /// What fails and when, in one line, without the target's name.
    pub title: String,
    /// The layers that the case runs through, from the top down.
    pub stack: Vec<StackLayer>,
    pub evidence: Vec<Evidence>,
    pub trigger: Trigger,
    /// The case's operations as this target calls them. Empty if the case's own names hold.
    pub operations: Vec<String>,
    /// The targets that the case was tried on, by name. `fails_on` includes the one investigated.
    pub fails_on: Vec<String>,
    pub passes_on: Vec<String>,
    /// The text of a case that shows the fault on more of the targets that share the faulty code.
    /// Triage investigates that one instead.
    pub shared_case: Option<String>,
    /// Whether the failure needs no forced setting or unusual flag.
    pub default_settings: bool,
    /// Two or more independent targets ran, and all gave one answer that is not the model's.
    pub targets_agree_against_model: bool,
    pub explanation: Explanation,
}
