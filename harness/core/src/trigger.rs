//! Triggers: the features that a failing case cannot lose.
//!
//! A trigger recognises a finding again, and lets a campaign steer around it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// What one place in a case uses: a step of a plan, or an expression of a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Features {
    /// Such as `call=reduce` or `in-place`.
    pub tags: BTreeSet<String>,
    /// Such as `bytes`.
    pub amounts: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clause {
    AnyOf(BTreeSet<String>),
    AtLeast(String, u64),
    AtMost(String, u64),
}

impl Clause {
    pub fn tag(tag: impl Into<String>) -> Self {
        Self::AnyOf(BTreeSet::from([tag.into()]))
    }

    pub fn holds(&self, features: &Features) -> bool {
        let amount = |name: &str| features.amounts.get(name);
        match self {
            Self::AnyOf(tags) => !tags.is_disjoint(&features.tags),
            Self::AtLeast(name, least) => amount(name).is_some_and(|found| found >= least),
            Self::AtMost(name, most) => amount(name).is_some_and(|found| found <= most),
        }
    }
}

/// Clauses that must all hold at one place. An empty trigger matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trigger(pub Vec<Clause>);

impl Trigger {
    pub fn matches(&self, features: &Features) -> bool {
        !self.0.is_empty() && self.0.iter().all(|clause| clause.holds(features))
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AnyOf(tags) => f.write_str(&Vec::from_iter(tags.iter().cloned()).join(" or ")),
            Self::AtLeast(name, least) => write!(f, "{name} >= {least}"),
            Self::AtMost(name, most) => write!(f, "{name} <= {most}"),
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(Clause::to_string)).join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_clause_must_hold() {
        let trigger = Trigger(vec![Clause::tag("in-place"), Clause::AtLeast("bytes".into(), 9)]);
        let place = |tag: &str, bytes| Features {
            tags: [tag.to_owned()].into(),
            amounts: [("bytes".to_owned(), bytes)].into(),
        };
        assert!(trigger.matches(&place("in-place", 9)));
        assert!(!trigger.matches(&place("in-place", 8)));
        assert!(!trigger.matches(&place("unaligned", 9)));
        assert!(!Trigger::default().matches(&place("in-place", 9)));
    }
}
