//! An index that finds the few findings which could be the same fault as a given one.
//!
//! It only narrows the search. The rules in `group` decide.

use std::collections::{BTreeSet, HashMap};

use layerfuzz_core::{Clause, CoverageKey, Trigger, coverage_key};

use super::signature::Signature;

/// The keys under which an entry is indexed.
#[derive(Hash)]
pub(crate) enum Key<'a> {
    Case(&'a str),
    /// A tag of one of the failing steps or expressions of its case.
    Place(&'a str),
    /// A tag from one clause of its trigger. Every matching case has one of that clause's tags.
    /// `None` if the trigger has no tags.
    Trigger(Option<&'a str>),
    /// Its implementation, or one of its targets.
    Code(&'a str),
}

impl Key<'_> {
    fn hashed(&self) -> CoverageKey {
        match self {
            // A known file may have been saved with other line ends.
            Self::Case(text) => coverage_key(Vec::from_iter(text.lines())),
            _ => coverage_key(self),
        }
    }
}

/// Entries are positions in a list that the caller keeps.
#[derive(Default)]
pub(crate) struct Index(HashMap<CoverageKey, Vec<usize>>);

impl Index {
    pub fn add(&mut self, key: Key<'_>, entry: usize) {
        let entries = self.0.entry(key.hashed()).or_default();
        entries.extend((entries.last() != Some(&entry)).then_some(entry));
    }

    pub fn get(&self, key: Key<'_>) -> &[usize] {
        self.0.get(&key.hashed()).map_or(&[], Vec::as_slice)
    }

    pub fn add_signature(&mut self, signature: &Signature, entry: usize) {
        self.add(Key::Case(&signature.case_text), entry);
        tags_of(signature).for_each(|tag| self.add(Key::Place(tag), entry));
        match self.rarest_clause(&signature.trigger, |tag| Key::Trigger(Some(tag))) {
            Some(tags) => tags.iter().for_each(|tag| self.add(Key::Trigger(Some(tag)), entry)),
            None if signature.trigger.0.is_empty() => {}
            None => self.add(Key::Trigger(None), entry),
        }
    }

    /// Lists that hold every entry with this case, or with a trigger that covers it.
    pub fn covering(&self, signature: &Signature) -> Vec<&[usize]> {
        let triggers = tags_of(signature).map(|tag| Key::Trigger(Some(tag)));
        let keys = triggers.chain([Key::Trigger(None), Key::Case(&signature.case_text)]);
        keys.map(|key| self.get(key)).collect()
    }

    /// Lists that hold every entry whose case this trigger covers. `None` if that may be any.
    pub fn covered_by(&self, trigger: &Trigger) -> Option<Vec<&[usize]>> {
        match self.rarest_clause(trigger, Key::Place) {
            Some(tags) => Some(tags.iter().map(|tag| self.get(Key::Place(tag))).collect()),
            None => trigger.0.is_empty().then(Vec::new),
        }
    }

    /// The tags of the most selective clause: the one with the fewest indexed entries.
    fn rarest_clause<'a>(
        &self,
        trigger: &'a Trigger,
        key: impl Fn(&'a str) -> Key<'a>,
    ) -> Option<&'a BTreeSet<String>> {
        let choices = trigger.0.iter().filter_map(|clause| match clause {
            Clause::AnyOf(tags) => Some(tags),
            Clause::AtLeast(..) | Clause::AtMost(..) => None,
        });
        choices.min_by_key(|tags| tags.iter().map(|tag| self.get(key(tag)).len()).sum::<usize>())
    }
}

fn tags_of(signature: &Signature) -> impl Iterator<Item = &str> {
    signature.places.iter().flat_map(|place| &place.tags).map(String::as_str)
}

/// The entries of `lists`, each once and in order.
pub(crate) fn entries(lists: Vec<&[usize]>) -> Vec<usize> {
    let mut entries = lists.concat();
    entries.sort();
    entries.dedup();
    entries
}
