//! Triggers: the features that a failing case cannot lose.
//!
//! A trigger recognises a finding again, and lets a campaign steer around it. Each campaign has its
//! own types for tags and amounts. Triage and the stored formats use their spelling as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What one place in a case uses: a step of a plan, or an expression of a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Features<Tag: Ord = String, Amount: Ord = String> {
    /// Such as `call=reduce` or `in-place`.
    pub tags: BTreeSet<Tag>,
    /// Such as `bytes`.
    pub amounts: BTreeMap<Amount, u64>,
}

impl<Tag: Ord, Amount: Ord> Default for Features<Tag, Amount> {
    fn default() -> Self {
        Self { tags: BTreeSet::new(), amounts: BTreeMap::new() }
    }
}

impl<Tag: Ord + Display, Amount: Ord + Display> Features<Tag, Amount> {
    pub fn to_text(&self) -> Features {
        Features {
            tags: self.tags.iter().map(Tag::to_string).collect(),
            amounts: self.amounts.iter().map(|(name, value)| (name.to_string(), *value)).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clause<Tag: Ord = String, Amount = String> {
    AnyOf(BTreeSet<Tag>),
    AtLeast(Amount, u64),
    AtMost(Amount, u64),
}

impl<Tag: Ord, Amount: Ord> Clause<Tag, Amount> {
    pub fn tag(tag: impl Into<Tag>) -> Self {
        Self::AnyOf(BTreeSet::from([tag.into()]))
    }

    pub fn holds(&self, features: &Features<Tag, Amount>) -> bool {
        let amount = |name| features.amounts.get(name);
        match self {
            Self::AnyOf(tags) => !tags.is_disjoint(&features.tags),
            Self::AtLeast(name, least) => amount(name).is_some_and(|found| found >= least),
            Self::AtMost(name, most) => amount(name).is_some_and(|found| found <= most),
        }
    }
}

/// Clauses that must all hold at one place. An empty trigger matches nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trigger<Tag: Ord = String, Amount = String>(pub Vec<Clause<Tag, Amount>>);

impl<Tag: Ord, Amount> Default for Trigger<Tag, Amount> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Tag: Ord, Amount: Ord> Trigger<Tag, Amount> {
    pub fn matches(&self, features: &Features<Tag, Amount>) -> bool {
        !self.0.is_empty() && self.0.iter().all(|clause| clause.holds(features))
    }
}

impl<Tag: Ord + Display, Amount: Display> Trigger<Tag, Amount> {
    pub fn to_text(&self) -> Trigger {
        let clauses = self.0.iter().map(|clause| match clause {
            Clause::AnyOf(tags) => Clause::AnyOf(tags.iter().map(Tag::to_string).collect()),
            Clause::AtLeast(name, least) => Clause::AtLeast(name.to_string(), *least),
            Clause::AtMost(name, most) => Clause::AtMost(name.to_string(), *most),
        });
        Trigger(clauses.collect())
    }
}

impl<Tag: Ord + FromStr, Amount: FromStr> Trigger<Tag, Amount> {
    /// Drops the tags that this release does not know, since no case has them. It gives `None` if a
    /// clause can then never hold.
    pub fn from_text(stored: &Trigger) -> Option<Self> {
        let clauses = stored.0.iter().map(|clause| match clause {
            Clause::AnyOf(tags) => {
                let known = BTreeSet::from_iter(tags.iter().filter_map(|tag| tag.parse().ok()));
                (!known.is_empty()).then_some(Clause::AnyOf(known))
            }
            Clause::AtLeast(name, least) => Some(Clause::AtLeast(name.parse().ok()?, *least)),
            Clause::AtMost(name, most) => Some(Clause::AtMost(name.parse().ok()?, *most)),
        });
        clauses.collect::<Option<_>>().map(Self)
    }
}

impl Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AnyOf(tags) => f.write_str(&Vec::from_iter(tags.iter().cloned()).join(" or ")),
            Self::AtLeast(name, least) => write!(f, "{name} >= {least}"),
            Self::AtMost(name, most) => write!(f, "{name} <= {most}"),
        }
    }
}

impl Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(Clause::to_string)).join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_clause_must_hold() {
        let trigger: Trigger =
            Trigger(vec![Clause::tag("in-place"), Clause::AtLeast("bytes".into(), 9)]);
        let place = |tag: &str, bytes| Features {
            tags: [tag.to_owned()].into(),
            amounts: [("bytes".to_owned(), bytes)].into(),
        };
        assert!(trigger.matches(&place("in-place", 9)));
        assert!(!trigger.matches(&place("in-place", 8)));
        assert!(!trigger.matches(&place("unaligned", 9)));
        assert!(!Trigger::default().matches(&place("in-place", 9)));
    }

    #[test]
    fn a_stored_trigger_keeps_the_tags_that_are_known() {
        let any_of = |tags: &[&str]| Clause::AnyOf(tags.iter().map(|&tag| tag.into()).collect());
        let typed = |clauses| Trigger::<u8, char>::from_text(&Trigger(clauses));
        let partly_known = typed(vec![any_of(&["1", "new"]), Clause::AtMost("b".into(), 9)]);
        assert_eq!(partly_known.unwrap().to_text().to_string(), "1, b <= 9");
        assert_eq!(typed(vec![any_of(&["1"]), any_of(&["new"])]), None);
    }
}
