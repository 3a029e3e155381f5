//! What a campaign can tell about a fault besides its layer. Triage groups and ranks causes by it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// A report names no more places than this for one cause.
pub const MOST_LOCATIONS: usize = 3;

/// Every field is empty in a finding of the first release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    /// The likeliest comes first.
    pub locations: Vec<Location>,
    /// Why the locations are fewer or less exact than they could be, as in a stripped build.
    pub locations_limit: Option<String>,
    pub stack_traces: Vec<StackTrace>,
    /// Findings in one implementation that share a key have one cause.
    pub cause_keys: BTreeSet<String>,
    /// What an application must do to meet the fault.
    pub needs: Vec<Need>,
    /// Each was seen to make the minimal case pass. The least intrusive comes first.
    pub workarounds: Vec<Workaround>,
    /// One sentence on why the case is legal, with the section of the standard.
    pub legality: Option<String>,
    /// The version and configuration of the code at fault, as its own tools print them.
    pub configuration: Option<String>,
}

/// A function, or a compiler's pass, in which the fault may be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Such as `runs only in the failing case`.
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackTrace {
    /// Such as `rank 1, at the crash`.
    pub title: String,
    /// The innermost comes first.
    pub frames: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// A few words, such as `an empty datatype` or `plain ints`.
    pub what: String,
    pub rarity: Rarity,
}

/// How seldom an application has a [`Need`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rarity {
    /// Most applications: plain types, two nodes, `-O2`.
    Ordinary,
    /// Many: a derived datatype, a persistent call, a NaN.
    Common,
    /// Some: a user operator, an inter-communicator.
    Uncommon,
    /// Hardly any: an empty datatype, a forced algorithm, an unusual flag.
    Rare,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workaround {
    pub env: BTreeMap<String, String>,
    /// For a compiler or an engine.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
}
